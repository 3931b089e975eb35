#!/usr/bin/env python3
"""Judges seeded random fleets of simulated nodes as a job does, and holds the verdicts against the truth.

A job repeats what failed or is incomplete, and repeats once more what is then still unconfirmed.
It prints each target with its result, and exits 1 if one is missed.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import h5py
from random_faults import FAULTS, LEAST_LOSS, Fault, Keys
from random_fleets import Fleet, random_fleets

UNFIT = ("fail", "incomplete")
LOSS_BANDS = (0.02, 0.05, 0.08, 0.10, 0.12, LEAST_LOSS)


@dataclass
class Judged:
    """One node's verdict after the job's repeats, and its verdict before them."""

    node: Keys
    first: Keys

    @property
    def first_status(self) -> str:
        return str(self.first["status"])

    @property
    def findings(self) -> list[Keys]:
        return [finding for finding in self.node["findings"] if finding["severity"] != "info"]


def survey_and_check(program: str, scenario: str, names: list[str], surveys: list[Path]) -> list[Keys]:
    """Writes the last of `surveys`, as a run of job 1 on `names` or on all nodes, and judges them all."""
    path = surveys[-1].with_suffix(".toml")
    path.write_text(scenario)
    only = ["--node", ",".join(names)] if names else []
    subprocess.run([program, "simulate", path, "-o", surveys[-1], *only], capture_output=True, check=True)
    with h5py.File(surveys[-1], "r+") as file:
        file["nodes"]["job"] = b"1"
    checked = subprocess.run([program, "check", "--json", *surveys], capture_output=True, text=True)
    if checked.returncode not in (0, 1, 3):
        sys.exit(f"exit {checked.returncode}: {checked.stderr}")
    nodes: list[Keys] = json.loads(checked.stdout)["nodes"]
    return nodes


def needs_repeat(node: Keys) -> bool:
    if len(node["runs"]) == 1:
        return node["status"] in UNFIT
    return any(finding["code"] == "unconfirmed" for finding in node["findings"])


def judge(program: str, fleet: Fleet, noise: float) -> list[Judged]:
    with tempfile.TemporaryDirectory() as folder:
        surveys = [Path(folder, "0.h5")]
        first = nodes = survey_and_check(program, fleet.scenario(0, noise), [], surveys)
        for repeat in (1, 2):
            suspects = [node["name"] for node in nodes if needs_repeat(node)]
            if suspects:
                surveys.append(Path(folder, f"{repeat}.h5"))
                nodes = survey_and_check(program, fleet.scenario(repeat, noise), suspects, surveys)
    return [Judged(node, before) for node, before in zip(nodes, first, strict=True)]


def has_right_causes(judged: Judged, faults: list[Fault]) -> bool:
    """Each fault is named with one of its codes on exactly its GPUs, and nothing else is named."""
    named = {(finding["code"], gpu) for finding in judged.findings for gpu in finding["gpus"] or [None]}
    for fault in faults:
        own = {(code, gpu) for code, gpu in named if code in fault.codes and gpu in fault.gpus}
        if {gpu for _, gpu in own} != set(fault.gpus):
            return False
    return all(any(code in fault.codes and gpu in fault.gpus for fault in faults) for code, gpu in named)


@dataclass
class Tally:
    healthy: Counter[str] = field(default_factory=Counter)
    #: By the row of the table: a kind of fault, "two faults", "a lone node", or a band of small losses.
    rows: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    one_way: Counter[str] = field(default_factory=Counter)

    def add(self, fleet: Fleet, judged: Judged) -> bool:
        """Returns whether the node was judged as the targets demand."""
        name, status = judged.node["name"], judged.node["status"]
        faults = fleet.faults.get(name)
        if not faults:
            self.healthy.update({"nodes": 1, status: 1, f"first {judged.first_status}": 1})
            self.healthy["repeated"] += len(judged.node["runs"]) > 1
            return status not in UNFIT and judged.first_status != "fail"

        # A busy GPU is no fault of the node, so the right status for it is incomplete.
        found = status == ("incomplete" if faults[0].kind == "busy" else "fail")
        right = found and has_right_causes(judged, faults)
        row = row_of(faults, fleet.class_sizes[name])
        self.rows[row].update(nodes=1, found=int(found), right=int(right), warned=int(status == "warn"))
        if row not in (*FAULTS, "two faults"):
            return True
        if any(fault.slows_one_way_copy for fault in faults):
            self.one_way.update(nodes=1, found=int(found))
        return right

    def print_table(self) -> None:
        print("| Simulated fault | Nodes | Failed | With the right cause | Only warned |")
        print("|---" * 5 + "|")
        demanded = [*FAULTS, "two faults"]
        for row in [*demanded, *sorted(set(self.rows) - set(demanded))]:
            cells = [str(self.rows[row][column]) for column in ("nodes", "found", "right", "warned")]
            print("|", " | ".join([row, *cells]), "|")
        healthy = self.healthy
        print(
            f"\nOf {healthy['nodes']} simulated healthy nodes, {healthy['incomplete']} stayed incomplete",
            end="",
        )
        print(f" and {healthy['warn']} warned.")

    def targets(self, noise: float) -> list[tuple[str, int, int, float]]:
        """Each is a count of mistakes, what it is counted among, and the largest share that is allowed."""
        healthy = self.healthy
        failed = "healthy nodes that fail after the repeats", healthy["fail"], healthy["nodes"]
        if noise > 1:
            return [(*failed, 2e-3)]
        single: Counter[str] = sum((self.rows[kind] for kind in FAULTS), Counter())
        double, one_way = self.rows["two faults"], self.one_way
        return [
            (*failed, 1e-4),
            ("healthy nodes that fail on the first run", healthy["first fail"], healthy["nodes"], 2e-3),
            ("healthy nodes that are repeated", healthy["repeated"], healthy["nodes"], 0.03),
            (
                "missed losses of 15% or more in a one-way copy",
                one_way["nodes"] - one_way["found"],
                one_way["nodes"],
                0,
            ),
            (
                "single faults missed or named wrongly",
                single["nodes"] - single["right"],
                single["nodes"],
                0.02,
            ),
            (
                "double faults missed or named wrongly",
                double["nodes"] - double["right"],
                double["nodes"],
                0.04,
            ),
        ]


def row_of(faults: list[Fault], class_size: int) -> str:
    fault = faults[0]
    if fault.loss < LEAST_LOSS:
        band = max(low for low in LOSS_BANDS if low <= fault.loss)
        text = f"steady loss of {band:3.0%} to {LOSS_BANDS[LOSS_BANDS.index(band) + 1]:.0%}"
        return text if class_size > 1 else "slight, on a lone node"
    if fault.slight:
        return f"{fault.kind}, slight" if class_size > 1 else "slight, on a lone node"
    if class_size == 1:
        return "any of the first kinds, on a lone node"
    return fault.kind if len(faults) == 1 else "two faults"


def describe_mistake(fleet: Fleet, judged: Judged) -> None:
    name = judged.node["name"]
    faults = [fault.keys for fault in fleet.faults.get(name, [])] or "healthy"
    print(fleet.seed, name, judged.first_status, judged.node["status"], faults, file=sys.stderr)
    print(f"    one of {fleet.class_sizes[name]}: {fleet.platform_of(name)}", file=sys.stderr)
    for finding in judged.findings or judged.first["findings"][:2]:
        print("   ", finding["severity"], finding["code"], finding["gpus"], finding["seen"], file=sys.stderr)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="path of linksurvey")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--healthy", type=int, default=20_000, help="healthy nodes to judge, at least")
    parser.add_argument("--noise", type=float, default=1, help="multiplies the scatter, dips and node noise")
    parser.add_argument("--jobs", type=int, default=1, help="fleets to run at once")
    parser.add_argument(
        "--mistakes", action="store_true", help="describe each misjudged node on standard error"
    )
    options = parser.parse_args()

    fleets, tally = random_fleets(options.seed, options.healthy), Tally()
    with ThreadPoolExecutor(options.jobs) as pool:
        verdicts = pool.map(lambda fleet: judge(options.program, fleet, options.noise), fleets)
        for fleet, nodes in zip(fleets, verdicts, strict=True):
            for judged in nodes:
                if not tally.add(fleet, judged) and options.mistakes:
                    describe_mistake(fleet, judged)

    tally.print_table()
    all_met = True
    for title, count, among, allowed in tally.targets(options.noise):
        met = count <= allowed * among
        all_met &= met
        share = count / max(among, 1)
        print(
            f"{title}: {count} of {among}, {share:.3%} (at most {allowed:.2%}: {'met' if met else 'MISSED'})"
        )
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
