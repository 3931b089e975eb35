"""The evidence against one failed node, for its vendor."""

from __future__ import annotations

from dataclasses import dataclass

from linksurvey.report.commands import Recipe, distinct_positions, figure_of, recipe
from linksurvey.report.figures import Figure
from linksurvey.report.fleet import Fleet, Group, Node
from linksurvey.report.topology import link_name
from linksurvey.report.verdict import Finding, Hop


@dataclass(frozen=True)
class Comparison:
    figure: Figure
    directions: list[str]
    peer: str
    #: For each GPU and direction, its rate and that of the peer's GPU in the same position.
    rows: dict[int, list[tuple[float | None, float | None]]]


@dataclass(frozen=True)
class Fault:
    """A node's findings of one code and severity."""

    findings: list[Finding]
    gpus: list[int]
    hops: dict[Hop, list[int]]  #: With the GPUs below each
    comparison: Comparison | None
    recipe: Recipe | None


def vendor_cases(fleet: Fleet) -> list[tuple[Node, list[Fault]]]:
    group_of = {node: group for group in fleet.groups for node in group.nodes}
    failed = (node for node in fleet.nodes if node.status == "fail")
    return [(node, _faults(fleet, node, group_of.get(node))) for node in failed]


def _faults(fleet: Fleet, node: Node, group: Group | None) -> list[Fault]:
    alike: dict[tuple[str, str], list[Finding]] = {}
    for finding in node.faults:
        alike.setdefault((finding.code, finding.severity), []).append(finding)
    faults = []
    for findings in alike.values():
        first = findings[0]
        gpus = sorted(distinct_positions(*(finding.gpus for finding in findings)))
        if first.severity == "fail":
            comparison = _comparison(fleet, node, first, gpus, _good_peer(first, group))
            faults.append(Fault(findings, gpus, _hops(node, findings), comparison, recipe(node, first, gpus)))
        else:
            faults.append(Fault(findings, gpus, {}, None, None))
    return faults


def _good_peer(finding: Finding, group: Group | None) -> str:
    return finding.good_peer or (group.example.name if group and group.example.status == "pass" else "")


def _hops(node: Node, findings: list[Finding]) -> dict[Hop, list[int]]:
    """Those that the findings name. Where a link finding names none, the whole path of its GPUs."""
    hops: dict[Hop, list[int]] = {}
    for finding in findings:
        if finding.hop:
            hops.setdefault(finding.hop, []).extend(finding.gpus)
        elif finding.evidence.startswith("link"):
            for gpu in finding.gpus:
                for row in node.hops.get(gpu, []):
                    hop = Hop(row["lower_pci"], row["upper_pci"], link_name(row, "loaded"), "")
                    hops.setdefault(hop, []).append(gpu)
    return hops


def _comparison(fleet: Fleet, node: Node, finding: Finding, gpus: list[int], peer: str) -> Comparison | None:
    if finding.evidence in ("none", "inventory", "breakdown") and finding.measured is None:
        return None
    figure = figure_of(finding)
    directed = fleet.rates.directions(figure)
    tables = [fleet.rates.of(each) for each in directed]
    rows = {
        gpu: [(rates.get((node.name, gpu)), rates.get((peer, gpu))) for rates in tables]
        for gpu in gpus or node.gpus
        if any((node.name, gpu) in rates for rates in tables)
    }
    return Comparison(figure, [each.direction for each in directed], peer, rows) if rows else None
