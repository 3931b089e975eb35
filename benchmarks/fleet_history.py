#!/usr/bin/env python3
"""Simulates a year of monthly surveys, and checks what `compare --by run` makes of it.

A driver costs every GPU 4% from the eighth month, and one GPU loses 0.9% a month. Exits 1 if either is
missed, the GPU is not named by the sixth month, anything else is named, or the text is over 25 lines.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

PARTITIONS = {"a": "gen4x16", "b": "gen4x16", "c": "gen5x16"}
MONTHS, DRIVER_MONTH, LAST_MONTH_TO_NAME_IT = 12, 8, 6
DRIVER_FACTOR, MONTHLY_FACTOR = 0.96, 0.991
DRIFTING = ("b001", 2)
MOST_LINES = 25


def scenario(month: int, options: argparse.Namespace) -> str:
    lines = [f"seed = {100 * options.seed + month}", f"noise = {options.noise}"]
    for partition, link in PARTITIONS.items():
        names = f"{partition}[001-{options.nodes // len(PARTITIONS):03}]"
        driver = "570.86" if month >= DRIVER_MONTH else "550.54"
        lines += ["[[nodes]]", f'names = "{names}"', f'partition = "{partition}"', f'link = "{link}"']
        lines.append(f'driver = "{driver}"')
        if month >= DRIVER_MONTH:
            lines += ["[[faults]]", f'nodes = "{names}"', 'kind = "scale"', f"factor = {DRIVER_FACTOR}"]
    lines += ["[[faults]]", f'nodes = "{DRIFTING[0]}"', f"gpus = [{DRIFTING[1]}]", 'kind = "scale"']
    return "\n".join([*lines, f"factor = {MONTHLY_FACTOR ** (month - 1)}", ""])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("--nodes", type=int, default=300)
    parser.add_argument("--noise", type=float, default=0.005)
    parser.add_argument("--profile", default="quick")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    def call(*arguments: str | Path) -> str:
        return subprocess.run(
            [options.program, *arguments], capture_output=True, text=True, check=True
        ).stdout

    wrong = False
    with tempfile.TemporaryDirectory() as folder:
        surveys = [Path(folder, f"{month}.h5") for month in range(1, MONTHS + 1)]
        for month, survey in enumerate(surveys, 1):
            survey.with_suffix(".toml").write_text(scenario(month, options))
            call("simulate", survey.with_suffix(".toml"), "-o", survey, "--profile", options.profile)
        for months in (LAST_MONTH_TO_NAME_IT, MONTHS):
            trends = json.loads(call("compare", *surveys[:months], "--by", "run", "--json"))["trends"]
            named = [(drift["node"], drift["gpu"]) for trend in trends for drift in trend["drifts"]]
            steps = [month for trend in trends for month, job in enumerate(trend["jobs"], 1) if job["steps"]]
            print(f"After {months} months: drift of {named}, steps in months {steps}")
            wrong |= named != [DRIFTING] or steps != [DRIVER_MONTH] * len(PARTITIONS) * (
                months >= DRIVER_MONTH
            )
        text = call("compare", *surveys, "--by", "run")
    print(f"\n{text}\n{len(text.splitlines())} lines")
    return int(wrong or len(text.splitlines()) > MOST_LINES)


if __name__ == "__main__":
    sys.exit(main())
