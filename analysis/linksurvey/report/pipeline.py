"""Pipeline times against their bounds."""

from __future__ import annotations

import pandas as pd
from matplotlib.axes import Axes

from linksurvey.report import plotting, text
from linksurvey.report.figures import SCOPES
from linksurvey.report.fleet import Fleet
from linksurvey.report.plotting import Chart

BOUNDS = (("textbook_bound_seconds", "textbook bound", ":"), ("true_bound_seconds", "true bound", "-"))


def pipeline_chart(fleet: Fleet) -> Chart | None:
    cases = []
    for group, rows in fleet.rows_by_group("pipeline"):
        rows = rows[rows["pipeline_seconds"] > 0]
        placement = "near" if (rows["placement"] == "near").any() else "far"
        for scope in ("solo", "node"):
            chosen = rows[(rows["scope"] == scope) & (rows["placement"] == placement)]
            if len(chosen):
                # A slow GPU is given smaller passes, whose times do not compare.
                size = int(chosen["size_bytes"].mode().iloc[0])
                title = f"{text.clipped(group.title, 22)}: {SCOPES[scope]}, {placement}, {text.size(size)}"
                cases.append((title, chosen[chosen["size_bytes"] == size]))
    if not cases:
        return None
    figure, panels = plotting.panels(len(cases), 2, 1.4)
    for axes, (title, rows) in zip(panels, cases):
        plotting.set_title(axes, title)
        _draw_case(axes, rows)
    return plotting.finish(figure, "Pipeline times against their bounds", fleet.verdict.simulated)


def _draw_case(axes: Axes, rows: pd.DataFrame) -> None:
    medians = rows.groupby("variant", observed=True)[["pipeline_seconds", "efficiency"]].median()
    times = medians["pipeline_seconds"] * 1e3
    axes.barh(list(medians.index), times, height=0.62, color=plotting.SKY)
    true_bound = rows["true_bound_seconds"].median() * 1e3
    for row, (time, share) in enumerate(zip(times, medians["efficiency"])):
        beside = (max(time, true_bound), row)  # Clear of the bound's line, which a run may beat
        axes.annotate(f"{time:.1f} ms, {share:.0%}", beside, (4, 0), textcoords="offset points", va="center")
    for column, name, dashes in BOUNDS:
        bound = rows[column].median() * 1e3
        axes.axvline(
            bound, color=plotting.INK, linestyle=dashes, linewidth=1.1, label=f"{name} {bound:.1f} ms"
        )
    axes.legend(loc="lower right", fontsize=8, borderaxespad=0.1)
    axes.set_xlim(0, 1.3 * times.max())
    axes.invert_yaxis()
    axes.tick_params(axis="y", length=0, labelcolor=plotting.INK)
    axes.xaxis.set_major_formatter("{x:g} ms")
