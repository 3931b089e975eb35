"""Each GPU's rates against the medians of its group."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from linksurvey.report.figures import COPY, FAR, TOGETHER, Figure, GpuKey
from linksurvey.report.fleet import Fleet, Group, Node
from linksurvey.report.text import rate

#: The first letter of each starts its shades' class names.
VIEWS = {"alone": COPY, "together": TOGETHER, "far": FAR, "duplex": Figure("duplex")}
#: Shortfalls at which a cell gets the next shade. They only colour: the marks come from the verdict.
SHADE_STEPS = (0.025, 0.05, 0.10, 0.25)
#: Up to this many nodes, the cells are large enough to hold their figures.
MAX_NODES_WITH_FIGURES = 24
MAX_NAME_CHARACTERS = 28
#: From this many nodes, a position's own median is steady enough to hold its GPUs against.
LEAST_NODES_FOR_POSITIONS = 5


class Reading(NamedTuple):
    share: float  #: Of the median
    rate: float


class Cell(NamedTuple):
    classes: (
        str  #: Such as "s4 t4 fail": the shade of its worst view, of each other shaded view, and its mark
    )
    figures: dict[str, str]  #: By view, where they are shown


class HeatRow(NamedTuple):
    node: Node
    cells: list[Cell]
    alone: str


@dataclass(frozen=True)
class HeatBlock:
    group: Group
    rows: list[HeatRow]
    gpus: int
    name_characters: int


def heat_views(fleet: Fleet) -> list[str]:
    return [view for view, figure in VIEWS.items() if fleet.rates.directions(figure)]


def heat_blocks(fleet: Fleet) -> list[HeatBlock]:
    """None at all where no GPU has a rate to show."""
    views = heat_views(fleet)
    return [_block(fleet, group, views) for group in fleet.groups] if views else []


def _readings(fleet: Fleet, group: Group, view: str) -> dict[GpuKey, Reading]:
    """The weaker direction. The two of duplex share the link unfairly, so there only their sum tells."""
    tables = [fleet.rates_in(group, figure) for figure in fleet.rates.directions(VIEWS[view])]
    if view == "duplex":
        tables = [{key: tables[0][key] + rate for key, rate in tables[-1].items() if key in tables[0]}][
            : len(tables) - 1
        ]
    # A healthy machine's positions may differ under contention, as where only some GPUs share an uplink.
    by_position = view != "alone" and len(group.nodes) >= LEAST_NODES_FOR_POSITIONS
    readings: dict[GpuKey, Reading] = {}
    for rates in tables:
        alike: dict[int, list[float]] = {}
        for (_, gpu), value in rates.items():
            alike.setdefault(gpu if by_position else 0, []).append(value)
        levels = {position: median(values) for position, values in alike.items()}
        for key, value in rates.items():
            reading = Reading(value / levels[key[1] if by_position else 0], value)
            readings[key] = min(readings.get(key, reading), reading)
    return readings


def _cell(readings: dict[str, Reading | None], mark: str, with_figures: bool) -> Cell:
    known = {view: reading for view, reading in readings.items() if reading}
    shades = {view: bisect_right(SHADE_STEPS, 1 - reading.share) for view, reading in known.items()}
    worst = max(shades.values(), default=None)
    classes = ["gap" if worst is None else f"s{worst}" if worst else ""]
    classes += [f"{view[0]}{shades.get(view, 'x')}" for view in readings if shades.get(view) != 0]
    figures = {}
    if with_figures and known:
        figures = {view: rate(reading.rate) for view, reading in known.items()}
        figures["worst"] = f"{min(known.values()).share:.0%}"
    return Cell(" ".join(filter(None, [*classes, mark])), figures)


def _block(fleet: Fleet, group: Group, views: list[str]) -> HeatBlock:
    readings = {view: _readings(fleet, group, view) for view in views}
    with_figures = len(fleet.nodes) <= MAX_NODES_WITH_FIGURES
    gpus = max(len(node.gpus) for node in group.nodes)
    rows = []
    for node in group.nodes:
        own = [{view: readings[view].get((node.name, gpu)) for view in views} for gpu in range(gpus)]
        cells = [_cell(each, node.marks.get(gpu, ""), with_figures) for gpu, each in enumerate(own)]
        alone = [rate(reading.rate) for each in own if (reading := each.get("alone"))]
        rows.append(HeatRow(node, cells, " ".join(alone)))
    longest = max(len(node.name) for node in group.nodes)
    return HeatBlock(group, rows, gpus, min(longest, MAX_NAME_CHARACTERS))
