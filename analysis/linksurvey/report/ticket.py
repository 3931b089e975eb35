"""The evidence against one failed node, for its vendor. It holds nothing about any other node."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from linksurvey.report import check_words
from linksurvey.report.commands import Recipe, recipe, retest_commands
from linksurvey.report.drawing import Picture
from linksurvey.report.fleet import Fleet, Group, Node
from linksurvey.report.picture import node_picture
from linksurvey.report.text import counted, gpu_list, moment
from linksurvey.report.topology import LINKS_OTHER_THAN_PCIE, host_link_name, link_name
from linksurvey.report.verdict import Check, Finding, Hop

CARD_COLUMNS = {
    "slot": "Slot",
    "pci": "PCI address",
    "serial": "Board serial",
    "uuid": "UUID",
    "vbios": "VBIOS",
}
CHECK_HEADINGS = ["Part", "Check", "Measured", "Required", "Explanation"]
#: What a ticket demands for the checks that have no number. It takes the place of a limit.
DEMANDS = {
    "missing": "The driver must list {part}. It was missing",
    "hang": "{part} must finish every test. It stopped answering",
    "error": "{part} must finish every test. It stopped with an error",
    "wrong-data": "Every byte must arrive unchanged. {part} delivered wrong data",
}
#: This demands no fixed count, because a retest works out limits of its own.
LINK_ERRORS_DEMAND = (
    "{title}, on {part}, must stay within the warning limit to prove a repair. That limit was "
    "{warning_limit} in this run, and grows with the data that a run moves. The node failed because there "
    "were {value}, which is over {failing_limit}"
)

Table = list[list[str]]  #: The first row holds the headings


@dataclass(frozen=True)
class Fault:
    """A node's findings that have the same code and severity."""

    findings: list[Finding]
    gpus: list[int]
    hops: Table  #: Empty if no link is suspected
    recipe: Recipe | None  #: Only a failure has one


@dataclass(frozen=True)
class Ticket:
    node: Node
    group: Group | None

    @property
    def faults(self) -> list[Fault]:
        """The failures and warnings. Incomplete findings are left out, as they do not blame the hardware."""
        return [fault for fault in faults_of(self.node) if fault.findings[0].severity != "incomplete"]

    @property
    def picture(self) -> Picture | None:
        return node_picture(self.node, self.group) if self.group else None

    @property
    def retest(self) -> list[str]:
        return retest_commands(self.node, self.retest_criteria)

    @property
    def retest_criteria(self) -> list[str]:
        """The lines of criteria that hold the retest to the limits of the failed checks."""
        lines = self.node.verdict.retest_criteria.values()
        return sorted(lines, key=lambda line: line.startswith("floors"))  # The rates come last.

    @property
    def checks_to_compare(self) -> list[str]:
        """Names the numbers to beat that the retest cannot judge, each with its row in `check --explain`."""
        return [
            f'{check_words.check_title(check)}, in the row "{check.part} {check.quantity}"'
            for check, *_ in self._checks_to_beat
            if not self._is_judged_by_retest(check)
        ]

    @property
    def numbers_to_beat(self) -> list[str]:
        """For each of the main failures, a sentence with the limit that the repaired node must meet."""
        return [_number_to_beat(checks) for checks in self._checks_to_beat]

    def check_table(self, most_rows: int | None = None) -> Table:
        """The table of the failed checks, cut to `most_rows` if that is given.

        The checks that the numbers to beat quote come first, each with its whole explanation. The other rates
        mostly follow from those, so their rows say only where the limit comes from.
        """
        leading = [checks[0] for checks in self._checks_to_beat]
        rows = [_check_row(check, check_words.explanation(check)) for check in leading]
        for check in self.node.verdict.failed_checks:
            if check in leading:
                continue
            explain = check_words.origin_of_limit if check.metric else check_words.explanation
            rows.append(_check_row(check, explain(check)))
        return [CHECK_HEADINGS, *rows[:most_rows]]

    def _is_judged_by_retest(self, check: Check) -> bool:
        """Whether the check's limit is built in, or a line of the retest's criteria gives it."""
        quantities = self.node.verdict.retest_criteria
        if check.limit_from == "floor":
            return True
        if check.quantity == "hop":  # The criteria can demand a hop's speed with `link` too.
            return "hop" in quantities or "link" in quantities
        # A line on a rate together is checked on each uplink, so it does not cover a socket's sum.
        return check.quantity in quantities and not check.part.startswith("socket")

    @cached_property
    def _checks_to_beat(self) -> list[list[Check]]:
        """The failed checks that a repair is judged by. Each quantity has one list, with the worst first.

        One fault makes many rates fail. So a check on a rate is chosen only if a failing finding is about
        that rate. A check on anything else, such as a link's state, is always chosen. If no check is chosen
        in this way, the failed check with the worst margin is taken.
        """
        named_rates = {finding.metric for finding in self.node.bad_findings if finding.severity == "fail"}
        failed = sorted(self.node.verdict.failed_checks, key=lambda check: check.margin_percent or 0)
        chosen = [check for check in failed if check.metric is None or check.metric in named_rates]
        by_quantity: dict[str, list[Check]] = {}
        for check in chosen or failed[:1]:
            by_quantity.setdefault(check.quantity, []).append(check)
        if "hop" in by_quantity:
            # "hop" checks one PCIe link, and "link" the slowest link of a GPU's path. A failed hop can also
            # make "link" fail, which would state the same demand twice.
            by_quantity.pop("link", None)
        return list(by_quantity.values())


