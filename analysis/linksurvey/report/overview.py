"""The table of `linksurvey show` and the course of `compare --by run`, as a verdict carries them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Optional

from linksurvey.report.figures import DIRECTIONS
from linksurvey.report.members import Members

RATES = {"alone": "Alone", "together": "Together", "far": "Far", "node_total": "Node total"}
LIMITS = {
    "link": "Each GPU's own link",
    "copy-engine": "The copy engines",
    "uplink": "Shared uplinks",
    "memory": "Host memory",
    "socket-link": "The socket link",
    "unknown": "Not known",
}

CopyRates = dict[str, dict[str, Optional[float]]]  #: GB/s, by one of RATES and then by direction


@dataclass(frozen=True)
class GroupSummary:
    partition: str
    hardware_class: str
    nodes: int
    gpus_per_node: int
    shared: list[list[int]]
    rates: CopyRates
    limited_by: str
    direction: str
    typical_node: str

    @property
    def contention_loss(self) -> float | None:
        """The share of their rates alone that a node's GPUs lose together, in the direction of the limit."""
        total, alone = self.rates["node_total"][self.direction], self.rates["alone"][self.direction]
        return 1 - total / (self.gpus_per_node * alone) if total and alone and self.gpus_per_node else None


@dataclass(frozen=True)
class Step:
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
    node: str
    gpu: int
    direction: str  #: Empty for both
    loss: float
    loss_per_job: float  #: 0 where it fell at once
    since_job: str
    changes: list[str]
    course: list[float]


@dataclass(frozen=True)
class Trend:
    partition: str
    hardware_class: str
    profile: str
    jobs: list[TrendJob]
    drifts: list[Drift]


def parse_group(group: Members) -> GroupSummary:
    shared = group.items("shared", list)
    if not all(isinstance(gpu, int) for gpus in shared for gpu in gpus):
        raise ValueError("an item of 'shared' has the wrong type")
    return GroupSummary(
        partition=group.text("partition"),
        hardware_class=group.text("class"),
        nodes=group.required("nodes", int),
        gpus_per_node=group.required("gpus_per_node", int),
        shared=shared,
        rates=_rates(group),
        limited_by=group.text("limited_by"),
        direction=group.choice("direction", tuple(DIRECTIONS)),
        typical_node=group.text("typical_node"),
    )


def parse_trend(trend: Members) -> Trend:
    return Trend(
        trend.text("partition"),
        trend.text("class"),
        trend.text("profile"),
        [_job(job) for job in trend.objects("jobs")],
        [_drift(drift) for drift in trend.objects("drifts")],
    )


def _rates(owner: Members) -> CopyRates:
    each = {name: owner.object(name) or Members({}) for name in RATES}
    return {
        name: {direction: rates.number(direction) for direction in DIRECTIONS} for name, rates in each.items()
    }


def _job(job: Members) -> TrendJob:
    steps = [
        Step(step.text("rate"), step.text("direction"), step.number("change") or 0)
        for step in job.objects("steps")
    ]
    date = job.text("time").partition("T")[0] or "undated"
    return TrendJob(job.text("job"), date, _rates(job), steps, job.items("changes", str))


def _drift(drift: Members) -> Drift:
    return Drift(
        node=drift.text("node"),
        gpu=drift.required("gpu", int),
        direction=drift.text("direction"),
        loss=drift.number("loss") or 0,
        loss_per_job=drift.number("loss_per_job") or 0,
        since_job=drift.text("since_job"),
        changes=drift.items("changes", str),
        course=drift.numbers("course"),
    )
