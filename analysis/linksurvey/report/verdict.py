"""Reads the output of `linksurvey check --json`. docs/check.md describes its members."""

from __future__ import annotations

import json
from dataclasses import dataclass

from linksurvey.errors import InputError
from linksurvey.report.members import Members
from linksurvey.report.metrics import DIRECTIONS, SCOPES, Metric, with_scope_word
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
    seen: str
    suspected: str
    next_step: str
    hop: Hop | None
    metric: Metric | None  #: The rate that shows it best
    limited_by: str  #: For a slow copy, the part that the further experiments point at
    retest: str  #: The options with which `linksurvey run` repeats the node's worst checks
    waiver: str  #: The reason, if it is waived

    @property
    def is_about_link(self) -> bool:
        """Whether its evidence is "link-rate", "link-state" or "link-counters"."""
        return self.evidence.startswith("link")


@dataclass(frozen=True)
class Check:
    """One row of `linksurvey check --explain`."""

    status: str
    part: str
    gpus: list[int]
    quantity: str
    metric: Metric | None  #: Only a check on a rate has one
    unit: str
    value: float | str | None
    limit: float | str | None
    limit_is: str  #: "minimum", "maximum" or "exact"
    limit_from: str
    warning_limit: float | None
    reference: float | None  #: The number from which the limit was derived
    normal: float | None
    margin_percent: float | None
    attempts: list[float | None]
    note: str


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
    runs: list[str]  #: Those of its latest job
    deciding_runs: list[str]  #: The same, and any earlier run that gave a check its value
    rates: dict[str, list[float | None]]  #: For each metric's name, the value of each GPU
    neighbours: dict[str, list[int]]  #: For "nic" and "drive", how many share each GPU's uplink
    link_rates: list[float]  #: What each GPU's PCIe link can carry
    checks: list[Check]  #: Empty unless the node was explained, or is the verdict's only one
    failed_checks: list[Check]
    retest_criteria: dict[str, str]  #: For each failed quantity, the line that gives a retest its limit
    slow_copies: dict[int, str]  #: For each GPU with a slow copy, what the further experiments showed
    earlier: list[EarlierJob]


@dataclass(frozen=True)
class Requirement:
    hardware_class: str
    name: str
    kind: str
    required: float | str | None  #: As the criteria give it, so an expected rate is not yet a limit
    allowed_loss_percent: float  #: How far a rate may be under `required`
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
    chosen_nodes: bool  #: True if --node left some nodes of the files out
    not_covered: list[str]
    requirements: list[Requirement]
    groups: list[GroupSummary]
    trends: list[Trend]


def parse_verdict(document: bytes, source: str) -> Verdict:
    """Reads the output of `linksurvey check --json`. Raises InputError if the document is anything else.

    `source` names the document in messages, for example by its path.
    """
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
            chosen_nodes=bool(top.optional("chosen_nodes", bool)),
            not_covered=top.items("not_covered", str),
            requirements=[_requirement(row) for row in top.objects("requirements")],
            groups=[parse_group(group) for group in top.objects("groups")],
            trends=[parse_trend(trend) for trend in top.objects("trends")],
        )
    except (ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"{source} is not the output of 'linksurvey check --json': {error}") from None


def _input_file(file: Members) -> InputFile:
    return InputFile(path=file.text("path"), sha256=file.required("sha256", str), text=file.text("text"))


def _requirement(row: Members) -> Requirement:
    """Reads how the nodes of one class did against one line of the criteria."""
    worst = row.object_or_empty("worst")
    return Requirement(
        hardware_class=row.text("class"),
        name=with_scope_word(row.text("requirement")),
        kind=row.text("kind"),
        required=row.number_or_text("required"),
        allowed_loss_percent=row.number("allowed_loss_percent") or 0,
        worst=worst.as_text("value"),
        worst_node=worst.text("node"),
        worst_gpu=worst.optional("gpu", int),
        median=row.as_text("median"),
        margin_percent=row.number("margin_percent"),
        nodes=row.count("nodes"),
        unmet=row.count("unmet"),
        waived=row.count("waived"),
        not_measured=row.count("not_measured"),
    )