def tickets(fleet: Fleet) -> list[Ticket]:
    return [Ticket(node, fleet.group_of.get(node)) for node in fleet.nodes if node.status == "fail"]


def faults_of(node: Node) -> Iterator[Fault]:
    """Gathers the node's bad findings by code and severity, worst first.

    Only a failure gets a table of its links, and a recipe that reproduces its first finding.
    """
    alike: dict[tuple[str, str], list[Finding]] = {}
    for finding in node.bad_findings:
        alike.setdefault((finding.code, finding.severity), []).append(finding)
    for (_, severity), findings in alike.items():
        gpus = sorted({gpu for finding in findings for gpu in finding.gpus})
        if severity == "fail":
            yield Fault(findings, gpus, _hop_table(node, findings), recipe(node, findings[0], gpus))
        else:
            yield Fault(findings, gpus, hops=[], recipe=None)


def node_facts(node: Node) -> dict[str, str]:
    """Returns the labelled facts that identify the machine and its latest run. Empty ones are left out."""
    if not node.runs:
        return {}
    run = node.runs[-1]
    facts = {
        "System": run["system"] or "unknown",
        "Chassis serial": run["serial"] or "unknown (needs root)",
        "Processor": run["cpu_model"],
        "GPU": f"{len(node.gpus)} x {node.model}" if node.model else "",
        "GPU link": _links_of_gpus(node),
        "BIOS": run["bios"],
        "Driver": run["driver_version"],
        "Tested": moment(run["started_unix_seconds"]),
        "Job": run["job"] if len(node.runs) == 1 else f"{run['job']}, {len(node.runs)} runs",
    }
    return {term: value for term, value in facts.items() if value}


def card_table(node: Node) -> Table:
    """Returns a table of the slot, address and serials of each GPU that has a bad finding.

    If the node's bad findings name no GPU, all its GPUs are listed. A column with no value is left out. With
    no GPU to list, the table is empty and has no headings.
    """
    gpus = list(node.gpus.values())
    if node.severity_by_gpu:
        gpus = [gpu for gpu in gpus if gpu["gpu"] in node.severity_by_gpu]
    if not gpus:
        return []
    columns = [column for column in CARD_COLUMNS if any(gpu[column] for gpu in gpus)]
    table = [["GPU", *(CARD_COLUMNS[column] for column in columns)]]
    for gpu in gpus:
        table.append([str(gpu["gpu"]), *(gpu[column] or "unknown" for column in columns)])
    return table


