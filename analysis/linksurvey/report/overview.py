"""Reads the verdict's `groups` and `trends`, which hold what `show` and `compare --by run` print."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Optional

from linksurvey.report.members import Members
from linksurvey.report.metrics import DIRECTIONS, LOADS, Metric

RATES = {"alone": "Alone", "together": "Together", "far": "Far", "node_total": "Node total"}
LIMITS = {
    "link": "Each GPU's own link",
    "copy-engine": "The copy engines",
    "uplink": "Shared uplinks",
    "memory": "Host memory",
    "socket-link": "The socket link",
    "unknown": "Not known",
}

EachWay = dict[str, Optional[float]]  #: The keys are "h2d" and "d2h"
CopyRates = dict[str, EachWay]  #: The keys are those of RATES, and the values are GB/s


@dataclass(frozen=True)
class Beside:
    """What one GPU gets while a NIC, a drive or the user's command makes a load."""

    is_measured: bool
    reason: str  #: Why it was not measured
    rates: EachWay
    cost_percent: EachWay


@dataclass(frozen=True)
class Medians:
    """The medians of one metric over a group's GPUs."""

    overall: float | None
    by_position: list[float | None]


@dataclass(frozen=True)
class GroupSummary:
    partition: str
    hardware_class: str
    nodes: int
    gpus_per_node: int
    shared: list[list[int]]  #: The GPUs on each shared uplink
    rates: CopyRates
    together_cost_percent: EachWay
    beside: dict[str, Beside]  #: Only for the loads that these nodes have
    medians: dict[Metric, Medians]
    copy_limit: EachWay  #: A copy alone fails under this rate
    copy_normal: EachWay
    limited_by: str
    direction: str  #: The direction that `limited_by` is about
    typical_node: str


@dataclass(frozen=True)
class Step:
    """A sudden change of a whole group's rate, from one job to the next."""

    rate: str
    direction: str
    change: float


@dataclass(frozen=True)
class TrendJob:
    job: str
    date: str
    rates: CopyRates
    steps: list[Step]
    changes: list[str]


@dataclass(frozen=True)
class Drift:
    """A GPU that has become slower than its group."""

    node: str
    gpu: int
    direction: str  #: Empty if both directions drift
    loss: float
    loss_per_job: float  #: 0 if the rate fell in one step
    since_job: str
    changes: list[str]  #: The versions that changed, if the rate fell in one step
    course: list[float]  #: Its rate in each job, as a share of the first


@dataclass(frozen=True)
class Trend:
    partition: str
    hardware_class: str
    profile: str
    jobs: list[TrendJob]
    drifts: list[Drift]


def parse_group(group: Members) -> GroupSummary:
    """Reads one item of the verdict's `groups`. Raises ValueError if it is malformed."""
    shared = group.items("shared", list)
    if not all(isinstance(gpu, int) for gpus in shared for gpu in gpus):
        raise ValueError("an item of 'shared' has the wrong type")
    medians = group.object_or_empty("medians")
    return GroupSummary(
        partition=group.text("partition"),
        hardware_class=group.text("class"),
        nodes=group.required("nodes", int),
        gpus_per_node=group.required("gpus_per_node", int),
        shared=shared,
        rates=_rates(group),
        together_cost_percent=_each_way(group.object_or_empty("together_cost_percent")),
        beside=_loads(group.object_or_empty("beside")),
        medians={Metric.named(name): _medians(medians.object_or_empty(name)) for name in medians.names()},
        copy_limit=_each_way(group.object_or_empty("copy_limit")),
        copy_normal=_each_way(group.object_or_empty("copy_normal")),
        limited_by=group.text("limited_by"),
        direction=group.choice("direction", tuple(DIRECTIONS)),
        typical_node=group.text("typical_node"),
    )


def parse_trend(trend: Members) -> Trend:
    return Trend(
        partition=trend.text("partition"),
        hardware_class=trend.text("class"),
        profile=trend.text("profile"),
        jobs=[_job(job) for job in trend.objects("jobs")],
        drifts=[_drift(drift) for drift in trend.objects("drifts")],
    )


def _each_way(owner: Members, suffix: str = "") -> EachWay:
    """Reads the numbers "h2d" and "d2h". With a suffix it reads members such as "h2d_cost_percent"."""
    return {direction: owner.number(direction + suffix) for direction in DIRECTIONS}


def _rates(owner: Members) -> CopyRates:
    """Reads each of RATES, in both directions, from a group or from a job of a trend."""
    return {name: _each_way(owner.object_or_empty(name)) for name in RATES}


def _medians(medians: Members) -> Medians:
    return Medians(medians.number("all"), medians.numbers("by_gpu"))


def _loads(beside: Members) -> dict[str, Beside]:
    """Reads what a GPU gets beside the NIC, the drive and the command. One that is absent is left out."""
    loads = {}
    for name in LOADS:
        load = beside.object(name)
        if load and load.text("state") != "absent":
            loads[name] = Beside(
                is_measured=load.text("state") == "measured",
                reason=load.text("reason"),
                rates=_each_way(load),
                cost_percent=_each_way(load, "_cost_percent"),
            )
    return loads


def _job(job: Members) -> TrendJob:
    """Reads one job of a trend. Of its time, only the date is kept."""
    steps = [
        Step(rate=step.text("rate"), direction=step.text("direction"), change=step.number("change") or 0)
        for step in job.objects("steps")
    ]
    date = job.text("time").partition("T")[0] or "undated"
    return TrendJob(job.text("job"), date, _rates(job), steps, changes=job.items("changes", str))


def _drift(drift: Members) -> Drift:
    return Drift(
        node=drift.text("node"),
        gpu=drift.required("gpu", int),
        direction=drift.text("direction"),
        loss=drift.number("loss") or 0,
        loss_per_job=drift.number("loss_per_job") or 0,
        since_job=drift.text("since_job"),
        changes=drift.items("changes", str),
        course=[share or 0 for share in drift.numbers("course")],
    )
