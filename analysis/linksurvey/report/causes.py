"""Findings gathered by cause, for the first screen."""

from __future__ import annotations

from dataclasses import dataclass, field

from linksurvey.report.fleet import Fleet, Node
from linksurvey.report.text import clipped, gpu_list, rate, sentence
from linksurvey.report.verdict import SEVERITIES, Finding

TITLES = {
    "gpu-missing": "GPU missing",
    "timeout": "GPU stopped answering",
    "gpu-error": "GPU error",
    "data-corrupt": "Wrong data arrived",
    "disturbed": "Test was disturbed",
    "not-tested": "Not tested",
    "link-degraded": "PCIe link degraded",
    "link-limited": "Slot limits the link",
    "locality-wrong": "Near and far swapped",
    "unstable": "Unstable results",
    "uplink-slow": "Shared uplink slow",
    "slow-link": "Link too slow",
    "duplex-collapse": "Slow both ways at once",
    "no-overlap": "Copies do not overlap",
    "device-copy-slow": "GPU memory slow",
    "socket-slow": "One socket slow",
    "far-slow": "Far memory slow",
    "below-criteria": "Under the criteria",
    "outlier": "Slower than its peers",
    "link-errors": "Errors on the link",
    "config-differs": "Configuration differs",
    "shared-uplink": "GPUs share an uplink",
}
REFERENCES = {"physics": "the floor is", "peers": "peers reach", "criteria": "the criteria ask"}
#: Codes that a measured and an expected rate sum up.
SHORTFALLS = (
    "uplink-slow",
    "slow-link",
    "device-copy-slow",
    "socket-slow",
    "far-slow",
    "below-criteria",
    "outlier",
)


@dataclass
class Cause:
    code: str
    severity: str
    waiver: str
    example: Finding  #: Of the first node
    nodes: list[Node] = field(default_factory=list)


def title_of(code: str) -> str:
    return TITLES.get(code, code)


def causes(fleet: Fleet) -> list[Cause]:
    """Worst first, then the most widespread."""
    found: dict[tuple[str, str, str], Cause] = {}
    for node in fleet.nodes:
        for finding in node.verdict.findings:
            key = (finding.code, finding.severity, finding.waiver)
            cause = found.setdefault(key, Cause(*key, finding))
            if node not in cause.nodes[-1:]:
                cause.nodes.append(node)
    return sorted(found.values(), key=lambda cause: (SEVERITIES.index(cause.severity), -len(cause.nodes)))


def observation(finding: Finding) -> str:
    """What was seen, and on which GPUs. A whole message names them itself."""
    if finding.seen == finding.message or not finding.gpus:
        return sentence(finding.seen)
    return f"{gpu_list(finding.gpus)}: {finding.seen}."


def gist(cause: Cause) -> str:
    """What was seen on the first node, in one short line."""
    finding = cause.example
    alike = (other for other in cause.nodes[0].faults if other.code == cause.code)
    more = len({gpu for other in alike for gpu in other.gpus} - set(finding.gpus))
    gpus = f"{gpu_list(finding.gpus)}{f' and {more} more' if more else ''}: " if finding.gpus else ""
    if finding.hop and finding.code in ("link-degraded", "link-limited"):
        return f"{gpus}link at {finding.hop.trained}, not {finding.hop.expected}"
    if finding.code in SHORTFALLS and finding.measured is not None and finding.expected is not None:
        reference = REFERENCES.get(finding.reference, "expected")
        return f"{gpus}{rate(finding.measured)} GB/s; {reference} {rate(finding.expected)}"
    return clipped(finding.message if finding.seen == finding.message else gpus + finding.seen, 160)
