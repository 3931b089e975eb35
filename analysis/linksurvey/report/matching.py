"""Makes sure that a verdict is about these files, and no others."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from linksurvey.errors import InputError
from linksurvey.report.text import clipped, host_list
from linksurvey.report.verdict import InputFile, NodeVerdict, Verdict
from linksurvey.survey import Survey


def checksums(paths: Sequence[Path]) -> list[InputFile]:
    """Returns each file's path with its SHA-256. A path that is given twice appears once."""
    files = []
    for path in dict.fromkeys(paths):
        digest = hashlib.sha256()
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
        files.append(InputFile(str(path), digest.hexdigest()))
    return files


def refuse_mismatch(survey: Survey, inputs: Sequence[InputFile], verdict: Verdict) -> None:
    """Raises InputError, which names the first difference, if the verdict was made from other files."""
    difference = next(_differences(survey, inputs, verdict), None)
    if difference:
        raise InputError(f"{verdict.source} does not belong to these files: {difference}")


def _differences(survey: Survey, inputs: Sequence[InputFile], verdict: Verdict) -> Iterator[str]:
    """Yields each sign that the verdict was not made from these files.

    Each is a clause for a message, in which "it" is the verdict and "they" are the files.
    """
    if len(survey.nodes) and verdict.simulated != survey.simulated:
        yield "one is simulated and the other is real"
    if verdict.inputs:  # A verdict that was saved without --checksums lists none.
        for file in _files_not_in(inputs, verdict.inputs):
            yield f"the checksum of {file.path} is not among its inputs"
        for file in _files_not_in(verdict.inputs, inputs):
            yield f"it was also made from {file.path}"

    # Then compare the nodes and their runs, which also works without checksums.
    jobs: dict[str, dict[str, str]] = {}  # For each node, the job of each of its runs
    for name, run, job in survey.nodes[["node", "run", "job"]].itertuples(index=False):
        jobs.setdefault(name, {})[run] = job
    in_files = set(jobs) | set(survey.expected["node"])
    unjudged = in_files - {node.name for node in verdict.nodes}
    if unjudged and not verdict.chosen_nodes:  # With --node, a verdict leaves out nodes on purpose.
        yield f"it says nothing of {clipped(host_list(unjudged), 100)}"
    for node in verdict.nodes:
        yield from _node_differences(node, jobs.get(node.name, {}))


def _files_not_in(files: Sequence[InputFile], others: Sequence[InputFile]) -> list[InputFile]:
    """Returns the files whose checksum none of `others` has. Their paths do not matter."""
    known = {other.sha256 for other in others}
    return [file for file in files if file.sha256 not in known]


def _node_differences(node: NodeVerdict, job_of_run: dict[str, str]) -> Iterator[str]:
    """Yields each difference between a node's verdict and its runs in the files.

    `job_of_run` has every run of this node that the files hold, with the job that it belongs to. In the
    yielded clauses, "it" is the verdict and "they" are the files.
    """
    # An incomplete node may have no results, because `check --expect` adds such nodes.
    if not job_of_run and node.status != "incomplete":
        yield f"it judges {node.name}, of which they have no results"
    for run in node.runs:
        if run not in job_of_run:
            yield f"they lack run {run} of {node.name}"
    # The verdict must know every run in the files. It lists the runs of the latest job, but only the id of
    # an earlier job. So any run of an earlier job counts as known.
    earlier_jobs = {earlier.job for earlier in node.earlier} - {node.job}
    for run, job in job_of_run.items():
        if run not in node.runs and job not in earlier_jobs:
            yield f"it does not know of run {run} of {node.name}"
