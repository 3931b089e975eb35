"""Groups side by side: how their GPUs' rates, and ratios of them, are spread."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from statistics import median
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from linksurvey.report import plotting, text
from linksurvey.report.figures import COPY, DIRECTIONS, Figure, GpuKey
from linksurvey.report.fleet import Fleet, Group, Node
from linksurvey.report.plotting import Chart

#: Marks closer than this share of the axis are drawn as one, which bounds the size of a chart.
RESOLUTION = 1 / 250
MAX_GPUS_AS_DOTS = 40
STANDS_APART = 0.04  #: From the median, as a share of it

Values = Mapping[GpuKey, float]


class Mark(NamedTuple):
    place: float  #: Along the axis, from 0 to 1
    node: str
    severity: str


def rate_chart(fleet: Fleet) -> Chart | None:
    each = {
        group: {direction: fleet.rates_in(group, COPY.towards(direction)) for direction in DIRECTIONS}
        for group in fleet.charted
    }
    lanes = {group: rates for group, rates in each.items() if any(rates.values())}
    if not lanes:
        return None
    highest = max(_highest(group, rates) for group, rates in lanes.items())
    figure, panels = plotting.panels(len(lanes), 1, 1.5)
    for axes, (group, rates) in zip(panels, lanes.items()):
        axes.set_xlim(0, 1.1 * highest)
        _draw_lanes(
            axes,
            [(DIRECTIONS[direction], group, values) for direction, values in rates.items()],
            text.rate,
            COPY,
        )
        _draw_limit(axes, "floor", group.floor, "--", "right")
        _draw_limit(axes, "link", group.link_rate, "-", "left")
        plotting.set_title(axes, group.title, pad=14)
        axes.xaxis.set_major_formatter("{x:g} GB/s")
    return plotting.finish(figure, "Distribution of copy rates in each partition", fleet.verdict.simulated)


def ratio_chart(fleet: Fleet, other: Figure, label: str) -> Chart | None:
    """Each GPU's copy rate in `other` as a share of its rate alone from near memory."""
    lanes = {
        direction: [
            (text.clipped(group.title, 24), group, ratios)
            for group in fleet.charted
            if (ratios := _ratios(fleet, group, other.towards(direction)))
        ]
        for direction in DIRECTIONS
    }
    lanes = {direction: rows for direction, rows in lanes.items() if rows}
    if not lanes:
        return None
    highest = max(max(ratios.values()) for rows in lanes.values() for _, _, ratios in rows)
    figure, panels = plotting.panels(len(lanes), 2, 0.7 + 0.55 * max(map(len, lanes.values())))
    for axes, (direction, rows) in zip(panels, lanes.items()):
        axes.set_xlim(0, 1.1 * max(1.0, highest))
        _draw_lanes(axes, rows, "{:.0%}".format, other)
        axes.axvline(1, color=plotting.GREY, linewidth=0.8, zorder=1)
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.set_xlabel(label)
        plotting.set_title(axes, DIRECTIONS[direction][0].upper() + DIRECTIONS[direction][1:])
    return plotting.finish(figure, f"Distribution of {label} in each partition", fleet.verdict.simulated)


def _ratios(fleet: Fleet, group: Group, figure: Figure) -> Values:
    alone = fleet.rates.of(COPY.towards(figure.direction))
    return {key: rate / alone[key] for key, rate in fleet.rates_in(group, figure).items() if key in alone}


def _highest(group: Group, lanes: Mapping[str, Values]) -> float:
    return max(
        group.floor or 0, group.link_rate or 0, *(max(rates.values(), default=0) for rates in lanes.values())
    )


def _draw_limit(axes: Axes, name: str, gb_per_s: float | None, dashes: str, side: str) -> None:
    if gb_per_s:
        axes.axvline(gb_per_s, color=plotting.INK, linewidth=1, linestyle=dashes, zorder=1)
        label = f"{name} {text.rate(gb_per_s)}"
        axes.text(gb_per_s, 1.03, label, transform=axes.get_xaxis_transform(), ha=side, va="bottom")


