"""The heat map, which shows how far each GPU falls short of its group."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass
from typing import NamedTuple

from linksurvey.report.fleet import Fleet, GpuKey, Group, Node
from linksurvey.report.metrics import COPY, DUPLEX, FAR, TOGETHER, Metric
from linksurvey.report.overview import GroupSummary
from linksurvey.report.text import rate

#: The metrics of each view. The views must have different first letters, which the CSS classes use.
VIEWS = {"alone": COPY.each_way(), "together": TOGETHER.each_way(), "far": FAR.each_way(), "duplex": [DUPLEX]}
#: A cell gets the next shade at each of these shortfalls. Shades are only colours, and decide nothing.
SHADE_STEPS = (0.025, 0.05, 0.10, 0.25)
#: Up to this many nodes, the cells are large enough to hold numbers.
MAX_NODES_WITH_NUMBERS = 24
MAX_NAME_CHARACTERS = 28
#: From this many nodes on, each GPU position has a median that is steady enough to compare with.
LEAST_NODES_FOR_POSITIONS = 5


class Value(NamedTuple):
    """One GPU's rate in one view. Values compare by their share, so the smaller one is the slower."""

    share: float  #: The rate divided by what it is compared with
    rate: float


class Cell(NamedTuple):
    #: Its CSS classes, such as "t4 fx s4 fail". That cell has shade 4 in the view "together", no rate in the
    #: view "far", shade 4 in the view of the worst, and a failed GPU.
    classes: str
    numbers: dict[str, str]  #: The text for each view, if the cells are large


class HeatRow(NamedTuple):
    node: Node
    cells: list[Cell]
    alone: str  #: Each cell's rate alone or a dash, for the tooltip. It is empty if no cell has a rate


@dataclass(frozen=True)
class HeatBlock:
    group: Group
    rows: list[HeatRow]
    gpus: int
    name_characters: int


def heat_views(fleet: Fleet) -> list[str]:
    """The views in which any GPU has a rate."""
    return [
        view
        for view, metrics in VIEWS.items()
        if any(group.median(metric) for group in fleet.groups for metric in metrics)
    ]


def heat_blocks(fleet: Fleet) -> list[HeatBlock]:
    """Returns the map of each group. The list is empty if no view has a rate."""
    views = heat_views(fleet)
    with_numbers = len(fleet.nodes) <= MAX_NODES_WITH_NUMBERS
    return [_block(group, views, with_numbers) for group in fleet.groups] if views else []


def _reference(summary: GroupSummary, metric: Metric, gpu: int) -> float | None:
    """The rate that the GPU at this position is compared with, or None if the group has no median.

    In the view "alone", it is the rate that the verdict calls normal for the group. In the other views, it is
    the median of the GPUs at the same position. The median of all the group's GPUs is the fallback, for a
    group with no normal rate or with too few nodes to compare positions.
    """
    medians = summary.medians.get(metric)
    if medians is None:
        return None
    if metric in VIEWS["alone"]:
        # The verdict knows what is normal here, even if the group has only one GPU or only slow ones.
        return summary.copy_normal[metric.direction] or medians.overall
    # Positions may differ on a healthy machine, for example if only some GPUs share an uplink.
    if summary.nodes >= LEAST_NODES_FOR_POSITIONS and gpu < len(medians.by_position):
        return medians.by_position[gpu]
    return medians.overall


def _weakest_values(group: Group, view: str, gpu_count: int) -> dict[GpuKey, Value]:
    """Returns each GPU's rate in one view, with its share of the rate that `_reference` gives.

    If the view has two directions, the one with the lower share counts. A GPU that lacks the rate or a
    reference is left out.
    """
    if group.summary is None:
        return {}
    values: dict[GpuKey, Value] = {}
    for metric in VIEWS[view]:
        references = {gpu: _reference(group.summary, metric, gpu) for gpu in range(gpu_count)}
        for (name, gpu), gb_per_s in group.rates(metric).items():
            reference = references.get(gpu)
            if not reference:
                continue
            value = Value(gb_per_s / reference, gb_per_s)
            other_direction = values.get((name, gpu))
            if other_direction is None or value < other_direction:
                values[name, gpu] = value
    return values


def _cell(values: dict[str, Value | None], severity: str, with_numbers: bool) -> Cell:
    """Makes one GPU's cell, which holds all views at once. The page's CSS shows the chosen one.

    `values` has the GPU's value in each view. `severity` is that of its worst finding, or empty. A view's CSS
    class is its first letter, followed by its shade or by "x" for no rate. So "t4 fx" means shade 4 together,
    and no far rate. The class "s4" gives the darkest shade of all views, which the view "worst" shows.
    """
    known = {view: value for view, value in values.items() if value}
    # The shade is the number of SHADE_STEPS that the shortfall reaches. A GPU that is 7% slow gets shade 2.
    shades = {view: bisect_right(SHADE_STEPS, 1 - value.share) for view, value in known.items()}
    darkest = max(shades.values(), default=0)

    # Shade 0 is the default and gets no class, which keeps the page of a healthy fleet small.
    classes = [f"{view[0]}{shade}" for view, shade in shades.items() if shade]
    classes += [f"{view[0]}x" for view in values if view not in known]
    if not known:
        classes.append("gap")  # The GPU has no rate in any view.
    if darkest:
        classes.append(f"s{darkest}")
    if severity:
        classes.append(severity)

    numbers = {}
    if with_numbers:
        numbers = {view: rate(value.rate) for view, value in known.items()}
        if darkest:
            largest_shortfall = 1 - min(value.share for value in known.values())
            numbers["worst"] = f"\N{MINUS SIGN}{largest_shortfall:.0%}"
    return Cell(" ".join(classes), numbers)


def _block(group: Group, views: list[str], with_numbers: bool) -> HeatBlock:
    """The map of one group, with a row for each node and a cell for each GPU."""
    gpu_count = max(len(node.gpus) for node in group.nodes)
    values = {view: _weakest_values(group, view, gpu_count) for view in views}
    rows = []
    for node in group.nodes:
        cells, rates_alone = [], []
        for gpu in range(gpu_count):
            by_view = {view: values[view].get((node.name, gpu)) for view in views}
            cells.append(_cell(by_view, node.severity_by_gpu.get(gpu, ""), with_numbers))
            alone = by_view.get("alone")
            rates_alone.append(alone.rate if alone else None)
        tooltip = " ".join(map(rate, rates_alone)) if any(rates_alone) else ""
        rows.append(HeatRow(node, cells, tooltip))
    longest_name = max(len(node.name) for node in group.nodes)
    return HeatBlock(group, rows, gpu_count, min(longest_name, MAX_NAME_CHARACTERS))
