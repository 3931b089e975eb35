"""Runs the linksurvey program, which does all the judging."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from linksurvey.errors import InputError

#: `check` exits with 1 if a node fails and with 3 if one is incomplete. Both still give a verdict.
VERDICT_EXIT_STATUSES = (0, 1, 3)


def find_program(option: str | None) -> str:
    """Returns the path of the linksurvey program, or raises InputError.

    `option` is the value of --linksurvey, and is tried first. Then come the variable LINKSURVEY, the folder
    of the running command, and PATH. A program that is named but cannot be run is an error.
    """
    for origin, name in (("--linksurvey", option), ("LINKSURVEY", os.environ.get("LINKSURVEY"))):
        if name:
            program = shutil.which(name)
            if not program:
                raise InputError(f"{origin} names {name}, which is not a program that can be run")
            return program
    # The platform wheel installs the program beside this command, in a folder that may not be on PATH.
    own_folder = Path(sys.argv[0]).resolve().parent
    program = shutil.which("linksurvey", path=own_folder) or shutil.which("linksurvey")
    if not program:
        raise InputError(
            "the linksurvey program is not on PATH. Name it with --linksurvey or LINKSURVEY. Or run "
            "'linksurvey check FILE... --json --checksums > verdict.json' where it is installed, "
            "and pass --verdict verdict.json"
        )
    return program


def run_check(
    program: str, files: Sequence[Path], flags: Sequence[str], options: Mapping[str, object]
) -> bytes:
    """Runs `linksurvey check` on the files and returns its output, even if the verdict is that nodes fail.

    `flags` are passed as they are. Of `options`, one whose value is None is left out. Raises InputError if
    the program cannot run, ends with an error, or prints nothing.
    """
    command = [program, "check", *flags]
    for option, value in options.items():
        if value is not None:
            command += [option, str(value)]
    # A name that begins with a dash must not be read as an option.
    command += [f"./{file}" if str(file).startswith("-") else str(file) for file in files]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError as error:
        raise InputError(f"cannot run {program}: {error.strerror}") from None
    if done.returncode in VERDICT_EXIT_STATUSES and done.stdout:
        return done.stdout
    errors = done.stderr.decode(errors="backslashreplace").strip().splitlines()
    cause = errors[-1].removeprefix("linksurvey: ") if errors else f"exit status {done.returncode}"
    raise InputError(f"{program} check gave no verdict: {cause}")


def read_saved_output(path: Path) -> bytes:
    """Reads a file with saved output of `linksurvey check`. Raises InputError if that fails."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
