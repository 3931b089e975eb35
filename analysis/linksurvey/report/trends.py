"""Charts of each group's rates from job to job, and of the GPUs that get slower."""

from __future__ import annotations

import math

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from linksurvey.report import plotting, text
from linksurvey.report.fleet import MAX_CHARTED_GROUPS, Fleet
from linksurvey.report.metrics import DIRECTIONS
from linksurvey.report.overview import Drift, Trend, TrendJob
from linksurvey.report.plotting import Chart

DRIFT_MARKERS = ("o", "s", "^", "v", "D", "P")
MAX_DRAWN_DRIFTS = len(DRIFT_MARKERS)
MAX_DATES = 4
#: The axis goes at least this far under the first job, so that noise does not look like a trend.
LEAST_SPAN = 0.05


def drifts(fleet: Fleet) -> list[Drift]:
    """The GPUs that get slower, with the largest loss first."""
    found = [drift for trend in fleet.verdict.trends for drift in trend.drifts]
    return sorted(found, key=lambda drift: -drift.loss)


def trend_title(fleet: Fleet, trend: Trend) -> str:
    """The title of the trend's group. If the trends have different profiles, the profile is added."""
    title = fleet.title_of(trend.partition, trend.hardware_class)
    profiles = {each.profile for each in fleet.verdict.trends}
    return f"{title}, {trend.profile}" if len(profiles) > 1 else title


def jobs_with_steps(fleet: Fleet) -> list[tuple[str, TrendJob]]:
    """The jobs in which a whole group's rate changed, each with the group's title."""
    return [
        (trend_title(fleet, trend), job) for trend in fleet.verdict.trends for job in trend.jobs if job.steps
    ]


def trend_chart(fleet: Fleet) -> Chart | None:
    """Draws the rates from job to job. Returns None if the verdict has no trend.

    Each trend has a panel. If any GPUs get slower, a last panel shows those that lost the most.
    """
    trends = [trend for trend in fleet.verdict.trends if trend.jobs][:MAX_CHARTED_GROUPS]
    if not trends:
        return None
    drifting = drifts(fleet)[:MAX_DRAWN_DRIFTS]
    panel_count = len(trends) + (1 if drifting else 0)
    figure, panels = plotting.panels(panel_count, columns=2, row_inches=2.2)
    for axes, trend in zip(panels, trends):
        plotting.set_title(axes, trend_title(fleet, trend))
        _draw_trend(axes, trend)
    if drifting:
        _draw_drifts(panels[-1], drifting)
    # Every panel shows percentages of the first job, and covers at least 95% to 102.5%.
    for axes in panels:
        low, high = axes.get_ylim()
        axes.set_ylim(min(low, 1 - LEAST_SPAN), max(high, 1 + LEAST_SPAN / 2))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.grid(axis="y")
    return plotting.finish(figure, "Copy rates over time", fleet.verdict.simulated)


def _draw_trend(axes: Axes, trend: Trend) -> None:
    """Draws the group's rates alone and together in each job, as shares of the first known rate.

    A red line marks each sudden change. At most MAX_DATES of the jobs are labelled with their date.
    """
    for name, colour in (("alone", plotting.BLUE), ("together", plotting.ORANGE)):
        for direction, dashes in zip(DIRECTIONS, ("o-", "s--")):
            shares = _shares_of_first([job.rates[name][direction] for job in trend.jobs])
            if shares:
                label = f"{DIRECTIONS[direction]} {name}"
                axes.plot(shares, dashes, color=colour, markersize=3, linewidth=1.1, label=label)
    for index, job in enumerate(trend.jobs):
        if job.steps:
            # The change came between this job and the one before it.
            axes.axvline(index - 0.5, color=plotting.RED, linewidth=1)
    ticks = range(0, len(trend.jobs), math.ceil(len(trend.jobs) / MAX_DATES))
    axes.set_xticks(ticks, [text.printable(trend.jobs[tick].date) for tick in ticks])
    labelled_lines, _ = axes.get_legend_handles_labels()
    if labelled_lines:  # Matplotlib warns about a legend with no entries.
        axes.legend(loc="best", fontsize=8, ncols=2)


def _shares_of_first(rates: list[float | None]) -> list[float]:
    """Divides each rate by the first known one. If none is known, the list is empty.

    A missing rate becomes NaN, which leaves a gap in a line.
    """
    known = [rate for rate in rates if rate]
    if not known:
        return []
    return [rate / known[0] if rate else math.nan for rate in rates]


def _draw_drifts(axes: Axes, drifting: list[Drift]) -> None:
    """Draws a line for each GPU that gets slower, with its rate in each job as a share of the first."""
    plotting.set_title(axes, "GPUs that get slower than their group")
    lines, names = [], []
    for drift, marker in zip(drifting, DRIFT_MARKERS):
        job_numbers = range(1, len(drift.course) + 1)
        lines += axes.plot(job_numbers, drift.course, f"{marker}-", markersize=3, linewidth=1.1)
        names.append(text.printable(f"GPU {drift.gpu} of {text.clipped(drift.node, 20)}"))
    axes.legend(lines, names, loc="best", fontsize=8)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_xlabel("job number")
