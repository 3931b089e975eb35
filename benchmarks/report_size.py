#!/usr/bin/env python3
"""Times linksurvey-report on simulated fleets, and holds it to 20 s and 5 MB for each 500 nodes.

With a dozen faults, 5,000 nodes get 25 s and 10 MB, and 24 jobs on 500 nodes 15 s and 500 MiB.

benchmarks/report_size.py build/linksurvey [--nodes 500 5000]
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ANALYSIS = Path(__file__).resolve().parents[1] / "analysis"
SECONDS_PER_NODE = 20 / 500
BYTES_PER_NODE = 5e6 / 500
MANY_JOBS, MANY_JOBS_NODES, MANY_JOBS_SECONDS, MANY_JOBS_MEMORY = 24, 500, 15, 500 * 2**20
FEW_FAULTS_SECONDS, FEW_FAULTS_BYTES = 25, 10e6
PARTITIONS = {"v100": ("gen3x16", 4), "a100": ("gen4x16", 2), "h200": ("gen5x16", 1)}
NARROW_LINK = 'kind = "link"\nlink = "gen3x4"'
KINDS = [
    NARROW_LINK,
    'kind = "scale"\nfactor = 0.5',
    'kind = "uplink"\nfactor = 0.5',
    'kind = "socket-link"\nfactor = 0.5',
    'kind = "swapped-locality"',
    'kind = "no-overlap"',
    'kind = "flapping"\nfactor = 0.5\nshare = 0.3',
    'kind = "replays"\ncount = 50000',
    'kind = "corrupt"',
    'kind = "missing"',
    'kind = "hang"',
    'kind = "busy"',
]
#: The faults that every GPU of every node has. With none, twelve nodes have one each.
CASES = {
    "a dozen faults": [],
    "every link narrow": [NARROW_LINK],
    "every link narrow, with errors": [NARROW_LINK, 'kind = "replays"\ncount = 50000'],
}


def scenario(nodes: int, everywhere: list[str]) -> str:
    tables = ["noise = 0.007"]
    for index, (partition, (link, sharing)) in enumerate(PARTITIONS.items()):
        names = f"node[{index * nodes // 3 + 1:04}-{(index + 1) * nodes // 3:04}]"
        tables.append(
            f'[[nodes]]\nnames = "{names}"\npartition = "{partition}"\nlink = "{link}"\n'
            f"gpus_per_uplink = {sharing}"
        )
    for fault in everywhere:
        tables.append(f'[[faults]]\nnodes = "node[0001-{nodes:04}]"\n{fault}')
    for index, fault in enumerate([] if everywhere else KINDS):
        tables.append(f'[[faults]]\nnodes = "node{index * nodes // len(KINDS) + 1:04}"\ngpus = [1]\n{fault}')
    return "\n".join(tables)


def time_report(program: Path, surveys: list[Path], page: Path) -> tuple[float, float, float]:
    """Wall seconds, processor seconds and the peak resident bytes, `check` included."""
    command = [sys.executable, "-m", "linksurvey.report", *map(str, surveys), "-o", str(page)]
    environment = {**os.environ, "PYTHONPATH": str(ANALYSIS), "LINKSURVEY": str(program)}
    start = time.monotonic()
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, environment), 0)
    if status != 0:
        raise SystemExit("linksurvey-report failed")
    return time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024


def run_case(program: Path, nodes: int, case: str, jobs: int = 1) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        toml, page = Path(folder, "fleet.toml"), Path(folder, "fleet.html")
        surveys = [Path(folder, f"{job}.h5") for job in range(jobs)]
        for seed, survey in enumerate(surveys):
            toml.write_text(f"seed = {seed}\n{scenario(nodes, CASES[case])}")
            subprocess.run([program, "simulate", toml, "-o", survey], check=True, capture_output=True)
        wall, processor, memory = time_report(program, surveys, page)
        size = page.stat().st_size
    allowance = max(nodes, 500)
    met = wall <= allowance * SECONDS_PER_NODE and size <= allowance * BYTES_PER_NODE
    if jobs > 1:
        met &= wall <= MANY_JOBS_SECONDS and memory <= MANY_JOBS_MEMORY
    elif not CASES[case] and nodes <= 5000:
        met &= wall <= FEW_FAULTS_SECONDS and size <= FEW_FAULTS_BYTES
    print(
        f"{nodes:5} simulated nodes, {jobs:2} jobs, {case:31} {wall:6.1f} s ({processor:.1f} s of processor) "
        f"{size / 1e6:6.2f} MB, {memory / 2**20:.0f} MiB of memory: {'met' if met else 'MISSED'}",
        flush=True,
    )
    return met


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("program", type=Path, help="the linksurvey program")
    parser.add_argument("--nodes", type=int, nargs="+", default=[500, 5000], help="fleet sizes, from 12")
    options = parser.parse_args()
    results = [run_case(options.program.resolve(), nodes, case) for nodes in options.nodes for case in CASES]
    results.append(run_case(options.program.resolve(), MANY_JOBS_NODES, "a dozen faults", MANY_JOBS))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
