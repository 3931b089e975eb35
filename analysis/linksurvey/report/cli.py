"""The linksurvey-report command."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NoReturn
from urllib.parse import quote

from linksurvey import InputError, __version__
from linksurvey.hdf5 import open_survey
from linksurvey.program import find_program, read_saved_output, run_check
from linksurvey.report.fleet import Fleet
from linksurvey.report.matching import checksums, refuse_mismatch
from linksurvey.report.output import check_output, check_ticket_folder, write_output
from linksurvey.report.pages import fleet_page, node_page, ticket_page, ticket_text
from linksurvey.report.text import counted, printable
from linksurvey.report.ticket import tickets
from linksurvey.report.verdict import InputFile, Verdict, parse_verdict
from linksurvey.survey import load_runs

PROGRAM = "linksurvey-report"


class _Parser(argparse.ArgumentParser):
    """Raises InputError for wrong usage, where argparse would print the usage and exit."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see --help)")


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the command, prints one line on what happened, and returns the exit status.

    That is 0 when the files are written, whatever they say. It is 2 for wrong usage or unusable input, and
    130 after Ctrl-C.
    """
    try:
        options = _parse(arguments)
        message = _write_outputs(options)
        status = 0
    except (InputError, OSError) as error:
        message, status = str(error), 2
    except KeyboardInterrupt:
        message, status = "interrupted", 130
    print(f"{PROGRAM}: {printable(message)}", file=sys.stderr)
    return status


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    """Reads the command line. Raises InputError for wrong usage, such as options that do not go together."""
    parser = _Parser(
        prog=PROGRAM,
        description="Write surveys and their verdict as one HTML file, or as tickets for the vendor. "
        "The report on a single node is one page long.",
    )
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help="survey files")
    add("-o", "--output", type=Path, metavar="REPORT.html", help="write the report to this file")
    add("--tickets", type=Path, metavar="FOLDER", help="write NODE.html and NODE.txt for each failed node")
    add("--force", action="store_true", help="replace output files that exist")
    add("--criteria", type=Path, metavar="FILE", help="criteria to judge by")
    add("--expect", metavar="HOSTLIST", help="nodes that should have reported, or @FILE")
    add("--node", metavar="HOSTLIST", help="report on these nodes only, or @FILE")
    add("--details", action="store_true", help="add the charts and tables to the report on a single node")
    add("--verdict", type=Path, metavar="CHECK_JSON", help="saved output of 'linksurvey check --json'")
    add("--linksurvey", metavar="PROGRAM", help="the program that judges (default: $LINKSURVEY, then PATH)")
    add("--title", default="GPU link acceptance report", metavar="TEXT", help="the report's heading")
    add("--version", action="version", version=f"{PROGRAM} {__version__}")
    options = parser.parse_intermixed_args(arguments)
    if not options.output and not options.tickets:
        parser.error("give -o REPORT.html, --tickets FOLDER or both")
    if options.verdict and (options.criteria or options.expect is not None or options.node is not None):
        parser.error(
            "--verdict is already judged. Give --criteria, --expect and --node to 'linksurvey check' instead"
        )
    return options


def _write_outputs(options: argparse.Namespace) -> str:
    """Judges the surveys, and writes the report, the tickets or both. Returns a line that sums them up."""
    # An output that cannot be written is refused before the slow work begins.
    if options.output:
        check_output(options.output, options.force, _input_paths(options))
    if options.tickets:
        check_ticket_folder(options.tickets, options.force)
    fleet, inputs = _read_fleet(options)

    written = []
    if options.output:
        if len(fleet.nodes) == 1:
            page = node_page(fleet, inputs, options.title, options.details)
        else:
            page = fleet_page(fleet, inputs, options.title)
        write_output(options.output, page, options.force)
        written.append(str(options.output))
    if options.tickets:
        _write_tickets(fleet, options)
        written.append(f"{counted(fleet.counts['fail'], 'ticket')} in {options.tickets}")
    nodes = counted(len(fleet.nodes), "simulated node" if fleet.verdict.simulated else "node")
    counts = ", ".join(
        f"{fleet.counts[status]} {status}" for status in ("pass", "warn", "fail", "incomplete")
    )
    return f"wrote {' and '.join(written)}: {nodes}: {counts}"


def _input_paths(options: argparse.Namespace) -> list[Path]:
    return [path for path in (*options.files, options.criteria, options.verdict) if path]


def _read_fleet(options: argparse.Namespace) -> tuple[Fleet, list[InputFile]]:
    """Gets the verdict, and reads the runs that it used. Also returns each survey file's checksum.

    Raises InputError if the verdict does not belong to these files.
    """
    # A file that is not a survey is refused here, before the slow steps begin.
    for file in options.files:
        with open_survey(file):
            pass
    with ThreadPoolExecutor(1) as background:
        pending_checksums = background.submit(checksums, options.files)
        verdict = _verdict_of(options)
        deciding = {(node.name, run) for node in verdict.nodes for run in node.deciding_runs}
        survey = load_runs(tuple(options.files), lambda name, run: (name, run) in deciding)
    inputs = pending_checksums.result()
    refuse_mismatch(survey, inputs, verdict)
    return Fleet(survey, verdict), inputs


def _verdict_of(options: argparse.Namespace) -> Verdict:
    """Reads the saved verdict that --verdict names, or else runs `linksurvey check` on the files."""
    if options.verdict:
        return parse_verdict(read_saved_output(options.verdict), str(options.verdict))
    program = find_program(options.linksurvey)
    passed_on = {"--criteria": options.criteria, "--expect": options.expect, "--node": options.node}
    output = run_check(program, options.files, ["--json", "--checksums"], passed_on)
    verdict = parse_verdict(output, f"the output of {program}")
    # With --node, always set `chosen_nodes`, which keeps the criteria's text and the files' names out of the
    # report. The program sets it only if --node left some node out. But even if --node names every node of
    # the files, the criteria may describe other nodes.
    return replace(verdict, chosen_nodes=True) if options.node else verdict


def _write_tickets(fleet: Fleet, options: argparse.Namespace) -> None:
    """Writes NODE.html and NODE.txt for each failed node, and makes their folder if it is missing."""
    options.tickets.mkdir(exist_ok=True)
    for ticket in tickets(fleet):
        # A node's name comes from a file, and may hold a slash. Quoting keeps the ticket in its folder.
        name = quote(printable(ticket.node.name), safe="")
        for suffix, render in (("html", ticket_page), ("txt", ticket_text)):
            path = options.tickets / f"{name}.{suffix}"
            check_output(path, options.force, _input_paths(options))
            write_output(path, render(fleet.verdict, ticket), options.force)