def _links_of_gpus(node: Node) -> str:
    """Names the GPUs' own links under load: "gen5x16", or "gen5x16 on GPUs 0-4,6-7; gen5x8 on GPU 5"."""
    gpus_by_link: dict[str, list[int]] = {}
    for gpu in node.gpus:
        gpus_by_link.setdefault(host_link_name(node, gpu), []).append(gpu)
    if len(gpus_by_link) == 1:
        return next(iter(gpus_by_link))
    return "; ".join(f"{link or 'unknown'} on {gpu_list(gpus)}" for link, gpus in gpus_by_link.items())


def _check_row(check: Check, explanation: str) -> list[str]:
    """Returns the check's cells, in the order of CHECK_HEADINGS."""
    return [
        check_words.part_title(check),
        check_words.check_title(check),
        check_words.measured(check),
        check_words.required(check),
        explanation,
    ]


def _number_to_beat(checks: list[Check]) -> str:
    """Says what a check requires, and what was measured.

    `checks` are the failed checks on one quantity, with the worst first. The text describes the worst, and
    says where else the check fails.
    """
    worst = checks[0]
    part = check_words.part_title(worst)
    pattern = DEMANDS.get(worst.quantity, "{title}, on {part}, must be {limit}. It was {value}")
    if check_words.warns_far_below_its_limit(worst):
        pattern = LINK_ERRORS_DEMAND
    sentence = pattern.format(
        part="the node" if part == "node" else part,
        title=check_words.check_title(worst),
        value=check_words.measured(worst),
        limit=check_words.required(worst),
        warning_limit=check_words.amount(worst.warning_limit, worst),
        failing_limit=check_words.amount(worst.limit, worst),
    )
    # A limit from the node's own GPUs is a share of their rate, so that rate is the one to quote.
    normal = worst.reference if worst.metric and worst.limit_from == "siblings" else worst.normal
    if normal:
        sentence += f", and {check_words.amount(normal, worst)} is normal"
    others = checks[1:]
    if others and all(check.part.startswith("gpu ") for check in others):
        sentence += f". The same check fails on {gpu_list(gpu for check in others for gpu in check.gpus)}"
    elif others:
        sentence += f". The same check fails on {counted(len(others), 'more part')}"
    return sentence + "."


def _hop_table(node: Node, findings: list[Finding]) -> Table:
    """Returns a table of the PCIe links that the findings suspect. It is empty if they suspect none.

    If a finding is about a link but does not say which hop, every hop of its GPUs is listed.
    """
    hops: list[Hop] = []
    for finding in findings:
        if finding.hop:
            hops.append(finding.hop)
        elif finding.is_about_link:
            hops += [hop for gpu in finding.gpus for hop in _path_of_copies(node, gpu)]
    if not hops:
        return []
    table = [["Downstream end", "Upstream end", "Under load", "Should be"]]
    for hop in dict.fromkeys(hops):
        trained = hop.trained or "unknown"
        table.append([hop.lower_pci, hop.upper_pci or "hidden", trained, hop.expected or trained])
    # Drop the column "Should be" if no hop has an expected state. A link can be suspected although it runs
    # at the right speed and width.
    return table if any(hop.expected for hop in hops) else [row[:-1] for row in table]


def _path_of_copies(node: Node, gpu: int) -> list[Hop]:
    """The PCIe links that the GPU's copies cross. Over C2C or NVLink they cross none."""
    if gpu not in node.gpus or node.gpus[gpu]["host_link"] in LINKS_OTHER_THAN_PCIE:
        return []
    return [
        Hop(row["lower_pci"], row["upper_pci"], trained=link_name(row, "loaded"), expected="")
        for row in node.hops[gpu]
    ]
