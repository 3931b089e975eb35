#!/usr/bin/env python3
"""Holds `linksurvey predict` against workloads that are then run on this machine's first GPU."""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

BUILD = Path(__file__).parents[1] / "build"
MIB = 2**20


class Workload(NamedTuple):
    kind: str
    upload_mib: int
    kernel_seconds: float
    download_mib: int
    chunks: int

    @property
    def aligned(self) -> bool:
        """`predict` assumes this; the others show what breaking the assumption costs."""
        return all(mib * MIB % (256 * self.chunks) == 0 for mib in (self.upload_mib, self.download_mib))


WORKLOADS = [
    Workload("copy-bound", 64, 0.0002, 32, 8),
    Workload("copy-bound", 384, 0.001, 384, 1),
    Workload("copy-bound", 192, 0.0005, 768, 24),
    Workload("copy-bound", 2048, 0.004, 1536, 64),
    Workload("balanced", 80, 0.0015, 80, 40),
    Workload("balanced", 96, 0.0018, 96, 48),
    Workload("balanced", 128, 0.0025, 128, 2),
    Workload("balanced", 640, 0.012, 640, 12),
    Workload("balanced", 720, 0.0135, 720, 10),
    Workload("balanced", 1536, 0.03, 2048, 64),
    Workload("kernel-bound", 64, 0.005, 64, 64),
    Workload("kernel-bound", 320, 0.025, 160, 6),
    Workload("kernel-bound", 1024, 0.05, 1024, 1),
    Workload("kernel-bound", 2048, 0.1, 2048, 32),
]


def predicted_seconds(program: Path, survey: Path, work: Workload) -> float:
    sizes = ["--upload", f"{work.upload_mib}MiB", "--download", f"{work.download_mib}MiB"]
    options = [*sizes, "--kernel", f"{work.kernel_seconds}s", "--chunks", str(work.chunks), "--json"]
    answer = json.loads(subprocess.check_output([program, "predict", survey, *options]))
    return float(answer["predictions"][0]["pipelined_seconds"])


def measured_seconds(workload_program: Path) -> list[float]:
    lines = [
        f"{w.upload_mib * MIB} {w.kernel_seconds} {w.download_mib * MIB} {w.chunks}\n" for w in WORKLOADS
    ]
    output = subprocess.check_output([workload_program], input="".join(lines), text=True)
    return [float(line) for line in output.split()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--linksurvey", type=Path, default=BUILD / "linksurvey")
    parser.add_argument("--workload", type=Path, default=BUILD / "benchmarks" / "workload")
    parser.add_argument(
        "--turns", type=int, default=5, help="surveys and workloads alternate, as hosts drift"
    )
    options = parser.parse_args()
    os.environ.setdefault("CUDA_VISIBLE_DEVICES", "0")

    predicted, measured = [], []
    with tempfile.TemporaryDirectory() as folder:
        for turn in range(options.turns):
            survey = Path(folder) / f"{turn}.h5"
            command = [options.linksurvey, "run", "--tests", "copy,duplex", "-o", survey]
            subprocess.run(command, capture_output=True, check=False)
            predicted.append([predicted_seconds(options.linksurvey, survey, work) for work in WORKLOADS])
            measured.append(measured_seconds(options.workload.resolve()))

    print("kind           up MiB  kernel ms  down MiB  chunks  predicted ms  measured ms   error  worst turn")
    errors: dict[str, list[float]] = {"aligned": [], "unaligned": []}
    for index, work in enumerate(WORKLOADS):
        ours = statistics.median(turn[index] for turn in predicted)
        real = statistics.median(turn[index] for turn in measured)
        worst = max((p[index] / m[index] - 1 for p, m in zip(predicted, measured)), key=abs)
        error = ours / real - 1
        errors["aligned" if work.aligned else "unaligned"].append(error)
        print(
            f"{work.kind:13}{work.upload_mib:8}{work.kernel_seconds * 1e3:11.1f}{work.download_mib:10}"
            f"{work.chunks:8}{ours * 1e3:14.3f}{real * 1e3:13.3f}{error:+8.1%}{worst:+12.1%}"
            + ("" if work.aligned else "  unaligned chunks")
        )
    for kind, found in errors.items():
        print(f"worst error of the medians, {len(found)} {kind} workloads: {max(found, key=abs):+.1%}")


if __name__ == "__main__":
    main()
