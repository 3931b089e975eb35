"""Charts of how the GPUs' rates are spread. Each horizontal lane holds one group in one direction."""

from __future__ import annotations

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from linksurvey.report import plotting, text
from linksurvey.report.fleet import Fleet, GpuKey, Group
from linksurvey.report.metrics import COPY, DIRECTIONS, Metric
from linksurvey.report.plotting import Chart

#: Marks that are closer than this share of the axis are drawn as one. That bounds the size of a chart.
RESOLUTION = 1 / 250
MAX_GPUS_AS_DOTS = 40
#: A GPU with a finding is marked if it is this far from the median, whatever the finding is about.
FAR_FROM_MEDIAN = 0.04
# Heights are in lanes: the middles of two neighbouring lanes are 1 apart.
HALF_LANE = 0.38
LEAST_HALF_BAR = 0.05  #: It keeps a single GPU visible among thousands
LABEL_OFFSETS = (-0.27, 0.3)  #: Above the lane's middle, and below it
POINTS_PER_INCH = 72
#: A label's width is estimated from these, in typographic points.
CHARACTER_POINTS, LABEL_PADDING_POINTS = 4.8, 6


@dataclass(frozen=True)
class Lane:
    """One horizontal strip of a chart, which shows a value for each GPU of one group in one direction."""

    title: str
    group: Group
    metric: Metric
    values: dict[GpuKey, float]
    median: float
    limit: float | None = None

    @property
    def highest(self) -> float:
        """The highest of the values and the limit. The axis has to reach at least this far."""
        return max(max(self.values.values()), self.limit or 0)


class Mark(NamedTuple):
    """A symbol in a lane, for one GPU that has a finding."""

    place: float  #: Along the axis, from 0 to 1
    node: str
    severity: str


def rate_chart(fleet: Fleet) -> Chart | None:
    """Draws how the copy rates alone and near are spread, with a panel for each group. None without rates.

    Each group has its own axis. On a common one, a fast group would squeeze the others into a corner.
    """
    lanes_of = {group: _rate_lanes(group) for group in fleet.charted}
    groups = [group for group, lanes in lanes_of.items() if lanes]
    if not groups:
        return None
    figure, panels = plotting.panels(len(groups), columns=1, row_inches=1.6)
    for axes, group in zip(panels, groups):
        lanes = lanes_of[group]
        highest = max(lane.highest for lane in lanes)
        axes.set_xlim(0, 1.1 * max(highest, group.link_rate or 0))
        _draw_lanes(axes, lanes, text.rate)
        if group.link_rate:
            _draw_link_rate(axes, group.link_rate)
        plotting.set_title(axes, group.title)
        axes.xaxis.set_major_formatter("{x:g} GB/s")
    return plotting.finish(figure, "Distribution of copy rates in each partition", fleet.verdict.simulated)


def ratio_chart(fleet: Fleet, metric: Metric, label: str) -> Chart | None:
    """Draws each GPU's rate in `metric` as a share of its rate alone with near memory.

    Each direction has a panel, with a lane for each group. `label` names the axis. Returns None if no GPU
    has both rates.
    """
    lanes_of = {direction: _ratio_lanes(fleet, metric.towards(direction)) for direction in DIRECTIONS}
    lanes_of = {direction: lanes for direction, lanes in lanes_of.items() if lanes}
    if not lanes_of:
        return None
    highest = max(lane.highest for lanes in lanes_of.values() for lane in lanes)
    most_lanes = max(len(lanes) for lanes in lanes_of.values())
    figure, panels = plotting.panels(len(lanes_of), columns=2, row_inches=0.7 + 0.55 * most_lanes)
    for axes, (direction, lanes) in zip(panels, lanes_of.items()):
        axes.set_xlim(0, 1.1 * max(1.0, highest))
        _draw_lanes(axes, lanes, "{:.0%}".format)
        axes.axvline(1, color=plotting.GREY, linewidth=0.8, zorder=1)
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.set_xlabel(label)
        plotting.set_title(axes, DIRECTIONS[direction].capitalize())
    return plotting.finish(figure, f"Distribution of {label} in each partition", fleet.verdict.simulated)


def _rate_lanes(group: Group) -> list[Lane]:
    """Returns a lane of the group's copy rates, alone and near, for each direction that was measured."""
    lanes = []
    for metric in COPY.each_way():
        rates, median = group.rates(metric), group.median(metric)
        if rates and median and group.summary:
            limit = group.summary.copy_limit[metric.direction]
            lanes.append(Lane(DIRECTIONS[metric.direction], group, metric, rates, median, limit))
    return lanes


def _ratio_lanes(fleet: Fleet, metric: Metric) -> list[Lane]:
    """Returns a lane for each group, with each GPU's rate in `metric` divided by its rate alone and near."""
    lanes = []
    copy = COPY.towards(metric.direction)
    for group in fleet.charted:
        alone = group.rates(copy)
        ratios = {key: rate / alone[key] for key, rate in group.rates(metric).items() if key in alone}
        if ratios:
            median = statistics.median(ratios.values())
            lanes.append(Lane(text.clipped(group.title, 24), group, metric, ratios, median))
    return lanes


def _draw_link_rate(axes: Axes, gb_per_s: float) -> None:
    """Draws a vertical line at the rate that the link can carry, and labels it at the top."""
    axes.axvline(gb_per_s, color=plotting.INK, linewidth=1, zorder=1)
    axes.annotate(f"link {text.rate(gb_per_s)}", (gb_per_s, -0.4), (4, 0), textcoords="offset points")


