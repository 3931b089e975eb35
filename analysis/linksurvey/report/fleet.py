"""Joins the verdict's nodes with what the survey files say about their hardware, and groups them."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from linksurvey.report.metrics import Metric
from linksurvey.report.overview import GroupSummary
from linksurvey.report.text import clipped, counted, distinct, host_order
from linksurvey.report.verdict import STATUSES, Finding, NodeVerdict, Verdict
from linksurvey.survey import Run, Survey

#: Only the largest groups get charts. The heat map and the table of nodes have all groups.
MAX_CHARTED_GROUPS = 12

Row = dict[str, Any]  #: One row of a survey's frame, with None for what is unknown
GpuKey = tuple[str, int]  #: A node's name and a GPU's position


@dataclass(eq=False)
class Node:
    verdict: NodeVerdict
    anchor: str  #: Its id in the page
    runs: list[Row]  #: Those of its latest job, oldest first. Empty if it never reported
    gpus: dict[int, Row] = field(default_factory=dict)
    hops: dict[int, list[Row]] = field(default_factory=dict)  #: For each GPU, its links from the bottom up
    neighbours: list[Row] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.verdict.name

    @property
    def status(self) -> str:
        return self.verdict.status

    @cached_property
    def bad_findings(self) -> list[Finding]:
        """The findings that count towards its status, worst first. Those of severity "info" are left out."""
        return [finding for finding in self.verdict.findings if finding.severity != "info"]

    @cached_property
    def severity_by_gpu(self) -> dict[int, str]:
        """For each GPU that a bad finding names, the severity of its worst finding."""
        severities: dict[int, str] = {}
        for finding in self.bad_findings:  # The worst comes first, and `setdefault` keeps it.
            for gpu in finding.gpus:
                severities.setdefault(gpu, finding.severity)
        return severities

    @property
    def model(self) -> str:
        """The different models among the node's GPUs, separated by commas.

        A GPU that the driver never listed is ignored, because its model is known only from its PCI id. Such
        a GPU has no UUID and is not ready.
        """
        listed = [gpu for gpu in self.gpus.values() if gpu["uuid"] or gpu["state"] == "ready"]
        return ", ".join(distinct(gpu["model"] for gpu in listed))

    def rates(self, metric: Metric) -> dict[int, float]:
        """The verdict's value of the metric for each GPU that has one. It is in GB/s, or ns for latency."""
        return {gpu: rate for gpu, rate in enumerate(self.verdict.rates.get(metric.name, [])) if rate}

    def neighbour_count(self, kind: str, gpu: int) -> int:
        """How many devices of the kind "nic" or "drive" share the uplink of this GPU."""
        counts = self.verdict.neighbours.get(kind, [])
        return counts[gpu] if gpu < len(counts) else 0


@dataclass(eq=False)
class Group:
    """The nodes of one partition and hardware class."""

    title: str
    nodes: list[Node]
    summary: GroupSummary | None  #: None if the verdict lists these nodes under another partition

    @cached_property
    def by_name(self) -> dict[str, Node]:
        return {node.name: node for node in self.nodes}

    @cached_property
    def example(self) -> Node:
        """The node that stands for the group in pictures and descriptions.

        It is the verdict's typical node, unless another node has a better status. Then it is the first node
        with the best status.
        """
        typical = self.summary.typical_node if self.summary else ""
        # STATUSES begins with the worst, so the highest index is the best status.
        return max(self.nodes, key=lambda node: (STATUSES.index(node.status), node.name == typical))

    @property
    def description(self) -> str:
        """Describes the group as "8 nodes: GPUS, CHASSIS", with the hardware of the example node."""
        node = self.example
        gpus = f"{len(node.gpus)} \N{MULTIPLICATION SIGN} {node.model or 'GPU'}"
        hardware = distinct([gpus, node.runs[-1]["system"]])
        if any(member.runs[-1]["share_gpu"] for member in self.nodes):
            hardware.append("with ranks that share a GPU")
        return f"{counted(len(self.nodes), 'node')}: {', '.join(hardware)}"

    @property
    def link_rate(self) -> float | None:
        """The GB/s that the most common PCIe link of these GPUs can carry, or None if none is known."""
        counts = Counter(rate for node in self.nodes for rate in node.verdict.link_rates)
        return counts.most_common(1)[0][0] if counts else None

    def rates(self, metric: Metric) -> dict[GpuKey, float]:
        """The verdict's value of the metric for each GPU of the group that has one."""
        return {(node.name, gpu): rate for node in self.nodes for gpu, rate in node.rates(metric).items()}

    def median(self, metric: Metric) -> float | None:
        """The verdict's median of the metric over the group's GPUs, or None if it has none."""
        medians = self.summary.medians.get(metric) if self.summary else None
        return medians.overall if medians else None