def _node(node: Members) -> NodeVerdict:
    """Reads one item of the verdict's `nodes`, and sorts its findings with the worst first."""
    findings = [_finding(finding) for finding in node.objects("findings", required=True)]
    link_rates = [gpu.number("link_gb_per_s") for gpu in node.objects("gpus")]
    rates, neighbours = node.object_or_empty("rates"), node.object_or_empty("neighbours")
    retest_criteria = node.object_or_empty("retest_criteria")
    return NodeVerdict(
        name=node.required("name", str),
        partition=node.text("partition"),
        status=node.choice("status", STATUSES),
        findings=sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity)),
        hardware_class=node.text("class"),
        job=node.text("job"),
        runs=node.items("runs", str),
        # A saved verdict may lack `deciding_runs`, so `runs` is added. A run may then be listed twice.
        deciding_runs=node.items("runs", str) + node.items("deciding_runs", str),
        rates={name: rates.numbers(name) for name in rates.names()},
        neighbours={kind: neighbours.items(kind, int) for kind in neighbours.names()},
        link_rates=[rate for rate in link_rates if rate],
        checks=[_check(check) for check in node.objects("checks")],
        failed_checks=[_check(check) for check in node.objects("failed_checks")],
        retest_criteria={name: retest_criteria.text(name) for name in retest_criteria.names()},
        slow_copies={copy.count("gpu"): copy.text("conclusion") for copy in node.objects("slow_copies")},
        earlier=[
            EarlierJob(job.text("job"), job.choice("status", STATUSES), job.items("codes", str))
            for job in node.objects("earlier")
        ],
    )


def _finding(finding: Members) -> Finding:
    hop = finding.object("hop")
    metric = finding.object("figure")  # This is the JSON's name for a finding's metric.
    return Finding(
        code=finding.required("code", str),
        title=finding.required("title", str),
        evidence=finding.text("evidence"),
        severity=finding.choice("severity", SEVERITIES),
        gpus=finding.items("gpus", int),
        seen=finding.text("seen"),
        suspected=finding.text("suspected"),
        next_step=finding.text("next_step"),
        hop=_hop(hop) if hop else None,
        metric=_metric(metric) if metric else None,
        limited_by=finding.text("limited_by"),
        retest=finding.text("retest"),
        waiver=finding.text("waiver"),
    )


def _hop(hop: Members) -> Hop:
    return Hop(
        lower_pci=hop.text("lower_pci"),
        upper_pci=hop.text("upper_pci"),
        trained=hop.text("trained"),
        expected=hop.text("expected"),
    )


def _metric(metric: Members) -> Metric:
    """Reads a finding's metric. The stored scope is translated, so "solo" becomes "alone".

    A direction other than "h2d" and "d2h" becomes empty.
    """
    direction = metric.text("direction")
    stored_scope = metric.choice("scope", tuple(SCOPES))
    return Metric(
        test=metric.text("test"),
        variant=metric.text("variant"),
        direction=direction if direction in DIRECTIONS else "",
        scope=SCOPES[stored_scope],
        placement=metric.text("placement"),
    )


def _check(check: Members) -> Check:
    """Reads one check. A check on a link's state gets names such as "gen5x8" for its numbers."""
    metric, link = check.text("metric"), check.text("link")
    return Check(
        status=check.choice("status", STATUSES),
        part=check.text("part"),
        gpus=check.items("gpus", int),
        quantity=check.text("quantity"),
        metric=Metric.named(metric) if metric else None,
        unit=check.text("unit"),
        # The JSON gives a link's state both as a rate and as a name. The name is used, as people know it.
        value=link or check.number_or_text("value"),
        limit=check.text("limit_link") or check.number_or_text("limit"),
        limit_is=check.text("limit_is"),
        limit_from=check.text("limit_from"),
        warning_limit=check.number("warning_limit"),
        reference=check.number("reference"),
        normal=check.number("normal"),
        margin_percent=check.number("margin_percent"),
        attempts=check.numbers("attempts"),
        note=check.text("note"),
    )
