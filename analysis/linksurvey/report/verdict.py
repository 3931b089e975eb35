"""The output of `linksurvey check --json`. Only names, statuses and findings are required."""

from __future__ import annotations

import json
from dataclasses import dataclass

from linksurvey.errors import InputError
from linksurvey.report.figures import Figure
from linksurvey.report.members import Members
from linksurvey.report.overview import GroupSummary, Trend, parse_group, parse_trend

STATUSES = ("fail", "incomplete", "warn", "pass")  #: Worst first
SEVERITIES = ("fail", "incomplete", "warn", "info")


@dataclass(frozen=True)
class Hop:
    lower_pci: str
    upper_pci: str
    trained: str
    expected: str


@dataclass(frozen=True)
class Finding:
    code: str
    title: str
    evidence: str  #: The kind of experiment that shows it
    severity: str
    gpus: list[int]
    message: str
    seen: str  #: The whole message, where the verdict does not take it apart
    suspected: str
    next_step: str
    hop: Hop | None
    figure: Figure | None
    measured: float | None
    expected: float | None
    reference: str
    good_peer: str
    waiver: str


@dataclass(frozen=True)
class EarlierJob:
    job: str
    status: str
    codes: list[str]


@dataclass(frozen=True)
class NodeVerdict:
    name: str
    partition: str
    status: str
    findings: list[Finding]  #: Worst first
    hardware_class: str
    job: str
    runs: list[str] | None
    link_rates: list[float]  #: Of its GPUs, where one applies
    floors: list[float]
    earlier: list[EarlierJob]


@dataclass(frozen=True)
class Requirement:
    hardware_class: str
    name: str
    kind: str
    required: str
    worst: str
    worst_node: str
    worst_gpu: int | None
    median: str
    margin_percent: float | None
    nodes: int
    unmet: int
    waived: int
    not_measured: int


@dataclass(frozen=True)
class InputFile:
    path: str
    sha256: str
    text: str = ""


@dataclass(frozen=True)
class Verdict:
    source: str
    simulated: bool
    nodes: list[NodeVerdict]
    version: str
    inputs: list[InputFile]
    criteria: InputFile | None
    states_criteria: bool  #: False where no criteria may only mean that it does not say
    chosen_nodes: bool  #: It leaves out the other nodes of its files on purpose
    not_covered: list[str]
    requirements: list[Requirement]
    groups: list[GroupSummary]
    trends: list[Trend]


def parse_verdict(document: bytes, source: str) -> Verdict:
    try:
        top = Members(json.loads(document))
        nodes = [_node(node) for node in top.objects("nodes", required=True)]
        if len({node.name for node in nodes}) < len(nodes):
            raise ValueError("it names a node twice")
        criteria = top.object("criteria")
        return Verdict(
            source=source,
            simulated=top.required("simulated", bool),
            nodes=nodes,
            version=top.text("version"),
            inputs=[_input_file(file) for file in top.objects("inputs")],
            criteria=_input_file(criteria) if criteria else None,
            states_criteria="criteria" in top,
            chosen_nodes=bool(top.optional("chosen_nodes", bool)),
            not_covered=top.items("not_covered", str),
            requirements=[_requirement(row) for row in top.objects("requirements")],
            groups=[parse_group(group) for group in top.objects("groups")],
            trends=[parse_trend(trend) for trend in top.objects("trends")],
        )
    except (ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"{source} is not the output of 'linksurvey check --json': {error}") from None


def _input_file(file: Members) -> InputFile:
    return InputFile(file.text("path"), file.required("sha256", str), file.text("text"))


def _requirement(row: Members) -> Requirement:
    worst = row.object("worst") or Members({})
    return Requirement(
        hardware_class=row.text("class"),
        name=row.text("requirement"),
        kind=row.text("kind"),
        required=row.shown("required"),
        worst=worst.shown("value"),
        worst_node=worst.text("node"),
        worst_gpu=worst.optional("gpu", int),
        median=row.shown("median"),
        margin_percent=row.number("margin_percent"),
        nodes=row.optional("nodes", int) or 0,
        unmet=row.optional("unmet", int) or 0,
        waived=row.optional("waived", int) or 0,
        not_measured=row.optional("not_measured", int) or 0,
    )


def _node(node: Members) -> NodeVerdict:
    findings = [_finding(finding) for finding in node.objects("findings", required=True)]
    gpus = node.objects("gpus")
    return NodeVerdict(
        name=node.required("name", str),
        partition=node.text("partition"),
        status=node.choice("status", STATUSES),
        findings=sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity)),
        hardware_class=node.text("class"),
        job=node.text("job"),
        runs=node.items("runs", str) if "runs" in node else None,
        link_rates=[rate for gpu in gpus if (rate := gpu.number("link_gb_per_s"))],
        floors=[rate for gpu in gpus if (rate := gpu.number("floor_gb_per_s"))],
        earlier=[
            EarlierJob(job.text("job"), job.choice("status", STATUSES), job.items("codes", str))
            for job in node.objects("earlier")
        ],
    )


def _finding(finding: Members) -> Finding:
    hop, figure = finding.object("hop"), finding.object("figure")
    return Finding(
        code=finding.required("code", str),
        title=finding.text("title") or finding.text("code"),
        evidence=finding.text("evidence") or "rate",
        severity=finding.choice("severity", SEVERITIES),
        gpus=finding.items("gpus", int),
        message=finding.required("message", str),
        seen=finding.text("seen") or finding.text("message"),
        suspected=finding.text("suspected"),
        next_step=finding.text("next_step"),
        hop=Hop(*map(hop.text, ("lower_pci", "upper_pci", "trained", "expected"))) if hop else None,
        figure=Figure(*map(figure.text, Figure._fields)) if figure else None,
        measured=finding.number("measured"),
        expected=finding.number("expected"),
        reference=finding.text("reference"),
        good_peer=finding.text("good_peer"),
        waiver=finding.text("waiver"),
    )
