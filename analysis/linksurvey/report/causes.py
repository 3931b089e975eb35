"""Findings gathered by cause, for the first screen."""

from __future__ import annotations

from dataclasses import dataclass, field

from linksurvey.report.fleet import Fleet, Node
from linksurvey.report.text import clipped, gpu_list, rate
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


def gist(finding: Finding) -> str:
    """What was seen, in one short line."""
    gpus = f"{gpu_list(finding.gpus)}: " if finding.gpus else ""
    hop = finding.hop
    if hop and hop.trained != hop.expected and finding.code in ("link-degraded", "link-limited"):
        return f"{gpus}link at {hop.trained}, not {hop.expected}"
    if finding.measured is not None and finding.expected is not None and finding.measured < finding.expected:
        reference = REFERENCES.get(finding.reference, "expected")
        return f"{gpus}{rate(finding.measured)} GB/s; {reference} {rate(finding.expected)}"
    return clipped(finding.seen, 160)
