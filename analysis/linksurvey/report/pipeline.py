"""Pipeline times against their bounds."""

from __future__ import annotations

import pandas as pd
from matplotlib.axes import Axes

from linksurvey.report import plotting, text
from linksurvey.report.fleet import Fleet
from linksurvey.report.metrics import SCOPES
from linksurvey.report.plotting import Chart

BOUNDS = (("textbook_bound_seconds", "textbook bound", ":"), ("true_bound_seconds", "true bound", "-"))


def pipeline_chart(fleet: Fleet) -> Chart | None:
    """Draws the time of each pipeline variant against its bounds. Returns None if no pipeline ran."""
    contents = _panel_contents(fleet)
    if not contents:
        return None
    figure, panels = plotting.panels(len(contents), columns=2, row_inches=1.4)
    for axes, (title, medians) in zip(panels, contents):
        plotting.set_title(axes, title)
        _draw_panel(axes, medians)
    handles, names = panels[0].get_legend_handles_labels()
    figure.legend(handles, names, loc="upper right", ncols=len(BOUNDS))
    figure.suptitle(" ")  # An empty title keeps a row free for the legend.
    return plotting.finish(figure, "Pipeline times against their bounds", fleet.verdict.simulated)


def _panel_contents(fleet: Fleet) -> list[tuple[str, pd.DataFrame]]:
    """Returns the title of each panel, and its table of medians from `_medians_per_gib`.

    A group gets one panel for the scope "alone" and one for "together", if it has rows for them. The panels
    show near memory, or far memory if the group has no pipeline with near memory.
    """
    contents = []
    for group, rows in fleet.rows_by_group("pipeline"):
        rows = rows[rows["pipeline_seconds"] > 0]
        placement = "near" if (rows["placement"] == "near").any() else "far"
        for scope in ("solo", "node"):
            chosen = rows[(rows["scope"] == scope) & (rows["placement"] == placement)]
            if len(chosen):
                title = f"{text.clipped(group.title, 30)}: {SCOPES[scope]}, {placement}"
                contents.append((title, _medians_per_gib(chosen)))
    return contents


def _medians_per_gib(rows: pd.DataFrame) -> pd.DataFrame:
    """Returns a row for each variant, with its median efficiency and its median times in ms for one GiB.

    The times are scaled because a slower GPU is given less data. So 5 ms for 0.5 GiB becomes 10 ms.
    """
    times = ["pipeline_seconds", *(column for column, _, _ in BOUNDS)]
    gib = rows["size_bytes"].astype(float) / 2**30
    scaled = (1e3 * rows[times]).div(gib, axis="index")
    return scaled.assign(efficiency=rows["efficiency"]).groupby(rows["variant"], observed=True).median()


def _draw_panel(axes: Axes, medians: pd.DataFrame) -> None:
    """Draws a bar for each variant's time, labelled with its efficiency, and a line for each bound."""
    times = medians["pipeline_seconds"]
    axes.barh(list(medians.index), times, height=0.62, color=plotting.SKY)
    true_bound = medians["true_bound_seconds"].median()
    for row, (time, efficiency) in enumerate(zip(times, medians["efficiency"])):
        # The label goes to the right of both the bar and the line of the true bound.
        place = (max(time, true_bound), row)
        axes.annotate(
            f"{time:.1f} ms, {efficiency:.0%}", place, (4, 0), textcoords="offset points", va="center"
        )
    for column, name, dashes in BOUNDS:
        axes.axvline(
            medians[column].median(), color=plotting.INK, linestyle=dashes, linewidth=1.1, label=name
        )
    axes.set_xlim(0, 1.3 * times.max())
    axes.invert_yaxis()
    axes.tick_params(axis="y", length=0, labelcolor=plotting.INK)
    axes.xaxis.set_major_formatter("{x:g} ms")
