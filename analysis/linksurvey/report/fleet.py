"""The verdict's nodes joined with the results that decided them, in groups of like hardware."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from statistics import median

import pandas as pd

from linksurvey.report.figures import Figure, GpuKey, Rates, Row, records
from linksurvey.report.overview import GroupSummary
from linksurvey.report.text import clipped, counted, distinct, host_order
from linksurvey.report.verdict import STATUSES, Finding, NodeVerdict, Verdict
from linksurvey.survey import Survey, of_runs

#: Groups beyond the largest of this many are left to the heat map and the tables.
MAX_CHARTED_GROUPS = 12


@dataclass(eq=False)
class Node:
    verdict: NodeVerdict
    anchor: str
    runs: list[Row]  #: Those that decided, oldest first; none where it never reported
    gpus: dict[int, Row] = field(default_factory=dict)
    hops: dict[int, list[Row]] = field(default_factory=dict)  #: By GPU, from the GPU upwards
    neighbours: list[Row] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.verdict.name

    @property
    def status(self) -> str:
        return self.verdict.status

    @cached_property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.verdict.findings if finding.severity != "info"]

    @cached_property
    def marks(self) -> dict[int, str]:
        """The worst severity of each GPU that a finding names."""
        return {gpu: finding.severity for finding in reversed(self.faults) for gpu in finding.gpus}

    @property
    def model(self) -> str:
        """As the driver names them: a GPU that it never listed has only a name from its PCI id."""
        listed = [gpu for gpu in self.gpus.values() if gpu["uuid"] or gpu["state"] == "ready"]
        return ", ".join(distinct(gpu["model"] for gpu in listed))


@dataclass(eq=False)
class Group:
    """The nodes of one partition and hardware class."""

    title: str
    nodes: list[Node]
    summary: GroupSummary | None = None  #: Verdicts of release 1.0 have none

    @cached_property
    def by_name(self) -> dict[str, Node]:
        return {node.name: node for node in self.nodes}

    @cached_property
    def gpu_keys(self) -> list[GpuKey]:
        return [(node.name, gpu) for node in self.nodes for gpu in node.gpus]

    @cached_property
    def example(self) -> Node:
        """One of its best nodes: the typical one, or else the first."""
        typical = self.summary.typical_node if self.summary else ""
        return max(self.nodes, key=lambda node: (STATUSES.index(node.status), node.name == typical))

    @property
    def description(self) -> str:
        node = self.example
        hardware = distinct(
            [f"{len(node.gpus)} \N{MULTIPLICATION SIGN} {node.model or 'GPU'}", node.runs[-1]["system"]]
        )
        if node.runs[-1]["share_gpu"]:
            hardware.append("ranks that share a GPU")
        return f"{counted(len(self.nodes), 'node')}: {', '.join(hardware)}"

    @property
    def link_rate(self) -> float | None:
        return _commonest(rate for node in self.nodes for rate in node.verdict.link_rates)

    @property
    def floor(self) -> float | None:
        return _commonest(rate for node in self.nodes for rate in node.verdict.floors)


class Fleet:
    def __init__(self, survey: Survey, verdict: Verdict) -> None:
        self.verdict = verdict
        self.nodes = _join_runs(survey, verdict)
        self.by_name = {node.name: node for node in self.nodes}
        self._deciding = {(node.name, run["run"]) for node in self.nodes for run in node.runs}
        self._deciding |= _runs_of_absent_peers(survey, verdict)
        self._add_inventory(survey)
        self.groups = _group([node for node in self.nodes if node.gpus], verdict.groups)
        largest = sorted(self.groups, key=lambda group: -len(group.nodes))[:MAX_CHARTED_GROUPS]
        self.charted = [group for group in self.groups if group in largest]

        rows = self._decided(survey.measurements)
        self.skipped = rows[rows["status"] == "skipped"]
        self.measured = rows[rows["gb_per_s"] > 0]
        self.fits = self._decided(survey.fits)
        self.rates = Rates(self.measured)

    @property
    def runs(self) -> list[Row]:
        return [run for node in self.nodes for run in node.runs]

    @property
    def counts(self) -> dict[str, int]:
        counts = Counter(node.status for node in self.nodes)
        return {status: counts[status] for status in STATUSES}

    @property
    def recovered(self) -> list[Node]:
        """Nodes that failed in an earlier job only."""
        sound = (node for node in self.nodes if node.status != "fail")
        return [node for node in sound if any(job.status == "fail" for job in node.verdict.earlier)]

    @property
    def waived(self) -> list[Node]:
        """Nodes that passed, or only warned, with the help of a waiver."""
        passed = (node for node in self.nodes if node.status in ("pass", "warn"))
        return [node for node in passed if any(finding.waiver for finding in node.verdict.findings)]

    def title_of(self, partition: str, hardware_class: str) -> str:
        """Also for a group that decides on no node, as an import beside a survey."""
        for group in self.groups:
            if (group.example.verdict.partition, group.example.verdict.hardware_class) == (
                partition,
                hardware_class,
            ):
                return group.title
        return clipped(", ".join(distinct([partition, hardware_class])), 60)

    @cached_property
    def memory_rates(self) -> dict[tuple[str, int, str], float]:
        """What the processors get from their own memory, by node, NUMA node and variant."""
        rows = self.measured[
            (self.measured["test"] == "host-memory") & (self.measured["placement"] == "near")
        ]
        return dict(zip(zip(rows["node"], rows["numa"].fillna(-1), rows["variant"]), rows["gb_per_s"]))

    def rates_in(self, group: Group, figure: Figure) -> dict[GpuKey, float]:
        rates = self.rates.of(figure)
        return {key: rates[key] for key in group.gpu_keys if key in rates}

    def median_in(self, group: Group, figure: Figure) -> float | None:
        rates = self.rates_in(group, figure)
        return median(rates.values()) if rates else None

    def rows_by_group(self, test: str) -> list[tuple[Group, pd.DataFrame]]:
        """The figures of `test`, for each charted group that has any."""
        rows = self.measured[self.measured["test"] == test]
        each = ((group, rows[rows["node"].isin(list(group.by_name))]) for group in self.charted)
        return [(group, rows) for group, rows in each if len(rows)]

    def _decided(self, frame: pd.DataFrame) -> pd.DataFrame:
        chosen = of_runs(frame, self._deciding)
        return frame if chosen.all() else frame[chosen]

    def _add_inventory(self, survey: Survey) -> None:
        """A GPU is described by the latest run that could identify it."""
        gpus = _by_run(self._decided(survey.gpus))
        hops = _by_run(self._decided(survey.hops).sort_values("depth", kind="stable"))
        neighbours = _by_run(self._decided(survey.neighbours))
        for node in self.nodes:
            for key in ((node.name, run["run"]) for run in node.runs):
                for gpu in gpus.get(key, []):
                    position = gpu["gpu"]
                    if gpu["uuid"] or position not in node.gpus:
                        node.gpus[position] = gpu
                        node.hops[position] = [hop for hop in hops.get(key, []) if hop["gpu"] == position]
                node.neighbours = neighbours.get(key, node.neighbours)


def good_peers(verdict: Verdict) -> set[str]:
    """Those that findings name and the verdict leaves out, as one on chosen nodes does."""
    named = {finding.good_peer for node in verdict.nodes for finding in node.findings}
    return named - {node.name for node in verdict.nodes}


def _runs_of_absent_peers(survey: Survey, verdict: Verdict) -> set[tuple[str, str]]:
    runs = survey.nodes[survey.nodes["node"].isin(good_peers(verdict))]
    latest = runs.sort_values("started_unix_seconds", na_position="first").drop_duplicates(
        "node", keep="last"
    )
    return set(zip(latest["node"], latest["run"]))


def _by_run(frame: pd.DataFrame) -> dict[tuple[str, str], list[Row]]:
    rows: dict[tuple[str, str], list[Row]] = {}
    for row in records(frame):
        rows.setdefault((row["node"], row["run"]), []).append(row)
    return rows


def _join_runs(survey: Survey, verdict: Verdict) -> list[Node]:
    runs: dict[str, list[Row]] = {}
    dated = survey.nodes.fillna({"started_unix_seconds": 0})
    if all(node.runs is not None for node in verdict.nodes):
        dated = dated[dated["run"].isin({run for node in verdict.nodes for run in node.runs or ()})]
    for run in records(dated.sort_values("started_unix_seconds", kind="stable")):
        runs.setdefault(run["node"], []).append(run)
    ordered = sorted(verdict.nodes, key=lambda node: host_order(node.name))
    return [
        Node(node, f"n{index}", _deciding_runs(node, runs.get(node.name, [])))
        for index, node in enumerate(ordered)
    ]


def _deciding_runs(node: NodeVerdict, runs: list[Row]) -> list[Row]:
    """Where the verdict does not name them, they are those of the node's latest job."""
    if node.runs is not None:
        return [run for run in runs if run["run"] in node.runs]
    return [run for run in runs if run["job"] == runs[-1]["job"]]


def _group(nodes: list[Node], summaries: list[GroupSummary]) -> list[Group]:
    members: dict[tuple[str, str, bool], list[Node]] = {}
    for node in nodes:
        run = node.runs[-1]
        hardware = node.verdict.hardware_class or f"{run['system']}, {run['cpu_model']}, {node.model}"
        members.setdefault((node.verdict.partition, hardware, run["share_gpu"]), []).append(node)

    classes = Counter(partition for partition, _, _ in members)
    groups, titles = [], Counter[str]()
    for (partition, hardware, _), alike in sorted(members.items()):
        model = alike[0].model or "unknown GPU"
        title = clipped(partition or model, 40)
        if partition and classes[partition] > 1:
            title += f", {clipped(model, 30)}"
        titles[title] += 1
        summary = next(
            (s for s in summaries if (s.partition, s.hardware_class) == (partition, hardware)), None
        )
        groups.append(Group(title if titles[title] == 1 else f"{title} ({titles[title]})", alike, summary))
    return groups


def _commonest(values: Iterable[float]) -> float | None:
    return next((value for value, _ in Counter(values).most_common(1)), None)
