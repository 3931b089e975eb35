#!/usr/bin/env python3
"""Judges seeded random fleets of simulated nodes, and prints how each kind of fault was named.

Exits 1 unless every fault is found, 98% with the right code and GPUs, and at most 1 of 10,000 healthy nodes
fails and 1 of 200 warns.
"""

import argparse
import json
import math
import random
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

LINK_RATES = {"gen3x16": 15.75, "gen4x16": 31.51, "gen5x16": 63.02, "c2c": 450.0}
SHAPES = [
    (1, 1, 1),
    (1, 2, 1),
    (1, 4, 2),
    (2, 2, 1),
    (2, 4, 1),
    (2, 4, 2),
    (2, 8, 1),
    (2, 8, 2),
    (2, 8, 4),
    (4, 4, 1),
]
PHYSICAL_FLOOR = 0.65
FAR = 0.9

Keys = dict[str, Any]


@dataclass
class Platform:
    """One hardware class. `uplinks` are the sets of GPUs that share one, whether it is shown or hidden."""

    keys: Keys
    uplinks: list[list[int]]
    link: str
    copy: float

    @property
    def gpus(self) -> list[int]:
        return [gpu for group in self.uplinks for gpu in group]

    @property
    def sockets(self) -> int:
        return int(self.keys["sockets"])

    def slow_codes(self, factor: float) -> set[str]:
        """For solo copies at that factor. Within the noise of the floor, either code is right."""
        share = (
            math.inf if self.link == "c2c" else factor * self.copy / LINK_RATES[self.link] / PHYSICAL_FLOOR
        )
        return {code for code, fits in (("slow-link", share < 1.06), ("outlier", share > 0.94)) if fits}


@dataclass
class Fault:
    """`codes` are those of which the node must carry exactly one, naming exactly `gpus`."""

    keys: Keys
    codes: set[str]
    gpus: list[int]


def random_platform(rng: random.Random) -> Platform:
    link = rng.choice(list(LINK_RATES))
    sockets, gpus, per_uplink = rng.choice([shape for shape in SHAPES if link != "c2c" or shape[2] == 1])
    copy = LINK_RATES[link] * rng.uniform(0.78, 0.89)
    uplinks = [list(range(first, first + per_uplink)) for first in range(0, gpus, per_uplink)]
    keys: Keys = {"sockets": sockets, "gpus": gpus, "link": link, "copy": copy}
    keys["duplex"] = [copy * rng.choice([0.45, 0.7, 0.9]), copy * 0.9]
    keys["far"] = rng.choice([0.25, 0.6, FAR])
    keys |= (
        {"hidden_uplinks": uplinks}
        if per_uplink > 1 and rng.random() < 0.3
        else {"gpus_per_uplink": per_uplink}
    )
    if len(uplinks) >= 2 * sockets and rng.random() < 0.6:
        keys["memory"] = max(1.9, len(uplinks) / sockets * rng.uniform(0.8, 1.3)) * copy
    if link != "c2c" and rng.random() < 0.3:
        keys["idle_link"] = "gen1x16"
    return Platform(keys, uplinks, link, copy)


def slowdown(rng: random.Random) -> float:
    """A third are the least that must be found."""
    return 0.85 if rng.random() < 1 / 3 else rng.uniform(0.2, 0.85)


def on_one_gpu(code: str, rng: random.Random, platform: Platform, **keys: Any) -> Fault:
    gpus = [rng.choice(platform.gpus)]
    return Fault({**keys, "gpus": gpus}, {code}, gpus)


def link_fault(rng: random.Random, platform: Platform) -> Fault | None:
    if platform.link == "c2c":
        return None
    generation = int(platform.link[3])
    link = rng.choice([f"gen{generation}x8", f"gen{generation}x4", f"gen{generation - 1}x16", "gen1x16"])
    return on_one_gpu("link-degraded", rng, platform, kind="link", link=link)


def scale_fault(rng: random.Random, platform: Platform) -> Fault:
    factor = slowdown(rng)
    fault = on_one_gpu("", rng, platform, kind="scale", factor=factor)
    fault.codes = platform.slow_codes(factor)
    if rng.random() < 0.3:
        fault.keys["direction"] = rng.choice(["h2d", "d2h"])
    if rng.random() < 0.2:
        fault.keys["tests"] = ["copy"]
    return fault