def _draw_lanes(
    axes: Axes, lanes: list[tuple[str, Group, Values]], number: Callable[[float], str], figure: Figure
) -> None:
    lanes = [(name, group, values) for name, group, values in lanes if values]
    labels = [
        f"{text.printable(name)}\nmedian {number(median(values.values()))}" for name, _, values in lanes
    ]
    axes.set_ylim(len(lanes) - 0.5, -0.6)
    axes.set_yticks(range(len(lanes)), labels)
    axes.tick_params(axis="y", length=0, labelcolor=plotting.INK)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    for lane, (_, group, values) in enumerate(lanes):
        _draw_spread(axes, lane, list(values.values()))
        _draw_findings(axes, lane, group, values, figure)


def _draw_spread(axes: Axes, lane: int, values: list[float]) -> None:
    low, high = axes.get_xlim()
    if len(values) <= MAX_GPUS_AS_DOTS:
        axes.plot(values, [lane] * len(values), "o", color=plotting.BLUE, alpha=0.6, markersize=7, mew=0)
    else:
        counts, edges = np.histogram(values, bins=round(1 / RESOLUTION), range=(low, high))
        # The least height keeps a single GPU visible among thousands.
        half = (0.05 + 0.33 * counts / counts.max())[counts > 0]
        step = edges[1] - edges[0]
        axes.bar(edges[:-1][counts > 0], 2 * half, step, lane - half, align="edge", color=plotting.SKY, lw=0)
    middle = median(values)
    axes.plot([middle] * 2, [lane - 0.38, lane + 0.38], color=plotting.BLUE, linewidth=1.3)


def _is_about(node: Node, gpu: int, figure: Figure) -> bool:
    return any(f.figure and f.figure.towards("") == figure and gpu in f.gpus for f in node.faults)


def _draw_findings(axes: Axes, lane: int, group: Group, values: Values, figure: Figure) -> None:
    """Marks the GPUs that a finding names, where it is about this figure or they stand apart in it."""
    low, high = axes.get_xlim()
    middle = median(values.values())
    marks = sorted(
        Mark((value - low) / (high - low), name, severity)
        for (name, gpu), value in values.items()
        if (severity := group.by_name[name].marks.get(gpu))
        and (abs(value / middle - 1) >= STANDS_APART or _is_about(group.by_name[name], gpu, figure))
    )
    for severity, (shape, colour) in plotting.MARKERS.items():
        places = sorted(
            {round(mark.place / RESOLUTION) * RESOLUTION for mark in marks if mark.severity == severity}
        )
        xs = [low + place * (high - low) for place in places]
        axes.plot(xs, [lane] * len(xs), shape, color=colour, markersize=7.5, mec="white", mew=0.5, zorder=3)
    _name_marks(axes, lane, marks)


def _name_marks(axes: Axes, lane: int, marks: list[Mark]) -> None:
    """One label for each cluster: above the lane, or below it, or none where neither has room."""
    clusters: list[list[Mark]] = []
    for mark in marks:
        if not clusters or mark.place - clusters[-1][-1].place > 3 * RESOLUTION:
            clusters.append([])
        clusters[-1].append(mark)
    panel_points = 72 * plotting.WIDTH_INCHES * axes.get_position().width
    free_from = {-0.27: 0.0, 0.3: 0.0}
    for cluster in clusters:
        first, *others = text.distinct(mark.node for mark in cluster)
        label = text.printable(text.clipped(first, 20)) + (f" +{len(others)}" if others else "")
        half_width = (2.4 * len(label) + 3) / panel_points
        centre = min(max((cluster[0].place + cluster[-1].place) / 2, half_width), 1 - half_width)
        offset = next((offset for offset, start in free_from.items() if centre - half_width >= start), None)
        if offset is not None:
            transform = axes.get_yaxis_transform()
            axes.text(centre, lane + offset, label, transform=transform, ha="center", va="center", fontsize=8)
            free_from[offset] = centre + half_width
