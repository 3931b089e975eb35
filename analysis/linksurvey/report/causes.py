"""Findings gathered by cause, for the first screen."""

from __future__ import annotations

from dataclasses import dataclass, field

from linksurvey.report.fleet import Fleet, Node
from linksurvey.report.text import gpu_list, rate, sentence
from linksurvey.report.verdict import SEVERITIES, Finding

REFERENCES = {"physics": "the floor is", "peers": "peers reach", "criteria": "the criteria ask"}


@dataclass
class Cause:
    code: str
    severity: str
    waiver: str
    example: Finding  #: Of the first node
    nodes: list[Node] = field(default_factory=list)


def causes(fleet: Fleet) -> list[Cause]:
    """Worst first: by severity, then a GPU that is lost or gives wrong data, then the most widespread."""
    found: dict[tuple[str, str, str], Cause] = {}
    for node in fleet.nodes:
        for finding in node.verdict.findings:
            key = (finding.code, finding.severity, finding.waiver)
            cause = found.setdefault(key, Cause(*key, finding))
            if node not in cause.nodes[-1:]:
                cause.nodes.append(node)

    def order(cause: Cause) -> tuple[int, bool, int]:
        only_slow = cause.example.evidence not in ("inventory", "breakdown")
        return SEVERITIES.index(cause.severity), only_slow, -len(cause.nodes)

    return sorted(found.values(), key=order)


def observation(finding: Finding) -> str:
    """What was seen, and on which GPUs. A whole message names them itself."""
    if finding.seen == finding.message or not finding.gpus:
        return sentence(finding.seen)
    return f"{gpu_list(finding.gpus)}: {finding.seen}."


def gist(cause: Cause) -> str:
    """What was seen on the first node."""
    finding = cause.example
    alike = (other for other in cause.nodes[0].faults if other.code == cause.code)
    more = len({gpu for other in alike for gpu in other.gpus} - set(finding.gpus))
    gpus = f"{gpu_list(finding.gpus)}{f' and {more} more' if more else ''}: " if finding.gpus else ""
    if finding.hop and finding.hop.expected and finding.evidence == "link-state":
        return f"{gpus}link at {finding.hop.trained}, not {finding.hop.expected}"
    if (
        finding.evidence in ("rate", "link-rate")
        and finding.measured is not None
        and finding.expected is not None
    ):
        reference = REFERENCES.get(finding.reference, "expected")
        return f"{gpus}{rate(finding.measured)} GB/s; {reference} {rate(finding.expected)}"
    return finding.message if finding.seen == finding.message else gpus + finding.seen
