"""The evidence against one failed node, for its vendor."""

from __future__ import annotations

from dataclasses import dataclass

from linksurvey.report.commands import Recipe, distinct_positions, figure_of, recipe
from linksurvey.report.figures import Figure
from linksurvey.report.fleet import Fleet, Group, Node
from linksurvey.report.picture import Picture, fault_picture
from linksurvey.report.topology import Gains, link_name, pair_gains
from linksurvey.report.verdict import Finding, Hop

#: A picture adds 3 kB. A report on chosen nodes has those of the others.
MAX_DRAWN_NODES = 100
#: The matrix is worth its room where a pair gains less than this, as the program counts sharing.
SHARING_GAIN = 1.3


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


@dataclass(frozen=True)
class VendorCase:
    node: Node
    faults: list[Fault]
    picture: Picture | None
    gains: Gains  #: Where GPUs slow each other that do not on its group's other nodes


def vendor_cases(fleet: Fleet) -> list[VendorCase]:
    group_of = {node: group for group in fleet.groups for node in group.nodes}
    failed = [node for node in fleet.nodes if node.status == "fail"]
    drawn = [node for node in failed if node in group_of][:MAX_DRAWN_NODES]
    pictures = {node: fault_picture(fleet, node, group_of[node]) for node in drawn}
    gains = pair_gains(fleet, [*drawn, *{group_of[node].example for node in drawn}])
    miswired = {
        node: gains[node] for node in drawn if _sharing(gains[node]) - _sharing(gains[group_of[node].example])
    }
    return [
        VendorCase(node, _faults(fleet, node, group_of.get(node)), pictures.get(node), miswired.get(node, {}))
        for node in failed
    ]


def _sharing(gains: Gains) -> set[tuple[int, int]]:
    return {pair for pair, gain in gains.items() if gain < SHARING_GAIN}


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
