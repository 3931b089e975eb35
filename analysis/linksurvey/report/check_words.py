"""Puts a check's value and limit into words."""

from __future__ import annotations

from linksurvey.report.text import DASH, sentence
from linksurvey.report.verdict import Check

COMPARISONS = {"minimum": "at least ", "maximum": "at most "}
#: For each source of a limit, the end of a sentence that starts with "The limit".
SOURCES = {
    "floor": "is built into linksurvey",
    "criteria": "comes from the acceptance criteria",
    "peers": "comes from similar nodes",
    "siblings": "comes from the node's other GPUs",
    "past": "comes from earlier results",
    "waiver": "comes from a waiver",
}
#: For each source of a limit, the end of a sentence like "The limit is 90% of the 55.50 GB/s that ...".
REFERENCES = {
    "floor": "the link can carry",
    "criteria": "the acceptance criteria expect",
    "peers": "similar nodes reach",
    "siblings": "is the upper quartile of this node's GPUs",
    "past": "was reached earlier",
    "waiver": "a waiver starts from",
}
#: The verdict's notes are not sentences. For the start of each, this has the words that take its place.
NOTES = {
    "low again after": "The rate was low again after",
    "low for": "The rate stayed low for",
    "confirmed:": "It counts as confirmed, because",
    "taken from": "The value is taken from",
    "moved": "The link moved",
    "in a run of": "They were counted in a run of",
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
        # A number without a unit is a ratio, which gets three decimals, or a count, which gets none. A ratio,
        # such as near over far, is known by having a minimum. Only one count may have that too: "gpus".
        is_ratio = check.limit_is == "minimum" and check.quantity != "gpus"
        return f"{value:.3f}" if is_ratio else f"{value:,.0f}"
    return f"{value:,.0f} {check.unit}" if value >= 1000 else f"{value:.2f} {check.unit}"


def measured(check: Check) -> str:
    """Formats the check's value, such as "45.83 GB/s" or "gen5x8"."""
    return amount(check.value, check)


def warns_far_below_its_limit(check: Check) -> bool:
    """Whether the check counts link errors and has a warning limit, such as 11 where the limit is 579."""
    return check.quantity in ("replays", "pcie-errors", "uncorrected") and check.warning_limit is not None


def required(check: Check) -> str:
    """Puts the limit into words, such as "at least 49.80 GB/s" or "gen5x16"."""
    limit = amount(check.limit, check)
    if not isinstance(check.limit, float):
        return limit
    if warns_far_below_its_limit(check):
        return f"at most {limit}, and {amount(check.warning_limit, check)} after a repair"
    return COMPARISONS.get(check.limit_is, "") + limit


def explanation(check: Check) -> str:
    """Says in sentences where the check's limit comes from, and how its value was confirmed."""
    notes = [_note_words(note) for note in check.note.split("; ")]
    if check.quantity == "link":
        notes.append(
            "This is the slowest link of the GPU's path. If it is listed above too, it is the same fault"
        )
    sentences = [_limit_words(check), _attempt_words(check), *notes]
    return " ".join(sentence(words) for words in sentences if words)


def origin_of_limit(check: Check) -> str:
    """Returns the first sentence of `explanation`, which says only where the limit comes from."""
    return sentence(_limit_words(check))


def _limit_words(check: Check) -> str:
    """Says where the check's limit comes from.

    If the limit of a rate is a share of another rate, the words are like "The limit is 90% of the 55.30 GB/s
    that similar nodes reach". Otherwise they name only the source, as in "The limit comes from a waiver".
    """
    if check.quantity == "hop" and check.limit_from == "floor":
        return "The limit is what both ends of the link support"
    limit, reference = check.limit, check.reference
    if check.metric is None or not isinstance(limit, float) or not reference or limit == reference:
        return "The limit " + SOURCES.get(check.limit_from, f"comes from {check.limit_from}")
    origin = REFERENCES.get(check.limit_from, f"comes from {check.limit_from}")
    # The usual words speak of the link and of the node's GPUs, which does not fit these two tests.
    if check.limit_from == "floor" and check.metric.test == "device-copy":
        origin = "a copy inside this GPU can reach at most"
    if check.limit_from == "siblings" and check.metric.test == "host-memory":
        origin = "the node's faster NUMA nodes reach"
    return f"The limit is {limit / reference:.0%} of the {amount(reference, check)} that {origin}"


def _attempt_words(check: Check) -> str:
    """Lists the attempts, as in "The attempts gave 45.83 and 45.80 GB/s". It is empty for fewer than two."""
    values = [amount(value, check) for value in check.attempts if value is not None]
    if len(values) < 2:
        return ""
    earlier = ", ".join(value.removesuffix(f" {check.unit}") for value in values[:-1])
    return f"The attempts gave {earlier} and {values[-1]}"


def _note_words(note: str) -> str:
    """Turns one of the check's notes into a sentence. A note that is not known stays as it is."""
    for start, words in NOTES.items():
        if note.startswith(start):
            return words + note.removeprefix(start)
    return note
