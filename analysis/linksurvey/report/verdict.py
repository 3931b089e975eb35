"""The output of `linksurvey check --json`. Only names, statuses and findings are required."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any, TypeVar

from linksurvey.errors import InputError
from linksurvey.report.figures import Figure

STATUSES = ("fail", "incomplete", "warn", "pass")  #: Worst first
SEVERITIES = ("fail", "incomplete", "warn", "info")

Value = TypeVar("Value")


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
    not_covered: list[str]


def parse_verdict(document: bytes, source: str) -> Verdict:
    try:
        top = _Members(json.loads(document))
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
            not_covered=top.items("not_covered", str),
        )
    except (ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"{source} is not the output of 'linksurvey check --json': {error}") from None


class _Members:
    """A JSON object whose members are checked as they are read. Null counts as absent."""

    def __init__(self, members: Any) -> None:
        if not isinstance(members, dict):
            raise ValueError("an object was expected")
        self._members = members

    def __contains__(self, name: str) -> bool:
        return name in self._members

    def optional(self, name: str, kind: type[Value]) -> Value | None:
        value = self._members.get(name)
        if value is not None and not isinstance(value, kind):
            raise ValueError(f"'{name}' has the wrong type")
        return value

    def required(self, name: str, kind: type[Value]) -> Value:
        value = self.optional(name, kind)
        if value is None:
            raise ValueError(f"'{name}' is missing")
        return value

    def text(self, name: str) -> str:
        return self.optional(name, str) or ""

    def number(self, name: str) -> float | None:
        value = self._members.get(name)
        return float(value) if isinstance(value, int) else self.optional(name, float)

    def choice(self, name: str, choices: tuple[str, ...]) -> str:
        if self.required(name, str) not in choices:
            raise ValueError(f"'{name}' is not one of {', '.join(choices)}")
        return self.text(name)

    def items(self, name: str, kind: type[Value], required: bool = False) -> list[Value]:
        values = self.required(name, list) if required else self.optional(name, list) or []
        if not all(isinstance(value, kind) for value in values):
            raise ValueError(f"an item of '{name}' has the wrong type")
        return values

    def object(self, name: str) -> _Members | None:
        members = self.optional(name, dict)
        return None if members is None else _Members(members)

    def objects(self, name: str, required: bool = False) -> list[_Members]:
        return [_Members(members) for members in self.items(name, dict, required)]


def _input_file(file: _Members) -> InputFile:
    return InputFile(file.text("path"), file.required("sha256", str), file.text("text"))


def _node(node: _Members) -> NodeVerdict:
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


def _finding(finding: _Members) -> Finding:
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
