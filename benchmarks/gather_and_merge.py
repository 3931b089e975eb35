#!/usr/bin/env python3
"""Gathers 64 simulated ranks under mpirun, then merges 500 and 5,000 parts. Exits 1 on a missed target."""

from __future__ import annotations

import argparse
import csv
import io
import os
import struct
import subprocess
import tempfile
import time
import zlib
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

GATHERED_NODES, GPUS = 8, 8
SCENARIO = f'noise = 0.01\n[[nodes]]\nnames = "node[00001-{GATHERED_NODES:05}]"\ngpus = {GPUS}\n'
FIGURE = ["node", "gpu", "test", "variant", "scope", "placement", "direction", "partner", "gb_per_s"]
MPI_ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}
PREAMBLE_BYTES, FRAME_BYTES = 12, 12
MIB = 2**20


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.cpu_seconds:.1f} CPU s, {self.peak_bytes / MIB:.0f} MiB"


def measure(
    command: list[str | Path], parts: dict[Path, BinaryIO] | None = None, folder: Path = Path()
) -> Cost:
    """The peak is that of the largest process. Opens into `parts` those that appear in `folder` meanwhile."""
    began = time.perf_counter()
    process = subprocess.Popen(command, env={**os.environ, **MPI_ENVIRONMENT}, stdout=subprocess.DEVNULL)
    while True:
        ended, status, usage = os.wait4(process.pid, os.WNOHANG)
        if ended:
            break
        if parts is not None:
            parts.update({path: path.open("rb") for path in folder.glob("*.part") if path not in parts})
        time.sleep(0.01)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise SystemExit(f"{command[0]} exited {process.returncode}")
    return Cost(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def figures(program: Path, survey: Path) -> list[list[str]]:
    text = subprocess.check_output([program, "export", survey, "--format", "csv"], text=True)
    return sorted([row[column] for column in FIGURE] for row in csv.DictReader(io.StringIO(text)))


def gather(program: Path, folder: Path) -> tuple[bool, list[bytes]]:
    """Whether the gathered figures are those of `simulate`, and the parts that the run removed."""
    scenario, gathered, simulated = folder / "nodes.toml", folder / "gathered.h5", folder / "simulated.h5"
    scenario.write_text(SCENARIO)
    ranks = GATHERED_NODES * GPUS
    launcher: list[str | Path] = ["mpirun", "--oversubscribe", "--bind-to", "none", "-n", str(ranks)]
    parts: dict[Path, BinaryIO] = {}
    run: list[str | Path] = [program, "run", "--simulate", scenario, "-o", gathered]
    cost = measure(launcher + run, parts, Path(f"{gathered}.parts"))
    with ExitStack() as files:
        contents = [files.enter_context(parts[path]).read() for path in sorted(parts)]
    measure([program, "simulate", scenario, "-o", simulated])
    rows = figures(program, gathered)
    correct = len(contents) == GATHERED_NODES and rows == figures(program, simulated)
    print(f"{ranks} ranks: {cost}; {len(rows)} figures, {'equal to' if correct else 'UNLIKE'} simulate's")
    print(f"a part: {len(contents[0]) / 1000:.0f} kB in {len(entries_of(contents[0]))} writes")
    return correct, contents


def entries_of(part: bytes) -> list[bytes]:
    entries, offset = [], PREAMBLE_BYTES
    while offset < len(part):
        start = offset + FRAME_BYTES
        offset = start + struct.unpack_from("<I", part, offset)[0]
        entries.append(part[start:offset])
    return entries


def renamed(part: bytes, old: str, new: str) -> bytes:
    """The part of another node, whose name is as long. docs/file-format.md describes the frames."""
    result = bytearray(part[:PREAMBLE_BYTES])
    for original in entries_of(part):
        entry = original.replace(old.encode(), new.encode())
        frame = struct.pack("<II", len(entry), zlib.crc32(entry))
        result += frame + struct.pack("<I", zlib.crc32(frame, len(result))) + entry
    return bytes(result)


def merge(program: Path, folder: Path, templates: list[bytes], nodes: int) -> Cost:
    parts, survey = folder / f"{nodes}.parts", folder / f"{nodes}.h5"
    parts.mkdir()
    for index in range(nodes):
        template, name = index % len(templates), f"node{index + 1:05}"
        (parts / f"{name}.part").write_bytes(renamed(templates[template], f"node{template + 1:05}", name))
    cost = measure([program, "merge", parts, "-o", survey])
    verdicts = subprocess.check_output([program, "check", survey, "--brief"], text=True).splitlines()
    if len(verdicts) != nodes:
        raise SystemExit(f"{survey} has {len(verdicts)} nodes instead of {nodes}")
    print(f"merge of {nodes} parts: {cost}; {survey.stat().st_size / 1e6:.0f} MB written")
    return cost


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="an optimised build of linksurvey")
    parser.add_argument("--scratch", type=Path, help="a folder with 3 GB free")
    arguments = parser.parse_args()
    program = arguments.program.resolve()
    with tempfile.TemporaryDirectory(dir=arguments.scratch) as name:
        correct, templates = gather(program, Path(name))
        small, large = (merge(program, Path(name), templates, nodes) for nodes in (500, 5000))
    growth = large.cpu_seconds / small.cpu_seconds
    targets = {
        "64 ranks gather correctly": correct,
        "5,000 parts in at most 60 s": large.seconds <= 60,
        "5,000 parts in at most 1 GiB": large.peak_bytes <= 1024 * MIB,
        f"ten times the parts take at most 12 times the CPU time ({growth:.1f})": growth <= 12,
    }
    for target, met in targets.items():
        print(f"{'met' if met else 'MISSED'}: {target}")
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    raise SystemExit(main())
