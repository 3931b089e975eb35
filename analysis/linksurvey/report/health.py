"""Latency, the GPUs' sensors and counters, and others' load on the host: the usual and the worst of each."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from linksurvey.report.figures import Figure, GpuKey
from linksurvey.report.fleet import Fleet, Group
from linksurvey.tidy import CHASE_READ_BYTES

#: By the column of `gpus`.
READINGS = {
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


@dataclass(frozen=True)
class Reading:
    title: str
    median: float
    highest: float
    where: GpuKey | None  #: None where the highest does not stand out


def health_tables(fleet: Fleet) -> list[tuple[Group, list[Reading]]]:
    """What could not be read is left out."""
    loads = fleet.measured.groupby(["node", "gpu"], observed=True)["foreign_cores"].max().dropna()
    by_gpu = dict(zip(loads.index.tolist(), loads.tolist()))
    tables = [
        (group, [_reading(title, values) for title, values in _values(fleet, group, by_gpu) if values])
        for group in fleet.charted
    ]
    return [(group, readings) for group, readings in tables if readings]


def _values(
    fleet: Fleet, group: Group, loads: dict[GpuKey, float]
) -> Iterator[tuple[str, dict[GpuKey, float]]]:
    for placement in ("near", "far"):
        rates = fleet.rates_in(group, Figure("latency", placement=placement))
        yield f"Latency, {placement}, ns", {key: CHASE_READ_BYTES / rate for key, rate in rates.items()}
    gpus = {(node.name, position): gpu for node in group.nodes for position, gpu in node.gpus.items()}
    for column, title in READINGS.items():
        yield title, {key: gpu[column] for key, gpu in gpus.items() if gpu[column] is not None}
    yield "Processors that others used", {key: loads[key] for key in gpus if key in loads}


def _reading(title: str, values: dict[GpuKey, float]) -> Reading:
    worst = max(values, key=values.__getitem__)
    usual = median(values.values())
    return Reading(title, usual, values[worst], worst if round(values[worst]) > round(usual) else None)
