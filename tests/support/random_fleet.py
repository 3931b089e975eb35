"""Random fleets with faults, the waivers that people would write for them, and histories of jobs."""

import random

from support.fleet import HOPPER, faulty, table, waiver

SOAK = ("--soak", "100")
SETTINGS = [
    (),
    (),
    SOAK,
    ("--profile", "quick"),
    ("--placement", "near"),
    ("--tests", "copy"),
    ("--tests", "duplex"),
    ("--tests", "device-copy,host-memory"),
    ("--profile", "quick", "--soak", "5"),
    ("--profile", "quick", "--soak", "40", "--heat"),
]
CONTRACTS = ["", "", '[class.expected]\n"copy h2d" = 55\n[class.floors]\nduplex = 80\n']


def random_fault(rng, gpus):
    """The keys of a fault that keeps a node from passing, and those of a waiver for its finding."""
    one, factor = {"gpus": [rng.randrange(gpus)]}, rng.uniform(0.3, 0.85)
    test = rng.choice(["copy", "duplex", "kernel-copy", "device-copy", "soak"])
    direction = rng.choice(["h2d", "d2h"])
    event = rng.choice(["ecc", "remap-pending", "remap-failed"])
    link = rng.choice(["gen5x8", "gen4x16", "gen1x1"])
    return rng.choice(
        [
            ({"kind": "scale", "factor": factor, **one}, {"code": "slow-link", **one}),
            ({"kind": "scale", "factor": factor, "direction": direction, **one}, {"code": "outlier"}),
            ({"kind": "scale", "factor": factor, "tests": [test], **one}, {"code": "outlier", **one}),
            ({"kind": "scale", "factor": factor, "tests": ["device-copy"]}, {"code": "device-copy-slow"}),
            ({"kind": "uplink", "factor": factor, **one}, {"code": "uplink-slow"}),
            ({"kind": "memory", "factor": factor, "socket": rng.randrange(2)}, {"code": "host-slow"}),
            ({"kind": "socket-link", "factor": factor}, {"code": "far-slow"}),
            ({"kind": "link", "link": link, **one}, {"code": "link-degraded", **one}),
            (
                {"kind": "flapping", "factor": factor, "share": rng.uniform(0.1, 0.9), **one},
                {"code": "unstable"},
            ),
            (
                {"kind": "replays", "count": 10**6, **one},
                {"code": "link-errors", "max_count": rng.choice([10**5, 10**7])},
            ),
            ({"kind": "hang", "test": test, **one}, {"code": "timeout", **one}),
            ({"kind": "crash", "test": test, **one}, {"code": "gpu-error"}),
            ({"kind": "swapped-locality", **one}, {"code": "locality-wrong"}),
            ({"kind": "no-overlap", **one}, {"code": "no-overlap"}),
            ({"kind": "corrupt", **one}, {"code": "data-corrupt", **one}),
            ({"kind": "missing", **one}, {"code": "gpu-missing"}),
            ({"kind": "busy", **one}, {"code": "disturbed"}),
            ({"kind": "busy-host", "socket": 0, "count": 14, "factor": factor}, {"code": "disturbed"}),
            ({"kind": "health", "event": "slowdown", **one}, {"code": "gpu-health"}),
            ({"kind": "health", "event": event, **one}, {"code": "gpu-health"}),
            ({"kind": "health", "event": event, **one}, {"code": "gpu-health", "what": event, **one}),
            (
                {"kind": "health", "event": "xid", "count": rng.choice([13, 79]), **one},
                {"code": "gpu-health", "what": "xid"},
            ),
        ]
    )


class Fleet:
    """A class in which up to four nodes have one to three faults each. Each fault comes with a waiver."""

    def __init__(self, seed, size=None):
        self.rng = rng = random.Random(seed)
        self.names = [f"n{number}" for number in range(size or rng.randint(9, 12))]
        gpus, per_uplink = rng.choice([(2, 1), (4, 1), (4, 2)])
        self.shape = {**HOPPER, "gpus": gpus, "gpus_per_uplink": per_uplink}
        self.contract = rng.choice(CONTRACTS)
        self.faults, self.waivers = {}, []
        for name in rng.sample(self.names, min(4, len(self.names))):
            for _ in range(rng.randint(1, 3)):
                self.add_fault(name)

    def add_fault(self, name):
        fault, accepted = random_fault(self.rng, self.shape["gpus"])
        self.faults.setdefault(name, []).append(fault)
        self.waivers.append({"names": name, **accepted})

    def some_waivers(self):
        return [keys for keys in self.waivers if self.rng.random() < 0.5]

    def criteria(self, waivers=()):
        return self.contract + "".join(waiver(**keys) for keys in waivers)

    def scenario(self, names=None):
        names = names or self.names
        faults = [faulty(name, **keys) for name in names for keys in self.faults.get(name, [])]
        return table("nodes", {"names": ",".join(names), **self.shape}) + "".join(faults)

    def some_nodes(self):
        few = self.rng.sample(self.names, min(3, len(self.names)))
        return self.rng.choice([self.names, list(self.faults), few])

    def later_jobs(self, jobs, count):
        """Runs of any nodes and settings after job 100. Some are repeats within the job before."""
        number, surveys = 100, []
        for _ in range(count):
            number += self.rng.random() < 0.7
            surveys.append(jobs.run(self.scenario(self.some_nodes()), *self.rng.choice(SETTINGS), job=number))
        return surveys

    def history(self, jobs):
        """A whole survey of all nodes, and up to two later jobs."""
        return [jobs.run(self.scenario(), *SOAK, job=100), *self.later_jobs(jobs, self.rng.randint(0, 2))]
