#!/usr/bin/env python3
"""Judges seeded random fleets of simulated nodes as a job does: it repeats once what failed or is incomplete.

Exits 1 unless at most 1 of 10,000 healthy nodes fails and 5% are repeated, every fault of 15% or more fails,
and 98% of those have the right code and GPUs.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import h5py
from random_faults import FAULTS, LEAST_LOSS, Fault, Keys, random_platform

#: A quiet host's scatter, with a dip that begins in one round of a thousand.
NOISE = "scatter = 1\ndips = 0.001\nnode_noise = 0.003\n"
SMALL_LOSS = 0.12
RATE_FAULTS = ("scale", "scale, one test", "uplink", "memory", "socket-link")
UNFIT = ("fail", "incomplete")


@dataclass
class Fleet:
    seed: int
    classes: list[tuple[list[str], Keys]] = field(default_factory=list)
    faults: dict[str, tuple[str, Fault]] = field(default_factory=dict)

    def scenario(self, seed: int, only: set[str] | None = None) -> str:
        tables = []
        for names, keys in self.classes:
            chosen = [name for name in names if only is None or name in only]
            tables += [("nodes", {"names": ",".join(chosen), **keys})] if chosen else []
            tables += [
                ("faults", {"nodes": name, **self.faults[name][1].keys})
                for name in chosen
                if name in self.faults
            ]
        lines = (
            f"[[{table}]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
            for table, keys in tables
        )
        return f"seed = {seed}\n{NOISE}" + "".join(lines)


def add_class(fleet: Fleet, prefix: str, rng: random.Random) -> int:
    """Returns its healthy nodes. In one class of five, a third of the nodes share a fault."""
    platform = random_platform(rng)
    size: int = round(12 * (500 / 12) ** (rng.random() ** 2))
    names = [f"{prefix}{index}" for index in range(size)]
    fleet.classes.append((names, {"system": prefix, **platform.keys}))
    shared = rng.random() < 0.2
    faulty = rng.sample(names, size // 3 if shared else max(2, size // 10))
    fault = None
    for name in faulty:
        while fault is None:
            small = rng.random() < 0.15
            kind = rng.choice(RATE_FAULTS if small else list(FAULTS))
            # A third are the least that must be found.
            loss = SMALL_LOSS if small else rng.choice([LEAST_LOSS, *(rng.uniform(LEAST_LOSS, 0.8),) * 2])
            fault = FAULTS[kind](rng, platform, 1 - loss)
        fleet.faults[name] = (
            "any rate, by 12%" if small else f"{kind}, slight" if fault.slight else kind,
            fault,
        )
        fault.slight |= small
        fault = fault if shared else None
    return size - len(faulty)


def random_fleets(seed: int, healthy_wanted: int) -> list[Fleet]:
    rng, fleets = random.Random(seed), []
    while healthy_wanted > 0:
        fleets.append(Fleet(rng.randrange(10**9)))
        healthy_wanted -= sum(add_class(fleets[-1], prefix, rng) for prefix in "abc"[: rng.randint(1, 3)])
    return fleets


def survey_and_check(program: str, scenario: str, surveys: list[Path]) -> list[Keys]:
    """Writes the last of `surveys`, as a run of job 1, and judges them all."""
    surveys[-1].with_suffix(".toml").write_text(scenario)
    subprocess.run(
        [program, "simulate", surveys[-1].with_suffix(".toml"), "-o", surveys[-1]],
        capture_output=True,
        check=True,
    )
    with h5py.File(surveys[-1], "r+") as file:
        file["nodes"]["job"] = b"1"
    checked = subprocess.run([program, "check", "--json", *surveys], capture_output=True, text=True)
    if checked.returncode not in (0, 1, 3):
        sys.exit(f"exit {checked.returncode}: {checked.stderr}")
    nodes: list[Keys] = json.loads(checked.stdout)["nodes"]
    return nodes


def judge(program: str, fleet: Fleet) -> list[Keys]:
    with tempfile.TemporaryDirectory() as folder:
        surveys = [Path(folder, "first.h5"), Path(folder, "repeat.h5")]
        nodes = survey_and_check(program, fleet.scenario(fleet.seed), surveys[:1])
        suspects = {node["name"] for node in nodes if node["status"] in UNFIT}
        return (
            survey_and_check(program, fleet.scenario(fleet.seed + 1, suspects), surveys)
            if suspects
            else nodes
        )


@dataclass
class Tally:
    healthy: Counter[str] = field(default_factory=Counter)
    demanded: Counter[str] = field(default_factory=Counter)
    outcomes: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def add(self, fleet: Fleet, node: Keys) -> bool:
        """Returns whether the node was judged rightly."""
        if node["name"] not in fleet.faults:
            self.healthy.update({node["status"]: 1, "nodes": 1, "repeated": len(node["runs"]) - 1})
            return node["status"] not in UNFIT
        kind, fault = fleet.faults[node["name"]]
        findings = [finding for finding in node["findings"] if finding["severity"] != "info"]
        codes = {finding["code"] for finding in findings}
        gpus = sorted({gpu for finding in findings for gpu in finding["gpus"]})
        # A busy GPU is no fault of the node.
        found = node["status"] == ("incomplete" if kind == "busy" else "fail")
        right = found and len(codes) == 1 and codes <= fault.codes and gpus == fault.gpus
        outcome = {
            "nodes": 1,
            "found": int(found),
            "right": int(right),
            "warned": int(node["status"] == "warn"),
        }
        self.outcomes[kind].update(outcome)
        self.demanded.update({} if fault.slight else outcome)
        return right or fault.slight

    def report(self) -> bool:
        """Prints the table, and returns whether the targets are met."""
        print("| Simulated fault | Nodes | Failed | With the right code and GPUs | Only warned |")
        print("|---" * 5 + "|")
        slight = sorted(set(self.outcomes) - set(FAULTS))
        rows = {kind: self.outcomes[kind] for kind in FAULTS} | {"All of these": self.demanded}
        for kind, counts in (rows | {kind: self.outcomes[kind] for kind in slight}).items():
            cells = [str(counts[column]) for column in ("nodes", "found", "right", "warned")]
            print("|", " | ".join([kind, *cells]), "|")
        healthy, right = self.healthy, self.demanded["right"] / self.demanded["nodes"]
        statuses = ", ".join(f"{healthy[status]} {status}" for status in ("repeated", *UNFIT, "warn"))
        print(f"\nRight: {right:.2%}. Of {healthy['nodes']} simulated healthy nodes: {statuses}.")
        return (
            self.demanded["found"] == self.demanded["nodes"]
            and right >= 0.98
            and healthy["fail"] <= healthy["nodes"] / 10_000
            and healthy["repeated"] <= healthy["nodes"] / 20
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="path of linksurvey")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--healthy", type=int, default=20_000, help="healthy nodes to judge, at least")
    parser.add_argument("--jobs", type=int, default=1, help="fleets to run at once")
    parser.add_argument(
        "--mistakes", action="store_true", help="describe each misjudged node on standard error"
    )
    options = parser.parse_args()

    fleets, tally = random_fleets(options.seed, options.healthy), Tally()
    with ThreadPoolExecutor(options.jobs) as pool:
        for fleet, nodes in zip(
            fleets, pool.map(lambda one: judge(options.program, one), fleets), strict=True
        ):
            for node in nodes:
                if not tally.add(fleet, node) and options.mistakes:
                    seen = [
                        (f["code"], f["gpus"], f["seen"]) for f in node["findings"] if f["severity"] != "info"
                    ]
                    print(
                        fleet.seed,
                        node["name"],
                        node["status"],
                        fleet.faults.get(node["name"], "healthy"),
                        seen,
                        file=sys.stderr,
                    )
    return 0 if tally.report() else 1


if __name__ == "__main__":
    sys.exit(main())