def scale_one_test(rng: random.Random, platform: Platform) -> Fault:
    test, factor = rng.choice(["duplex", "kernel-copy", "device-copy"]), slowdown(rng)
    fault = on_one_gpu("outlier", rng, platform, kind="scale", factor=factor, tests=[test])
    thresholds = {
        "duplex": ("duplex-collapse", factor * sum(platform.keys["duplex"]) / platform.copy / 0.7),
        "device-copy": ("device-copy-slow", factor * 0.85 / 0.5),
    }
    code, share = thresholds.get(test, ("", math.inf))
    fault.codes = {name for name, fits in ((code, share < 1.06), ("outlier", share > 0.94)) if fits}
    return fault


def uplink_fault(rng: random.Random, platform: Platform) -> Fault:
    gpus, factor = rng.choice(platform.uplinks), slowdown(rng)
    codes = {"uplink-slow"} if len(gpus) > 1 else platform.slow_codes(factor)
    return Fault({"kind": "uplink", "factor": factor, "gpus": gpus[:1]}, codes, gpus)


def memory_fault(rng: random.Random, platform: Platform) -> Fault | None:
    if "memory" not in platform.keys:
        return None
    socket, each = rng.randrange(platform.sockets), len(platform.gpus) // platform.sockets
    # Memory that is slower than one GPU's copy is no longer "fine alone".
    factor = max(slowdown(rng), platform.copy / platform.keys["memory"])
    gpus = platform.gpus[socket * each : (socket + 1) * each]
    return Fault({"kind": "memory", "socket": socket, "factor": factor}, {"socket-slow"}, gpus)


def socket_link_fault(rng: random.Random, platform: Platform) -> Fault | None:
    fault = Fault({"kind": "socket-link", "factor": slowdown(rng)}, {"far-slow"}, platform.gpus)
    return fault if platform.sockets > 1 else None


def locality_fault(rng: random.Random, platform: Platform) -> Fault | None:
    return (
        on_one_gpu("locality-wrong", rng, platform, kind="swapped-locality") if platform.sockets > 1 else None
    )


def flapping_fault(rng: random.Random, platform: Platform) -> Fault:
    return on_one_gpu(
        "unstable", rng, platform, kind="flapping", factor=slowdown(rng), share=rng.uniform(0.1, 0.9)
    )


def replays_fault(rng: random.Random, platform: Platform) -> Fault | None:
    fault = on_one_gpu("link-errors", rng, platform, kind="replays", count=int(10 ** rng.uniform(2, 6)))
    return fault if platform.link != "c2c" else None


def plain_fault(kind: str, code: str) -> Callable[[random.Random, Platform], Fault]:
    def make(rng: random.Random, platform: Platform) -> Fault:
        fault = on_one_gpu(code, rng, platform, kind=kind)
        if kind in ("hang", "crash"):
            fault.keys["test"] = rng.choice(["copy", "duplex", "pipeline", "device-copy"])
        return fault

    return make


FAULTS: dict[str, Callable[[random.Random, Platform], Fault | None]] = {
    "link": link_fault,
    "scale": scale_fault,
    "scale, one test": scale_one_test,
    "uplink": uplink_fault,
    "memory": memory_fault,
    "socket-link": socket_link_fault,
    "swapped-locality": locality_fault,
    "no-overlap": plain_fault("no-overlap", "no-overlap"),
    "flapping": flapping_fault,
    "replays": replays_fault,
    "corrupt": plain_fault("corrupt", "data-corrupt"),
    "missing": plain_fault("missing", "gpu-missing"),
    "busy": plain_fault("busy", "disturbed"),
    "hang": plain_fault("hang", "timeout"),
    "crash": plain_fault("crash", "gpu-error"),
}


@dataclass
class Fleet:
    scenario: str
    faults: dict[str, tuple[str, Fault]] = field(default_factory=dict)

    def add_table(self, name: str, keys: Keys) -> None:
        self.scenario += f"[[{name}]]\n" + "".join(
            f"{key} = {json.dumps(value)}\n" for key, value in keys.items()
        )


