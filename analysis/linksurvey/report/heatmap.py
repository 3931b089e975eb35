"""Each GPU's copy rate against the median of its group."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass

from linksurvey.report.figures import COPY, GpuKey
from linksurvey.report.fleet import Fleet, Group, Node

#: Shortfalls at which a cell gets the next shade. They only colour: the marks come from the verdict.
SHADE_STEPS = (0.025, 0.05, 0.10, 0.25)
#: Up to this many nodes, the cells are large enough to hold their figures.
MAX_NODES_WITH_FIGURES = 24
MAX_NAME_CHARACTERS = 28


@dataclass(frozen=True)
class Cell:
    rate: float | None
    shade: int
    mark: str


@dataclass(frozen=True)
class HeatBlock:
    group: Group
    medians: dict[str, float]  #: By direction
    rows: list[tuple[Node, list[Cell]]]
    gpus: int
    name_characters: int


def heat_blocks(fleet: Fleet) -> list[HeatBlock]:
    """None at all where no GPU has a copy rate."""
    return [_block(fleet, group) for group in fleet.groups] if fleet.rates.directions(COPY) else []


def _block(fleet: Fleet, group: Group) -> HeatBlock:
    medians = {}
    weaker: dict[GpuKey, tuple[float, float]] = {}
    for figure in fleet.rates.directions(COPY):
        level = fleet.median_in(group, figure)
        if level is None:
            continue
        medians[figure.direction] = level
        for key, rate in fleet.rates_in(group, figure).items():
            weaker[key] = min(weaker.get(key, (float("inf"), rate)), (rate / level, rate))

    def cell(node: Node, gpu: int) -> Cell:
        share, rate = weaker.get((node.name, gpu), (1, None))
        return Cell(rate, bisect_right(SHADE_STEPS, 1 - share), node.marks.get(gpu, ""))

    gpus = max(len(node.gpus) for node in group.nodes)
    rows = [(node, [cell(node, gpu) for gpu in range(gpus)]) for node in group.nodes]
    longest = max(len(node.name) for node in group.nodes)
    return HeatBlock(group, medians, rows, gpus, min(longest, MAX_NAME_CHARACTERS))
