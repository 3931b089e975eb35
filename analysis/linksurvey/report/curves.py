"""The size sweep and the soak."""

from __future__ import annotations

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from linksurvey.report import plotting, text
from linksurvey.report.fleet import Fleet, Group
from linksurvey.report.metrics import DIRECTIONS
from linksurvey.report.plotting import Chart

SWEEP_TICKS = [2**power for power in range(0, 31, 5)]
MAX_SOAK_POINTS = 240
SOAK_KEY = ["node", "run", "gpu"]
#: For each sensor: its axis label, and whether the higher or the lower value of the two directions counts.
SENSORS = {
    "temperature_celsius": ("temperature, \N{DEGREE SIGN}C", "max"),
    "power_watts": ("power, W", "max"),
    "loaded_clock_mhz": ("core clock, MHz", "min"),
}
#: Up to three GPUs with a finding get a line of their own, each in one of these styles.
FAULTY_GPU_DASHES = ("-", "--", ":")


def sweep_chart(fleet: Fleet) -> Chart | None:
    """Draws the rate against the size of a copy, with a panel for each group. None if no sweep ran."""
    by_group = fleet.rows_by_group("sweep")
    if not by_group:
        return None
    figure, panels = plotting.panels(len(by_group), columns=2, row_inches=2.8)
    for axes, (group, rows) in zip(panels, by_group):
        plotting.set_title(axes, group.title)
        fits = fleet.fits[fleet.fits["node"].isin(list(group.by_name))]
        _draw_sweep(axes, rows, fits)
    return plotting.finish(figure, "Copy rate by size of the copy", fleet.verdict.simulated)


def soak_charts(fleet: Fleet) -> tuple[Chart | None, Chart | None]:
    """Returns the soak's chart of the rates and its chart of the sensors. Each is None without data."""
    by_group = [(group, soak_moments(rows)) for group, rows in fleet.rows_by_group("soak")]
    with_sensors = [
        (group, moments) for group, moments in by_group if moments[list(SENSORS)].notna().any(axis=None)
    ]
    simulated = fleet.verdict.simulated
    return (
        _soak_chart(by_group, simulated) if by_group else None,
        _sensor_chart(with_sensors, simulated) if with_sensors else None,
    )


def soak_moments(rows: pd.DataFrame) -> pd.DataFrame:
    """Joins the two directions of a soak into one row for each GPU and moment, with their summed rate.

    A moment is one stored measurement of the soak, which the C++ code calls a point. Its row also has
    the sensors' values, and these columns:
    - `seconds` runs from the start of the GPU's soak to the end of the moment.
    - `chart_point` numbers the points of the chart. In a long soak, several moments share one.
    - `link_dropped` is true if the link's generation or width was under this GPU's highest in the soak.
    """
    by_moment = rows.groupby([*SOAK_KEY, "at_seconds"], observed=True)
    moments = by_moment.agg(
        gb_per_s=("gb_per_s", "sum"),
        window=("window_seconds", "max"),
        generation=("link_generation", "min"),
        width=("link_width", "min"),
        **{column: (column, extreme) for column, (_, extreme) in SENSORS.items()},
    ).reset_index()
    by_gpu = moments.groupby(SOAK_KEY, observed=True)
    soak_start = by_gpu["at_seconds"].transform("min")
    moments["seconds"] = moments["at_seconds"] + moments["window"] - soak_start
    moments_per_point = 1 + int(by_gpu.size().max()) // MAX_SOAK_POINTS
    moments["chart_point"] = by_gpu.cumcount() // moments_per_point
    is_slower = moments["generation"] < by_gpu["generation"].transform("max")
    is_narrower = moments["width"] < by_gpu["width"].transform("max")
    moments["link_dropped"] = (is_slower | is_narrower).fillna(False).astype(bool)
    return moments.astype(dict.fromkeys(SENSORS, float))


def _draw_sweep(axes: Axes, rows: pd.DataFrame, fits: pd.DataFrame) -> None:
    """Draws a line of median rates for each placement and direction. The legend gives its fitted curve."""
    for (placement, direction), series in rows.groupby(["placement", "direction"], observed=True):
        medians = series.groupby("size_bytes")["gb_per_s"].median()
        label = f"{DIRECTIONS.get(str(direction), direction)}, {placement}"
        fit = fits[(fits["placement"] == placement) & (fits["direction"] == direction)].dropna()
        if len(fit):
            label += f"\n{_fit_label(fit)}"
        # The two directions often have the same rate. Markers of different sizes keep both visible.
        marker, colour, size = ("o", plotting.BLUE, 7) if direction == "h2d" else ("s", plotting.ORANGE, 3)
        dashes, fill = ("-", colour) if placement == "near" else ("--", "white")
        axes.plot(medians, marker + dashes, color=colour, mfc=fill, markersize=size, lw=1.2, label=label)
    axes.set_xscale("log", base=2)
    axes.set_xticks(SWEEP_TICKS, [text.size(tick) for tick in SWEEP_TICKS])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set(xlabel="size of one copy", ylabel="GB/s", ylim=(0, None))
    axes.grid()
    axes.legend(loc="upper left", fontsize=8)


