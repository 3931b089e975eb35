"""The table of latencies, sensors and error counts. It gives the median and the highest of each."""

from __future__ import annotations

from dataclasses import dataclass
from statistics import median

from linksurvey.report.fleet import Fleet, GpuKey, Group
from linksurvey.report.metrics import Metric

#: The title of each column of the survey's `gpus` that is shown.
GPU_COLUMNS = {
    "temperature_celsius": "Temperature, \N{DEGREE SIGN}C",
    "power_watts": "Power, W",
    "xid_count": "Xid events",
    "ecc_uncorrected": "Uncorrected ECC errors",
    "ecc_corrected": "Corrected ECC errors",
    "remapped_rows": "Remapped rows",
    "recoveries": "Link recoveries",
    "naks": "NAKs",
    "c2c_errors": "C2C errors",
}

Values = dict[GpuKey, float]


@dataclass(frozen=True)
class HealthRow:
    title: str
    median: float
    highest: float
    where: GpuKey | None  #: None if the highest value does not stand out


def health_tables(fleet: Fleet) -> list[tuple[Group, list[HealthRow]]]:
    """For each charted group, the median and highest of each health value, and the GPU that stands out.

    A value that could not be read on any GPU of a group has no row there.
    """
    busy_cores = _busy_cores(fleet)
    tables = []
    for group in fleet.charted:
        rows = [
            _row(title, values) for title, values in _values_by_title(group, busy_cores).items() if values
        ]
        if rows:
            tables.append((group, rows))
    return tables


def _busy_cores(fleet: Fleet) -> Values:
    """For each GPU, the most cores that other programs used during any measurement that gave it a rate."""
    measured = fleet.measurements.loc[fleet.measurements["gb_per_s"] > 0, ["node", "gpu", "foreign_cores"]]
    most = measured.groupby(["node", "gpu"], observed=True)["foreign_cores"].max().dropna()
    return dict(zip(most.index.tolist(), most.tolist()))


def _values_by_title(group: Group, busy_cores: Values) -> dict[str, Values]:
    """For the title of each row of the table, the value of each GPU that has one."""
    gpus = {(node.name, position): gpu for node in group.nodes for position, gpu in node.gpus.items()}
    values = {
        f"Latency, {placement}, ns": group.rates(Metric("latency", placement=placement))
        for placement in ("near", "far")
    }
    for column, title in GPU_COLUMNS.items():
        values[title] = {key: gpu[column] for key, gpu in gpus.items() if gpu[column] is not None}
    values["Cores busy with other work"] = {key: busy_cores[key] for key in gpus if key in busy_cores}
    return values


def _row(title: str, values: Values) -> HealthRow:
    """Returns a row with the median and the highest of the GPUs' values.

    It names the GPU with the highest value only if that value is still over the median after rounding.
    """
    worst = max(values, key=lambda key: values[key])
    usual = median(values.values())
    stands_out = round(values[worst]) > round(usual)  # The table shows whole numbers.
    return HealthRow(title, usual, values[worst], worst if stands_out else None)
