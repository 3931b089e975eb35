"""Puts a check's value and limit into words."""

from __future__ import annotations

from linksurvey.report.text import DASH
from linksurvey.report.verdict import Check

COMPARISONS = {"minimum": "at least ", "maximum": "at most "}
SOURCES = {
    "floor": "built-in rule",
    "criteria": "acceptance criteria",
    "peers": "similar nodes",
    "siblings": "the node's other GPUs",
    "past": "earlier results",
    "waiver": "a waiver",
}
#: The verdict's names for the checks that are not rates. Names that need no explanation are left out.
QUANTITIES = {
    "hop": "PCIe link under load",
    "link": "Slowest PCIe link to the host",
    "slot": "PCIe link that the slot allows",
    "host-link": "Type of host link",
    "replays": "PCIe replays",
    "pcie-errors": "Corrected link errors",  # It also counts those of a C2C link.
    "uncorrected": "Uncorrected PCIe errors",
    "recoveries": "Link recoveries",
    "gpus": "Number of GPUs",
    "missing": "State of the GPU",
    "hang": "State of the GPU",
    "error": "State of the GPU",
    "wrong-data": "Wrong data",
    "xid": "Xid events",
    "ecc": "Uncorrected ECC errors",
    "remap-pending": "Pending row remaps",
    "remap-failed": "Failed row remaps",
    "unrepairable-memory": "Memory faults that cannot be repaired",
    "recovery-action": "The driver's request for a reset",
    "neighbour-link": "PCIe link of the NIC or drive",
    "slowdown": "Hardware slowdown",
    "c2c-links-down": "C2C links that are down",
    "overlap-gain": "Speed-up from overlapping copies and kernels",
    "near-over-far": "Ratio of the near rate to the far rate",
    "steadiness": "Steadiness of the samples",
    "steadiness inside the GPU": "Steadiness of the copies inside the GPU",
    "driver": "Driver version",
    "bios": "BIOS version",
    "vbios": "VBIOS version",
    "shared": "GPUs that share an uplink",
}


def check_title(check: Check) -> str:
    """Names what the check is about, such as "PCIe replays" or "Upload together (sum of 4 GPUs)"."""
    if check.metric is None:
        return QUANTITIES.get(check.quantity, check.quantity)
    if check.metric.test == "soak":
        return check.quantity.capitalize()  # The quantity says how long the soak was.
    if check.metric.test == "beside" and "(" in check.quantity:
        remark = check.quantity[check.quantity.index("(") :]  # Such as "(GPU plus NIC)"
        return f"{check.metric.title} {remark}"
    # A check on host memory also lists several GPUs, but its value is the rate of their NUMA node.
    is_sum_of_gpus = len(check.gpus) > 1 and check.metric.test != "host-memory"
    if is_sum_of_gpus:
        return f"{check.metric.title} (sum of {len(check.gpus)} GPUs)"
    return check.metric.title


def part_title(check: Check) -> str:
    """Turns "gpu 2" into "GPU 2"."""
    return check.part.replace("gpu", "GPU").replace("numa", "NUMA node")


def amount(value: float | str | None, check: Check) -> str:
    """Formats a value or a limit of the check, with its unit. None becomes a dash.

    A number under 1,000 with a unit has two decimals, as in `check --explain`, so that a small margin can be
    seen.
    """
    if value is None:
        return DASH
    if isinstance(value, str):
        return value
    if not check.unit:
        # A number without a unit is a count or a ratio. Ratios have a minimum, such as near over far. The
        # only count that may have a minimum is the number of GPUs.
        is_count = check.limit_is != "minimum" or check.quantity == "gpus"
        return f"{value:,.0f}" if is_count else f"{value:.3f}"
    return f"{value:,.0f} {check.unit}" if value >= 1000 else f"{value:.2f} {check.unit}"


def measured(check: Check) -> str:
    return amount(check.value, check)


def required(check: Check) -> str:
    """Puts the limit into words, such as "at least 49.80 GB/s" or "gen5x16"."""
    limit = amount(check.limit, check)
    if not isinstance(check.limit, float):
        return limit
    return COMPARISONS.get(check.limit_is, "") + limit


def limit_source(check: Check) -> str:
    """Says where the check's limit comes from.

    If the limit of a rate was derived from another rate, it also says how: "similar nodes: 90% of 55.30".
    """
    if check.quantity == "hop" and check.limit_from == "floor":
        return "what both ends support"
    source = SOURCES.get(check.limit_from, check.limit_from)
    limit, reference = check.limit, check.reference
    if check.metric is None or not isinstance(limit, float):
        return source
    if not reference or limit == reference:
        return source
    return f"{source}: {limit / reference:.0%} of {reference:.2f}"


def attempts(check: Check) -> str:
    """Returns the values of all attempts and then the check's note, such as "45.80 45.91; NOTE".

    After a single attempt it returns only the note, because the value has its own column.
    """
    if len(check.attempts) < 2:
        return check.note
    values = " ".join(f"{value:.2f}" for value in check.attempts if value is not None)
    return f"{values}; {check.note}" if check.note else values
