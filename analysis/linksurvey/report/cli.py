"""The linksurvey-report command."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NoReturn

from linksurvey import InputError, __version__
from linksurvey.hdf5 import open_survey
from linksurvey.report.checker import find_program, read_verdict, run_check
from linksurvey.report.fleet import Fleet, good_peers
from linksurvey.report.matching import checksums, refuse_mismatch
from linksurvey.report.output import check_output, write_output
from linksurvey.report.page import render
from linksurvey.report.text import counted, printable
from linksurvey.report.verdict import Verdict
from linksurvey.survey import load_runs
from linksurvey.tidy import RunFilter

PROGRAM = "linksurvey-report"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see --help)")


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns 0 when the report is written, whatever it says, and 2 for wrong usage or unusable input."""
    try:
        message, status = _write_report(_parse(arguments)), 0
    except (InputError, OSError) as error:
        message, status = str(error), 2
    except KeyboardInterrupt:
        message, status = "interrupted", 130
    print(f"{PROGRAM}: {printable(message)}", file=sys.stderr)
    return status


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(
        prog=PROGRAM, description="Write surveys and their verdict as one self-contained HTML file."
    )
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help="survey files")
    add("-o", "--output", required=True, type=Path, metavar="REPORT.html", help="the file to write")
    add("--force", action="store_true", help="replace the output file if it exists")
    add("--criteria", type=Path, metavar="FILE", help="criteria to judge by")
    add("--expect", metavar="HOSTLIST", help="nodes that should have reported, or @FILE")
    add("--node", metavar="HOSTLIST", help="report on these nodes only, as for their vendor, or @FILE")
    add("--verdict", type=Path, metavar="CHECK_JSON", help="saved output of 'linksurvey check --json'")
    add("--linksurvey", metavar="PROGRAM", help="the program that judges (default: $LINKSURVEY, then PATH)")
    add("--title", default="GPU link acceptance report", metavar="TEXT", help="the report's heading")
    add("--version", action="version", version=f"{PROGRAM} {__version__}")
    options = parser.parse_intermixed_args(arguments)
    if options.verdict and (options.criteria or options.expect is not None or options.node is not None):
        parser.error(
            "--verdict is already judged: give --criteria, --expect and --node to 'linksurvey check' instead"
        )
    return options


def _write_report(options: argparse.Namespace) -> str:
    read = [*options.files, *filter(None, (options.criteria, options.verdict))]
    check_output(options.output, options.force, read)
    for file in options.files:
        with open_survey(file):
            pass
    with ThreadPoolExecutor(1) as background:
        summed = background.submit(checksums, options.files)
        verdict = _verdict_of(options)
        survey = load_runs(tuple(options.files), _shown_runs(verdict))
    inputs = summed.result()
    refuse_mismatch(survey, inputs, verdict)

    fleet = Fleet(survey, verdict)
    write_output(options.output, render(fleet, inputs, options.title), options.force)
    nodes = counted(len(fleet.nodes), "simulated node" if verdict.simulated else "node")
    counts = ", ".join(f"{count} {status}" for status, count in reversed(fleet.counts.items()))
    return f"wrote {options.output}: {nodes}: {counts}"


def _verdict_of(options: argparse.Namespace) -> Verdict:
    if options.verdict:
        return read_verdict(options.verdict)
    passed_on = {"--criteria": options.criteria, "--expect": options.expect, "--node": options.node}
    return run_check(find_program(options.linksurvey), options.files, passed_on)


def _shown_runs(verdict: Verdict) -> RunFilter:
    """Earlier jobs are not read: the verdict carries all that the report tells of them."""
    runs = {node.name: node.runs for node in verdict.nodes} | dict.fromkeys(good_peers(verdict))
    return lambda name, run: name in runs and (runs[name] is None or run in (runs[name] or ()))
