"""Gets the verdict: from the linksurvey program, or from a file that it wrote."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from linksurvey.errors import InputError
from linksurvey.report.verdict import Verdict, parse_verdict

VERDICT_EXIT_STATUSES = (0, 1, 3)


def find_program(option: str | None) -> str:
    for origin, name in (("--linksurvey", option), ("LINKSURVEY", os.environ.get("LINKSURVEY"))):
        if name:
            program = shutil.which(name)
            if not program:
                raise InputError(f"{origin} names {name}, which is not a program that can be run")
            return program
    # The platform wheel installs the program beside this command, in a folder that may not be on PATH.
    program = shutil.which("linksurvey", path=Path(sys.argv[0]).resolve().parent) or shutil.which(
        "linksurvey"
    )
    if not program:
        raise InputError(
            "the linksurvey program is not on PATH: name it with --linksurvey or LINKSURVEY, or run "
            "'linksurvey check FILE... --json --checksums > verdict.json' where it is installed "
            "and pass --verdict verdict.json"
        )
    return program


def run_check(program: str, files: Sequence[Path], options: Mapping[str, object]) -> Verdict:
    command = [program, "check", "--json", "--checksums"]
    for option, value in options.items():
        if value is not None:
            command += [option, str(value)]
    # A name that begins with a dash must not be read as an option.
    command += [f"./{file}" if str(file).startswith("-") else str(file) for file in files]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError as error:
        raise InputError(f"cannot run {program}: {error.strerror}") from None
    if done.returncode not in VERDICT_EXIT_STATUSES or not done.stdout:
        complaints = done.stderr.decode(errors="backslashreplace").strip().splitlines()
        cause = (
            complaints[-1].removeprefix("linksurvey: ") if complaints else f"exit status {done.returncode}"
        )
        raise InputError(f"{program} check gave no verdict: {cause}")
    return parse_verdict(done.stdout, f"the output of {program}")


def read_verdict(path: Path) -> Verdict:
    try:
        return parse_verdict(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