def _fit_label(fits: pd.DataFrame) -> str:
    """Sums up the GPUs' fitted curves for the legend, such as "2.8 µs, 55.4 GB/s, 151 KiB".

    These are the medians of the latency, of the peak rate, and of the size that reaches half of that peak.
    """
    microseconds = fits["latency_seconds"].median() * 1e6
    peak = text.rate(fits["peak_gb_per_s"].median())
    half_peak_size = text.size(fits["half_peak_bytes"].median())
    return f"{microseconds:.1f} µs, {peak} GB/s, {half_peak_size}"


def _soak_chart(by_group: list[tuple[Group, pd.DataFrame]], simulated: bool) -> Chart:
    """Draws the duplex rates over the soak, with a panel for each (group, its `soak_moments`) pair."""
    figure, panels = plotting.panels(len(by_group), columns=2, row_inches=2.8)
    for axes, (group, moments) in zip(panels, by_group):
        plotting.set_title(axes, group.title)
        _draw_over_soak(axes, group, moments, "gb_per_s")
        _draw_link_drops(axes, moments)
        axes.set(ylabel="GB/s, both ways", ylim=(0, 1.15 * moments["gb_per_s"].max()))
        axes.legend(loc="best", fontsize=8)
    return plotting.finish(figure, "Duplex rate of each GPU over the soak", simulated)


def _sensor_chart(by_group: list[tuple[Group, pd.DataFrame]], simulated: bool) -> Chart:
    """Draws the sensors over the soak, with a row of panels for each group and a column for each sensor."""
    figure, panels = plotting.panels(len(by_group) * len(SENSORS), columns=len(SENSORS), row_inches=2.0)
    for index, (group, moments) in enumerate(by_group):
        row_of_panels = panels[index * len(SENSORS) : (index + 1) * len(SENSORS)]
        plotting.set_title(row_of_panels[0], group.title)
        for axes, (column, (label, _)) in zip(row_of_panels, SENSORS.items()):
            _draw_over_soak(axes, group, moments, column)
            axes.set_ylabel(label)
    return plotting.finish(figure, "Sensors of the GPUs over the soak", simulated)


def _draw_over_soak(axes: Axes, group: Group, moments: pd.DataFrame, column: str) -> None:
    """Draws one column of `moments` over time: the median GPU, and a band with the middle 90% of the GPUs.

    Of the GPUs that have a finding, the three with the lowest mean rate in the soak get a line of their own.
    The band is not the full range, because among thousands of healthy GPUs one is always in a dip.
    """
    by_point = moments.groupby("chart_point")
    seconds, values = by_point["seconds"].median(), by_point[column]
    gpu_count = len(moments.drop_duplicates(["node", "gpu"]))
    if gpu_count > 1:
        low, high = values.quantile(0.05), values.quantile(0.95)
        axes.fill_between(seconds, low, high, color=plotting.SKY, lw=0, label="middle 90% of the GPUs")
    marker = "o" if len(seconds) <= 30 else ""  # More dots than that would hide the line.
    axes.plot(seconds, values.median(), color=plotting.BLUE, marker=marker, markersize=3, label="median GPU")

    for (name, gpu), dashes in zip(_slowest_gpus_with_findings(group, moments), FAULTY_GPU_DASHES):
        is_this_gpu = (moments["node"] == name) & (moments["gpu"] == gpu)
        own = moments[is_this_gpu].groupby("chart_point")[column].median()
        label = text.printable(f"GPU {gpu} of {text.clipped(name, 20)}")
        axes.plot(seconds[own.index], own, dashes, color=plotting.RED, linewidth=1.1, label=label)
    axes.set(xlabel="seconds into the soak", xlim=(0, None))
    axes.grid()


def _slowest_gpus_with_findings(group: Group, moments: pd.DataFrame) -> list[tuple[str, int]]:
    """Returns (node name, position) of each GPU that has a finding, with the lowest mean rate first."""
    slowest_first = moments.groupby(["node", "gpu"], observed=True)["gb_per_s"].mean().sort_values()
    return [(name, gpu) for name, gpu in slowest_first.index if gpu in group.by_name[name].severity_by_gpu]


def _draw_link_drops(axes: Axes, moments: pd.DataFrame) -> None:
    """Marks the points at which a link lost speed or width. If there are none, the legend says so."""
    dropped = moments[moments["link_dropped"]].groupby("chart_point")[["seconds", "gb_per_s"]].min()
    if len(dropped):
        label = "a link lost speed or width"
        axes.plot(dropped["seconds"], dropped["gb_per_s"], "v", color=plotting.RED, label=label)
        return
    was_read = moments["width"].notna().any()
    # An empty line puts its label into the legend.
    axes.plot([], [], " ", label="no GPU's own link changed" if was_read else "link state not read")
