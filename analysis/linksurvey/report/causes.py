"""Gathers the findings by cause, for the first screen."""

from __future__ import annotations

from dataclasses import dataclass

from linksurvey.report.fleet import Fleet, Node
from linksurvey.report.text import gpu_list
from linksurvey.report.verdict import SEVERITIES, Finding


@dataclass
class Cause:
    """The nodes that have a finding with the same code, severity and waiver."""

    code: str
    severity: str
    waiver: str
    example: Finding  #: The finding on the first of the nodes
    nodes: list[Node]


def causes(fleet: Fleet) -> list[Cause]:
    """Gathers the findings of all nodes by cause, with the worst severity first.

    Within a severity, causes of lost or broken GPUs come first, and then those with more nodes.
    """
    found: dict[tuple[str, str, str], Cause] = {}
    for node in fleet.nodes:
        for finding in node.verdict.findings:
            key = (finding.code, finding.severity, finding.waiver)
            if key not in found:
                found[key] = Cause(*key, example=finding, nodes=[node])
            elif found[key].nodes[-1] is not node:  # A node may have several findings of one cause.
                found[key].nodes.append(node)

    def order(cause: Cause) -> tuple[int, bool, int]:
        # "inventory" is a missing GPU. "breakdown" is a hang, an error, wrong data or a health event.
        is_lost_or_broken = cause.example.evidence in ("inventory", "breakdown")
        return SEVERITIES.index(cause.severity), not is_lost_or_broken, -len(cause.nodes)

    return sorted(found.values(), key=order)


def observation(finding: Finding) -> str:
    """What was seen, and on which GPUs."""
    return f"{gpu_list(finding.gpus) or 'Node'}: {finding.seen}."


def gist(cause: Cause) -> str:
    """Sums up the cause's example finding in one line, as "GPU 2: " and the first sentence of what was seen.

    If that node has findings with the same code on three other GPUs, the line starts "GPU 2 and 3 more: ".
    For a finding that names no GPU, the line is only the sentence.
    """
    finding = cause.example
    first_sentence = finding.seen.partition(". ")[0]
    if not finding.gpus:
        return first_sentence
    alike = [other for other in cause.nodes[0].bad_findings if other.code == cause.code]
    further_gpus = {gpu for other in alike for gpu in other.gpus} - set(finding.gpus)
    more = f" and {len(further_gpus)} more" if further_gpus else ""
    return f"{gpu_list(finding.gpus)}{more}: {first_sentence}"
