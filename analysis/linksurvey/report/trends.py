"""Each group's course over its jobs, and the GPUs that drift."""

from __future__ import annotations

import math

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from linksurvey.report import plotting, text
from linksurvey.report.figures import DIRECTIONS
from linksurvey.report.fleet import MAX_CHARTED_GROUPS, Fleet
from linksurvey.report.overview import Drift, Trend
from linksurvey.report.plotting import Chart

MAX_DRAWN_DRIFTS = 6
MAX_DATES = 4
#: The axis spans at least this much around the first job, so that noise does not look like a course.
LEAST_SPAN = 0.05


def drifts(fleet: Fleet) -> list[Drift]:
    """The largest loss first."""
    return sorted(
        (drift for trend in fleet.verdict.trends for drift in trend.drifts), key=lambda drift: -drift.loss
    )


def trend_title(fleet: Fleet, trend: Trend) -> str:
    title = fleet.title_of(trend.partition, trend.hardware_class)
    return f"{title}, {trend.profile}" if len({each.profile for each in fleet.verdict.trends}) > 1 else title


def trend_chart(fleet: Fleet) -> Chart | None:
    trends = [trend for trend in fleet.verdict.trends if trend.jobs][:MAX_CHARTED_GROUPS]
    drifting = drifts(fleet)[:MAX_DRAWN_DRIFTS]
    if not trends:
        return None
    figure, panels = plotting.panels(len(trends) + bool(drifting), 2, 2.2)
    for axes, trend in zip(panels, trends):
        plotting.set_title(axes, trend_title(fleet, trend))
        _draw_course(axes, trend)
    if drifting:
        _draw_drifts(panels[-1], drifting)
    for axes in panels:
        low, high = axes.get_ylim()
        axes.set_ylim(min(low, 1 - LEAST_SPAN), max(high, 1 + LEAST_SPAN / 2))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.grid(axis="y")
    return plotting.finish(figure, "Copy rates over time", fleet.verdict.simulated)


def _draw_course(axes: Axes, trend: Trend) -> None:
    for name, colour in (("alone", plotting.BLUE), ("together", plotting.ORANGE)):
        for direction, dashes in zip(DIRECTIONS, ("o-", "s--")):
            rates = [job.rates[name][direction] for job in trend.jobs]
            if first := next(filter(None, rates), None):
                shares = [rate / first if rate else math.nan for rate in rates]
                axes.plot(
                    shares, dashes, color=colour, markersize=3, linewidth=1.1, label=f"{name} {direction}"
                )
    for index, job in enumerate(trend.jobs):
        if job.steps:
            axes.axvline(index - 0.5, color=plotting.RED, linewidth=1)
    ticks = range(0, len(trend.jobs), math.ceil(len(trend.jobs) / MAX_DATES))
    axes.set_xticks(ticks, [text.printable(trend.jobs[tick].date) for tick in ticks])
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="best", fontsize=8, ncols=2)


def _draw_drifts(axes: Axes, drifting: list[Drift]) -> None:
    plotting.set_title(axes, "GPUs that drift, less their group's change")
    lines = [
        axes.plot(range(1, len(drift.course) + 1), drift.course, f"{marker}-", markersize=3, linewidth=1.1)[0]
        for drift, marker in zip(drifting, "os^vDP")
    ]
    names = [text.printable(f"GPU {drift.gpu} of {text.clipped(drift.node, 20)}") for drift in drifting]
    axes.legend(lines, names, loc="best", fontsize=8)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_xlabel("its jobs")