class Fleet:
    """All nodes of the report. `survey` must hold the measurements of the deciding runs only."""

    def __init__(self, survey: Survey, verdict: Verdict) -> None:
        self.verdict = verdict
        self.nodes = _build_nodes(survey, verdict)
        self.by_name = {node.name: node for node in self.nodes}
        _add_hardware(self.nodes, survey)
        # A node that reported no GPU is in no group.
        self.groups = _groups([node for node in self.nodes if node.gpus], verdict.groups)
        self.group_of = {node: group for group in self.groups for node in group.nodes}
        largest = sorted(self.groups, key=lambda group: -len(group.nodes))[:MAX_CHARTED_GROUPS]
        #: The groups that get charts, in the same order as `groups`
        self.charted = [group for group in self.groups if group in largest]
        self.measurements = survey.measurements
        self.fits = survey.fits

    @property
    def runs(self) -> list[Row]:
        """The runs of every node's latest job."""
        return [run for node in self.nodes for run in node.runs]

    @cached_property
    def counts(self) -> dict[str, int]:
        """The number of nodes with each status, from the worst status to the best."""
        counts = Counter(node.status for node in self.nodes)
        return {status: counts[status] for status in STATUSES}

    @property
    def recovered(self) -> list[Node]:
        """The nodes that failed in an earlier job and do not fail now."""
        not_failed = (node for node in self.nodes if node.status != "fail")
        return [node for node in not_failed if any(job.status == "fail" for job in node.verdict.earlier)]

    @property
    def waived(self) -> list[Node]:
        """The nodes that pass or only warn, and have a waived finding."""
        passed = (node for node in self.nodes if node.status in ("pass", "warn"))
        return [node for node in passed if any(finding.waiver for finding in node.verdict.findings)]

    def title_of(self, partition: str, hardware_class: str) -> str:
        """The title of the group with this partition and class, or "PARTITION, CLASS" if there is none.

        The verdict can have a group that the report lacks, for example an imported log of nodes that were
        also surveyed.
        """
        for group in self.groups:
            if _group_key(group.example) == (partition, hardware_class):
                return group.title
        return clipped(", ".join(distinct([partition, hardware_class])), 60)

    def rows_by_group(self, test: str) -> list[tuple[Group, pd.DataFrame]]:
        """Returns each charted group with its rows of one test. Rows without a rate are left out.

        A group with no such row is left out too.
        """
        rows = self.measurements
        rows = rows[(rows["test"] == test) & (rows["gb_per_s"] > 0)]
        by_group = [(group, rows[rows["node"].isin(list(group.by_name))]) for group in self.charted]
        return [(group, own) for group, own in by_group if len(own)]


def _records(frame: pd.DataFrame) -> list[Row]:
    """Does what `to_dict("records")` does, but several times faster and with None for unknown values."""
    columns = []
    for _, column in frame.items():
        with_none = np.where(column.isna(), np.array(None), column.astype(object))
        columns.append(with_none.tolist())
    names = list(frame.columns)
    return [dict(zip(names, row)) for row in zip(*columns)]


def _by_run(frame: pd.DataFrame) -> dict[Run, list[Row]]:
    """Splits a frame into the rows of each run. The key is the node's name and the run id."""
    rows: dict[Run, list[Row]] = {}
    for row in _records(frame):
        rows.setdefault((row["node"], row["run"]), []).append(row)
    return rows


def _build_nodes(survey: Survey, verdict: Verdict) -> list[Node]:
    """Every node of the verdict in host order, each with the runs of its latest job, oldest first."""
    run_ids = {run_id for judged in verdict.nodes for run_id in judged.runs}
    latest_runs = survey.nodes[survey.nodes["run"].isin(run_ids)]
    # A run without a time, such as an imported log, counts as the oldest.
    rows = _by_run(latest_runs.fillna({"started_unix_seconds": 0}))
    in_host_order = sorted(verdict.nodes, key=lambda judged: host_order(judged.name))
    nodes = []
    for index, judged in enumerate(in_host_order):
        runs = [rows[judged.name, run_id][0] for run_id in judged.runs]  # Each run has only one row.
        runs.sort(key=lambda run: run["started_unix_seconds"])
        nodes.append(Node(judged, anchor=f"n{index}", runs=runs))
    return nodes


def _add_hardware(nodes: list[Node], survey: Survey) -> None:
    """Fills in each node's GPUs, hops and neighbours, from the runs of its latest job.

    Each GPU is taken, with its hops, from the latest run that could read the GPU's UUID. If no run could, it
    is taken from the first run that lists it. The neighbours come from the latest run that lists any.
    """
    gpus = _by_run(survey.gpus)
    hops = _by_run(survey.hops.sort_values("depth", kind="stable"))
    neighbours = _by_run(survey.neighbours)
    for node in nodes:
        for run in node.runs:
            key = (node.name, run["run"])
            for gpu in gpus.get(key, []):
                position = gpu["gpu"]
                if gpu["uuid"] or position not in node.gpus:
                    node.gpus[position] = gpu
                    node.hops[position] = [hop for hop in hops.get(key, []) if hop["gpu"] == position]
            node.neighbours = neighbours.get(key, node.neighbours)


def _group_key(node: Node) -> tuple[str, str]:
    return node.verdict.partition, node.verdict.hardware_class


def _groups(nodes: list[Node], summaries: list[GroupSummary]) -> list[Group]:
    """Sorts the nodes into groups, and gives each group a title of its own.

    The title is the partition, or the GPU model if there is no partition. A partition with several groups
    gets the model added. A title that is still taken gets a number, as in "gpu, NVIDIA H200 (2)".
    """
    members: dict[tuple[str, str], list[Node]] = {}
    for node in nodes:
        members.setdefault(_group_key(node), []).append(node)
    summary_of = {(summary.partition, summary.hardware_class): summary for summary in summaries}
    groups_in_partition = Counter(partition for partition, _ in members)

    groups = []
    times_used = Counter[str]()
    for key in sorted(members):
        partition, _ = key
        model = members[key][0].model or "unknown GPU"
        title = clipped(partition or model, 40)
        if partition and groups_in_partition[partition] > 1:
            title += f", {clipped(model, 30)}"
        times_used[title] += 1
        if times_used[title] > 1:
            title += f" ({times_used[title]})"
        groups.append(Group(title, members[key], summary_of.get(key)))
    return groups
