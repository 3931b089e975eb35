"""The output of `linksurvey check --json` as DataFrames."""

from __future__ import annotations

import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from linksurvey.errors import InputError
from linksurvey.program import find_program, read_saved_output, run_check

Row = dict[str, Any]

NODE_COLUMNS = "node partition status class job"
FINDING_COLUMNS = (
    "node code title severity gpus seen suspected next_step measured expected reference limited_by waiver"
)
CHECK_COLUMNS = (
    "node status part gpus quantity metric value value_text unit limit limit_text limit_is limit_from "
    "reference normal warning_limit margin_percent attempts job run note"
)
CHECK_NUMBERS = ("value", "limit", "reference", "normal", "warning_limit", "margin_percent")


@dataclass(frozen=True, repr=False, eq=False)
class VerdictFrames:
    """Every frame has the column `node`."""

    simulated: bool
    nodes: pd.DataFrame
    findings: pd.DataFrame
    checks: pd.DataFrame
    runs: pd.DataFrame  #: The runs that decided

    def __repr__(self) -> str:
        kind = "simulated verdict" if self.simulated else "verdict"
        return f"<{kind} on {len(self.nodes)} nodes, {len(self.checks)} checks>"


def check(
    path: str | os.PathLike[str],
    *more: str | os.PathLike[str],
    criteria: str | os.PathLike[str] | None = None,
    expect: str | None = None,
    node: str | None = None,
    program: str | None = None,
) -> VerdictFrames:
    """Judges survey files with the linksurvey program, and returns every check of every node.

    `criteria`, `expect` and `node` are the options of `linksurvey check`. Raises InputError if the program
    is not found or gives no verdict.
    """
    program = find_program(program)
    files = [Path(each) for each in (path, *more)]
    options = {"--criteria": criteria, "--expect": expect, "--node": node}
    # The program runs twice, because --explain needs the nodes' names. The first call lists the nodes of
    # every status. The names go through a file, since a command line has a limited length.
    with tempfile.NamedTemporaryFile() as names:
        names.write(run_check(program, files, ["--names", "pass,warn,incomplete,fail"], options))
        names.flush()
        output = run_check(program, files, ["--json", "--explain", f"@{names.name}"], options)
    return _parse(output, f"the output of {program}")


def read_verdict(path: str | os.PathLike[str]) -> VerdictFrames:
    """Reads saved output of `linksurvey check --json`.

    In a verdict on several nodes, a node that `--explain` did not name has only its failed checks.
    """
    return _parse(read_saved_output(Path(path)), str(path))


def _parse(output: bytes, source: str) -> VerdictFrames:
    """Turns the JSON into frames. Raises InputError, which names `source`, if it is not a verdict."""
    try:
        document = json.loads(output)
        nodes = document["nodes"]
        findings = [{**row, "node": node["name"]} for node in nodes for row in node["findings"]]
        checks = [_check_row(node["name"], row) for node in nodes for row in _checks_of(node)]
        runs = [{"node": node["name"], "run": run} for node in nodes for run in _deciding_runs_of(node)]
        return VerdictFrames(
            simulated=bool(document["simulated"]),
            nodes=_frame([{**node, "node": node["name"]} for node in nodes], NODE_COLUMNS),
            findings=_frame(findings, FINDING_COLUMNS).astype({"measured": float, "expected": float}),
            checks=_frame(checks, CHECK_COLUMNS).astype(dict.fromkeys(CHECK_NUMBERS, float)),
            runs=_frame(runs, "node run"),
        )
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"{source} is not the output of 'linksurvey check --json': {error!r}") from None


def _checks_of(node: Row) -> list[Row]:
    """Returns all of the node's checks if the JSON has them, and otherwise only its failed checks.

    The JSON has them all if --explain named the node, or if it is the only node.
    """
    return list(node.get("checks") or node.get("failed_checks", []))


def _deciding_runs_of(node: Row) -> list[str]:
    """The runs of the node's latest job, and any earlier run that gave a check its value."""
    return list(dict.fromkeys([*node["runs"], *node.get("deciding_runs", [])]))


def _check_row(node: str, fields: Row) -> Row:
    """Turns a check of the JSON into a row in which numbers and texts have separate columns.

    A value that is a text moves from `value` to `value_text`. The state of a link fills both of them: `value`
    has its rate, and `value_text` its name, such as "gen5x8". `limit` and `limit_text` work in the same way.
    """
    row = {**fields, "node": node, "value_text": fields.get("link"), "limit_text": fields.get("limit_link")}
    for column in ("value", "limit"):
        if isinstance(row[column], str):
            row[f"{column}_text"] = row.pop(column)
    return row


def _frame(rows: list[Row], columns: str) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=columns.split())
