"""The size sweep and the soak."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from linksurvey.report import plotting, text
from linksurvey.report.figures import DIRECTIONS
from linksurvey.report.fleet import Fleet
from linksurvey.report.plotting import Chart

SWEEP_TICKS = [2**power for power in range(0, 31, 5)]
MAX_SOAK_POINTS = 240
SOAK_KEY = ["node", "run", "gpu"]
#: Each with its axis, and the end of its range at which trouble lies.
SENSORS = {
    "temperature_celsius": ("temperature, \N{DEGREE SIGN}C", "max"),
    "power_watts": ("power, W", "max"),
    "loaded_clock_mhz": ("core clock, MHz", "min"),
}


def sweep_chart(fleet: Fleet) -> Chart | None:
    def draw(axes: Axes, rows: pd.DataFrame) -> None:
        _draw_sweep(axes, rows, fleet.fits[fleet.fits["node"].isin(rows["node"].unique())])

    return _panel_for_each_group(fleet, "sweep", draw, "Copy rate by size of the copy")


def soak_chart(fleet: Fleet) -> Chart | None:
    return _panel_for_each_group(fleet, "soak", _draw_soak, "Duplex rate of each GPU over the soak")


def sensor_chart(fleet: Fleet) -> Chart | None:
    cases = [case for case in fleet.rows_by_group("soak") if case[1][list(SENSORS)].notna().any(axis=None)]
    if not cases:
        return None
    figure, panels = plotting.panels(len(cases) * len(SENSORS), len(SENSORS), 2.0)
    for row, (group, rows) in enumerate(cases):
        by_step = soak_steps(rows).astype(dict.fromkeys(SENSORS, float)).groupby("step")
        seconds, in_row = by_step["seconds"].median(), panels[row * len(SENSORS) :]
        plotting.set_title(in_row[0], group.title)
        for axes, (column, (label, extreme)) in zip(in_row, SENSORS.items()):
            axes.plot(seconds, by_step[column].median(), ".-", color=plotting.BLUE, markersize=3)
            axes.plot(seconds, by_step[column].agg(extreme), "--", color=plotting.ORANGE, linewidth=1.2)
            axes.set(xlabel="seconds into the soak", ylabel=label, xlim=(0, None))
            axes.grid()
    return plotting.finish(figure, "Sensors of the GPUs over the soak", fleet.verdict.simulated)


def soak_steps(rows: pd.DataFrame) -> pd.DataFrame:
    """For each GPU and step: its end from the start of the soak, both directions' sum, link and sensors."""
    by_step = rows.groupby([*SOAK_KEY, "at_seconds"], observed=True)
    steps = by_step.agg(
        gb_per_s=("gb_per_s", "sum"),
        window=("window_seconds", "max"),
        generation=("link_generation", "min"),
        width=("link_width", "min"),
        **{column: (column, extreme) for column, (_, extreme) in SENSORS.items()},
    ).reset_index()
    by_gpu = steps.groupby(SOAK_KEY, observed=True)
    steps["seconds"] = steps["at_seconds"] + steps["window"] - by_gpu["at_seconds"].transform("min")
    steps["step"] = by_gpu.cumcount() // (1 + int(by_gpu.size().max()) // MAX_SOAK_POINTS)
    lower = [steps[part] < by_gpu[part].transform("max") for part in ("generation", "width")]
    steps["link_dropped"] = (lower[0] | lower[1]).fillna(False).astype(bool)
    return steps


def _panel_for_each_group(
    fleet: Fleet, test: str, draw: Callable[[Axes, pd.DataFrame], None], description: str
) -> Chart | None:
    cases = fleet.rows_by_group(test)
    if not cases:
        return None
    figure, panels = plotting.panels(len(cases), 2, 2.8)
    for axes, (group, rows) in zip(panels, cases):
        plotting.set_title(axes, group.title)
        draw(axes, rows)
    return plotting.finish(figure, description, fleet.verdict.simulated)


def _draw_sweep(axes: Axes, rows: pd.DataFrame, fits: pd.DataFrame) -> None:
    for (placement, direction), series in rows.groupby(["placement", "direction"], observed=True):
        medians = series.groupby("size_bytes")["gb_per_s"].median()
        label = f"{DIRECTIONS.get(str(direction), direction)}, {placement}"
        fit = fits[(fits["placement"] == placement) & (fits["direction"] == direction)].dropna()
        if len(fit):
            latency, peak = fit["latency_seconds"].median() * 1e6, fit["peak_gb_per_s"].median()
            label += (
                f"\n{latency:.1f} µs, {text.rate(peak)} GB/s, {text.size(fit['half_peak_bytes'].median())}"
            )
        marker, colour, size = ("o", plotting.BLUE, 7) if direction == "h2d" else ("s", plotting.ORANGE, 3)
        dashes, fill = ("-", colour) if placement == "near" else ("--", "white")
        axes.plot(medians, marker + dashes, color=colour, mfc=fill, markersize=size, lw=1.2, label=label)
    axes.set_xscale("log", base=2)
    axes.set_xticks(SWEEP_TICKS, [text.size(tick) for tick in SWEEP_TICKS])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set(xlabel="size of one copy", ylabel="GB/s", ylim=(0, None))
    axes.grid()
    axes.legend(loc="upper left", fontsize=8)


def _draw_soak(axes: Axes, rows: pd.DataFrame) -> None:
    steps = soak_steps(rows)
    by_step = steps.groupby("step")
    seconds, rates = by_step["seconds"].median(), by_step["gb_per_s"]
    marker = "o" if len(seconds) <= 30 else ""
    axes.plot(seconds, rates.median(), color=plotting.BLUE, marker=marker, markersize=4, label="median GPU")
    lowest = steps.iloc[int(np.argmin(steps["gb_per_s"]))]
    where = text.printable(f"{text.clipped(lowest['node'], 20)} GPU {lowest['gpu']}")
    label = f"slowest GPU: down to {text.rate(lowest['gb_per_s'])} GB/s on {where}"
    axes.plot(seconds, rates.min(), "--", color=plotting.ORANGE, linewidth=1.2, label=label)

    dropped = steps[steps["link_dropped"]].groupby("step")["gb_per_s"].min()
    if len(dropped):
        axes.plot(
            seconds[dropped.index], dropped, "v", color=plotting.RED, label="a link under its best state"
        )
    else:
        state = "no link changed speed or width" if steps["width"].notna().any() else "link state not read"
        axes.plot([], [], " ", label=state)
    axes.set(xlabel="seconds into the soak", ylabel="GB/s, both ways")
    axes.set(xlim=(0, None), ylim=(0, 1.15 * steps["gb_per_s"].max()))
    axes.grid()
    axes.legend(loc="best", fontsize=8)