def add_class(fleet: Fleet, prefix: str, rng: random.Random) -> int:
    """Returns its healthy nodes. In one class of five, a third of the nodes share a fault."""
    platform = random_platform(rng)
    size: int = round(12 * (500 / 12) ** (rng.random() ** 2))
    names = [f"{prefix}{index}" for index in range(size)]
    fleet.add_table("nodes", {"names": ",".join(names), "system": prefix, **platform.keys})
    shared = rng.random() < 0.2
    faulty = rng.sample(names, size // 3 if shared else max(2, size // 10))
    fault = None
    for name in faulty:
        while fault is None:
            kind = rng.choice(list(FAULTS))
            fault = FAULTS[kind](rng, platform)
        fleet.faults[name] = kind, fault
        fleet.add_table("faults", {"nodes": name, **fault.keys})
        fault = fault if shared else None
    return size - len(faulty)


def random_fleets(seed: int, healthy_wanted: int) -> list[Fleet]:
    rng, fleets = random.Random(seed), []
    while healthy_wanted > 0:
        fleets.append(Fleet(f"seed = {rng.randrange(10**9)}\nnoise = {rng.uniform(0.005, 0.015)}\n"))
        healthy_wanted -= sum(add_class(fleets[-1], prefix, rng) for prefix in "abc"[: rng.randint(1, 3)])
    return fleets


def judge(program: str, fleet: Fleet) -> list[Keys]:
    with tempfile.TemporaryDirectory() as folder:
        scenario, survey = Path(folder, "fleet.toml"), Path(folder, "fleet.h5")
        scenario.write_text(fleet.scenario)
        made = subprocess.run([program, "simulate", scenario, "-o", survey], capture_output=True, text=True)
        checked = (
            made
            if made.returncode
            else subprocess.run([program, "check", survey, "--json"], capture_output=True, text=True)
        )
    if made.returncode or checked.returncode not in (0, 1, 3):
        sys.exit(f"exit {checked.returncode}: {checked.stderr}")
    nodes: list[Keys] = json.loads(checked.stdout)["nodes"]
    return nodes


@dataclass
class Tally:
    healthy: Counter[str] = field(default_factory=Counter)
    outcomes: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    codes: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def add(self, fleet: Fleet, node: Keys) -> bool:
        """Returns whether the node was judged rightly."""
        findings = [finding for finding in node["findings"] if finding["severity"] != "info"]
        codes = sorted({finding["code"] for finding in findings})
        if node["name"] not in fleet.faults:
            self.healthy[node["status"]] += 1
            return not findings
        kind, fault = fleet.faults[node["name"]]
        gpus = sorted({gpu for finding in findings for gpu in finding["gpus"]})
        right = len(codes) == 1 and codes[0] in fault.codes and gpus == fault.gpus
        self.outcomes[kind].update(
            nodes=1, found=bool(findings), right=right, warned=node["status"] == "warn"
        )
        self.codes[kind]["+".join(codes) or "nothing"] += 1
        return right

    def report(self) -> bool:
        """Prints the table, and returns whether the targets are met."""
        print("| Simulated fault | Nodes | Found | Right code and GPUs | Only warned | Named as |")
        print("|---" * 6 + "|")
        total: Counter[str] = sum(self.outcomes.values(), Counter())
        for kind, counts in [*((kind, self.outcomes[kind]) for kind in FAULTS), ("all", total)]:
            cells = [str(counts[column]) for column in ("nodes", "found", "right", "warned")]
            named = ", ".join(f"{codes} {count}" for codes, count in self.codes[kind].most_common())
            print("|", " | ".join([kind, *cells, named]), "|")
        healthy = self.healthy.total()
        statuses = ", ".join(f"{self.healthy[status]} {status}" for status in ("fail", "incomplete", "warn"))
        right = total["right"] / total["nodes"]
        print(f"\nRight: {right:.2%}. Of {healthy} simulated healthy nodes: {statuses}.")
        return (
            total["found"] == total["nodes"]
            and right >= 0.98
            and self.healthy["fail"] + self.healthy["incomplete"] <= healthy / 10_000
            and self.healthy["warn"] <= healthy / 200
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
                    print(node["name"], fleet.faults.get(node["name"], "healthy"), seen, file=sys.stderr)
    return 0 if tally.report() else 1


if __name__ == "__main__":
    sys.exit(main())