def _draw_lanes(axes: Axes, lanes: list[Lane], format_median: Callable[[float], str]) -> None:
    """Draws the lanes from the top down, each with its values, median and limit, and its GPUs with findings.

    `format_median` turns a median into text. The caller must have set the range of the x axis.
    """
    labels = [f"{text.printable(lane.title)}\nmedian {format_median(lane.median)}" for lane in lanes]
    axes.set_ylim(len(lanes) - 0.5, -0.6)  # The axis points down, so lane 0 is at the top.
    axes.set_yticks(range(len(lanes)), labels)
    axes.tick_params(axis="y", length=0, labelcolor=plotting.INK)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    for y, lane in enumerate(lanes):
        _draw_spread(axes, y, list(lane.values.values()))
        across_lane = [y - HALF_LANE, y + HALF_LANE]
        axes.plot([lane.median] * 2, across_lane, color=plotting.BLUE, linewidth=1.3)
        if lane.limit:
            axes.plot([lane.limit] * 2, across_lane, "--", color=plotting.RED, linewidth=1.2)
            label, place = f"limit {text.rate(lane.limit)}", (lane.limit, y + HALF_LANE)
            axes.annotate(label, place, (-4, 0), textcoords="offset points", color=plotting.RED, ha="right")
        _draw_marks(axes, y, lane)


def _draw_spread(axes: Axes, y: int, values: list[float]) -> None:
    """Draws the values of the lane at height `y`: a few as dots, and many as a histogram.

    The histogram is mirrored around the lane's middle.
    """
    if len(values) <= MAX_GPUS_AS_DOTS:
        axes.plot(values, [y] * len(values), "o", color=plotting.BLUE, alpha=0.6, markersize=7, mew=0)
        return
    counts, edges = np.histogram(values, bins=round(1 / RESOLUTION), range=axes.get_xlim())
    is_used = counts > 0
    # A bar's height grows with its count. The fullest bin fills the lane.
    half_heights = LEAST_HALF_BAR + (HALF_LANE - LEAST_HALF_BAR) * counts[is_used] / counts.max()
    axes.bar(
        edges[:-1][is_used],
        height=2 * half_heights,
        width=edges[1] - edges[0],
        bottom=y - half_heights,
        align="edge",
        color=plotting.SKY,
        lw=0,
    )


def _marks(lane: Lane, axis_length: float) -> list[Mark]:
    """Returns a Mark for each GPU that gets a symbol in this lane, from left to right.

    Only a GPU with a finding gets one. The finding must be about the lane's metric, in either direction, or
    else the GPU's value must be at least 4% from the median. `axis_length` is the value at the axis's end.
    """
    marks = []
    for (name, gpu), value in lane.values.items():
        node = lane.group.by_name[name]
        if gpu not in node.severity_by_gpu:
            continue
        metrics = [finding.metric for finding in node.bad_findings if finding.metric and gpu in finding.gpus]
        is_about_this_rate = any(metric.towards(lane.metric.direction) == lane.metric for metric in metrics)
        stands_out = abs(value / lane.median - 1) >= FAR_FROM_MEDIAN
        if is_about_this_rate or stands_out:
            marks.append(Mark(value / axis_length, name, node.severity_by_gpu[gpu]))
    return sorted(marks)


def _draw_marks(axes: Axes, y: int, lane: Lane) -> None:
    """Draws a symbol for each of the lane's marks, and labels the symbols with the names of their nodes."""
    _, axis_length = axes.get_xlim()
    marks = _marks(lane, axis_length)
    for severity, (shape, colour) in plotting.MARKERS.items():
        # Each place is rounded to a grid, and the set merges the marks that fall on the same grid point.
        grid_points = {round(mark.place / RESOLUTION) for mark in marks if mark.severity == severity}
        xs = [point * RESOLUTION * axis_length for point in sorted(grid_points)]
        if xs:
            axes.plot(xs, [y] * len(xs), shape, color=colour, markersize=7.5, mec="white", mew=0.5, zorder=3)
    _name_marks(axes, y, marks)


def _clusters(marks: list[Mark]) -> list[list[Mark]]:
    """Splits the sorted marks wherever there is a visible gap between two of them."""
    clusters: list[list[Mark]] = []
    for mark in marks:
        if not clusters or mark.place - clusters[-1][-1].place > 3 * RESOLUTION:
            clusters.append([])
        clusters[-1].append(mark)
    return clusters


def _name_marks(axes: Axes, y: int, marks: list[Mark]) -> None:
    """Labels each cluster of marks with a node's name.

    The label goes above the lane's middle. If it would overlap an earlier label there, it goes below the
    middle. If there is no room there either, it is left out.
    """
    axis_points = POINTS_PER_INCH * plotting.WIDTH_INCHES * axes.get_position().width
    # For the y of each row of labels, where its last label ended. Like a mark's place, the ends, widths and
    # centres below are shares of the axis, from 0 to 1.
    row_ends = {y + offset: 0.0 for offset in LABEL_OFFSETS}
    for cluster in _clusters(marks):
        label = _cluster_label(cluster)
        half_width = (CHARACTER_POINTS * len(label) + LABEL_PADDING_POINTS) / axis_points / 2
        middle = (cluster[0].place + cluster[-1].place) / 2
        centre = min(max(middle, half_width), 1 - half_width)  # The label must stay inside the axis.
        rows_with_room = [row for row, end in row_ends.items() if end <= centre - half_width]
        if not rows_with_room:
            continue
        row = rows_with_room[0]
        axes.text(centre, row, label, transform=axes.get_yaxis_transform(), ha="center", va="center", size=8)
        row_ends[row] = centre + half_width


def _cluster_label(cluster: list[Mark]) -> str:
    """Such as "gpu07", or "gpu07 +2" if the cluster has marks of two more nodes."""
    first, *others = text.distinct(mark.node for mark in cluster)
    name = text.printable(text.clipped(first, 20))
    return f"{name} +{len(others)}" if others else name
