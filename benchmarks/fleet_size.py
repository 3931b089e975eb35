#!/usr/bin/env python3
"""Times simulate, check and compare on simulated fleets of 8-GPU nodes with the standard profile."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

GPUS = 8
MIB = 2**20
EXIT_NODE_FAILED = 1

# By number of nodes, on two cores.
SIMULATE_SECONDS = {500: 15.0}
CHECK_SECONDS = {500: 1.0, 5000: 1.5}
CHECK_MIB = {5000: 1024.0}
KB_A_GPU = 32.0
HISTORY_NODES = 200
HISTORY_MONTHS = (4, 8, 16)
MAX_GROWTH = 1.2

FAULTS = [
    'gpus = [2]\nkind = "link"\nlink = "gen5x8"',
    'gpus = [5]\nkind = "scale"\nfactor = 0.8',
    'kind = "socket-link"\nfactor = 0.5',
    'gpus = [0]\nkind = "no-overlap"',
]


@dataclass
class Cost:
    wall_seconds: float
    cpu_seconds: float
    peak_mib: float


def scenario(nodes: int) -> str:
    """One hardware class, which is the most work for the peers' rule, with a fault on one node in fifty."""
    text = (
        f'seed = 1\nnoise = 0.01\n[[nodes]]\nnames = "gpu[1-{nodes}]"\ngpus = {GPUS}\ngpus_per_uplink = 2\n'
    )
    for turn, node in enumerate(range(1, nodes + 1, 50)):
        text += f'[[faults]]\nnodes = "gpu{node}"\n{FAULTS[turn % len(FAULTS)]}\n'
    return text


def cost_of(*command: str | Path, expected_exit: int = 0) -> Cost:
    with tempfile.TemporaryFile() as errors:
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != expected_exit:
            errors.seek(0)
            raise SystemExit(f"{command[1]} exited {process.returncode}: {errors.read().decode()}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / MIB)


def median_cost(turns: int, *command: str | Path, expected_exit: int = 0) -> Cost:
    costs = [cost_of(*command, expected_exit=expected_exit) for _ in range(turns)]
    return sorted(costs, key=lambda cost: cost.wall_seconds)[turns // 2]


def report(title: str, value: float, target: float | None = None) -> bool:
    met = target is None or value <= target
    verdict = "" if target is None else f"  target {target:g}: {'met' if met else 'MISSED'}"
    print(f"  {title:28}{value:10.2f}{verdict}", flush=True)
    return met


def report_cost(name: str, cost: Cost, seconds: float | None = None, mib: float | None = None) -> bool:
    in_time = report(f"{name}, wall s", cost.wall_seconds, seconds)
    report(f"{name}, CPU s", cost.cpu_seconds)
    return report(f"{name}, peak MiB", cost.peak_mib, mib) and in_time


def measure(program: Path, nodes: int, turns: int, folder: Path) -> bool:
    print(f"{nodes} simulated nodes of {GPUS} GPUs")
    fleet, survey = folder / f"{nodes}.toml", folder / f"{nodes}.h5"
    fleet.write_text(scenario(nodes))
    simulate = cost_of(program, "simulate", fleet, "-o", survey, "--profile", "standard")
    met = report_cost("simulate", simulate, SIMULATE_SECONDS.get(nodes))
    met &= report("file, kB a GPU", survey.stat().st_size / (nodes * GPUS) / 1e3, KB_A_GPU)
    check = median_cost(turns, program, "check", survey, expected_exit=EXIT_NODE_FAILED)
    met &= report_cost("check", check, CHECK_SECONDS.get(nodes), CHECK_MIB.get(nodes))
    report_cost("compare", median_cost(turns, program, "compare", survey))
    return met


def measure_jobs(program: Path, turns: int, folder: Path) -> bool:
    """Whole surveys of one fleet, each followed by a job for every node that failed."""
    print(f"Jobs on {HISTORY_NODES} simulated nodes")
    fleet, repair = folder / "history.toml", folder / "repair.toml"
    fleet.write_text(scenario(HISTORY_NODES))
    surveys: list[Path] = []
    totals = []
    for month in range(1, max(HISTORY_MONTHS) + 1):
        for node in [None, *range(1, HISTORY_NODES + 1, 50)]:
            repair.write_text(f'[[nodes]]\nnames = "gpu{node}"\ngpus = {GPUS}\ngpus_per_uplink = 2\n')
            surveys.append(folder / f"job{len(surveys)}.h5")
            cost_of(program, "simulate", repair if node else fleet, "-o", surveys[-1])
        if month in HISTORY_MONTHS:
            seconds = median_cost(turns, program, "check", *surveys).cpu_seconds
            report(f"check of {len(surveys)} jobs, CPU s", seconds)
            totals.append((len(surveys), seconds))
    added = [
        (later - earlier) / (more - fewer) for (fewer, earlier), (more, later) in zip(totals, totals[1:])
    ]
    return report("late added job over early", added[-1] / added[0], MAX_GROWTH)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--linksurvey", type=Path, default=Path(__file__).parents[1] / "build" / "linksurvey")
    parser.add_argument("--nodes", type=int, nargs="+", default=[500, 5000])
    parser.add_argument("--turns", type=int, default=3, help="runs of check and compare; the median counts")
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with tempfile.TemporaryDirectory() as folder:
        met = [measure(options.linksurvey, nodes, options.turns, Path(folder)) for nodes in options.nodes]
        met.append(measure_jobs(options.linksurvey, options.turns, Path(folder)))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
