"""What the verdict is based on, and what it did not check."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from linksurvey.report.fleet import Fleet, Node
from linksurvey.report.metrics import LOADS
from linksurvey.report.text import DASH, clipped, counted, distinct, host_list, moment

RUN_FACTS = {
    "label": "Label",
    "job": "Job",
    "profile": "Profile",
    "tests": "Tests",
    "linksurvey_version": "Written by linksurvey",
    "driver_version": "NVIDIA driver",
    "cuda_version": "CUDA",
    "kernel": "Kernel",
    "bios": "BIOS",
    "iommu": "IOMMU",
    "governor": "CPU governor",
    "aspm": "ASPM policy",
    "huge_pages": "Transparent huge pages",
    "numa_balancing": "NUMA balancing",
    "dimms": "DIMMs",
    "mpi_version": "MPI",
    "hwloc_version": "hwloc",
}
GPU_FACTS = {"vbios": "VBIOS", "persistence_mode": "Persistence mode"}
OUT_OF_SCOPE = (
    "The survey does not test GPU-to-GPU links, compute speed, or the network and storage themselves."
)
#: Runs that began within this many seconds are given one time.
SAME_TIME_SECONDS = 600


def period(fleet: Fleet) -> str:
    """When the runs of the latest jobs began, as one time or as a range. It is empty if none has a time."""
    starts = [run["started_unix_seconds"] for run in fleet.runs if run["started_unix_seconds"] > 0]
    if not starts:
        return ""
    first, last = moment(min(starts)), moment(max(starts))
    return first if max(starts) - min(starts) < SAME_TIME_SECONDS else f"{first} to {last}"


def versions(fleet: Fleet) -> dict[str, dict[str, set[str]]]:
    """For each version or setting, the nodes that have each of its values, with the most common first.

    An example is {"BIOS": {"2.1": {"gpu01", "gpu02"}, "1.9": {"gpu03"}}}. A setting that is unknown on every
    node is left out.
    """
    facts = {
        title: _nodes_by_value((run[column], run["node"]) for run in fleet.runs)
        for column, title in RUN_FACTS.items()
    }
    gpus = [gpu for node in fleet.nodes for gpu in node.gpus.values()]
    for column, title in GPU_FACTS.items():
        facts[title] = _nodes_by_value((gpu[column], gpu["node"]) for gpu in gpus)
    return {title: values for title, values in facts.items() if values}


def serials(fleet: Fleet) -> list[tuple[Node, str, str]]:
    """Returns (node, chassis serial, GPU serials) for each node that reported.

    A dash stands for a serial that could not be read. If none could be read at all, the list is empty.
    """
    rows = []
    any_is_known = False
    for node in fleet.nodes:
        if not node.runs:
            continue
        chassis = node.runs[-1]["serial"]
        boards = [gpu["serial"] for gpu in node.gpus.values()]
        any_is_known = any_is_known or any([chassis, *boards])
        rows.append((node, chassis or DASH, " ".join(board or DASH for board in boards)))
    return rows if any_is_known else []


def not_checked(fleet: Fleet) -> list[str]:
    """Returns the sentences under "Not checked", which say what the verdict does not cover."""
    sentences = [*fleet.verdict.not_covered, *_unmeasured_loads(fleet), *_missing_results(fleet)]
    return distinct([*sentences, *_missing_soak(fleet), OUT_OF_SCOPE])


def _unmeasured_loads(fleet: Fleet) -> Iterator[str]:
    """Yields a sentence wherever a group has a NIC, a drive or a command, but no copy rate beside it."""
    for group in fleet.verdict.groups:
        title = fleet.title_of(group.partition, group.hardware_class)
        where = f" in {title}" if len(fleet.groups) > 1 else ""
        for name, load in group.beside.items():
            if not load.is_measured:
                yield f"Copies beside the {LOADS[name]} were not measured{where}: {load.reason}."


def _missing_results(fleet: Fleet) -> Iterator[str]:
    """Yields a sentence for each gap in the results.

    The gaps are expected nodes that did not report, a verdict that has no rates at all, and each reason for
    which a test did not apply.
    """
    silent = [node.name for node in fleet.nodes if not node.runs]
    if silent:
        yield f"{counted(len(silent), 'expected node')} gave no result: {host_list(silent)}."
    if fleet.runs and not any(node.verdict.rates for node in fleet.nodes):
        yield "The verdict has no copy rates for single GPUs, so this report cannot draw them."
    # Only tests that do not apply are listed here. One that was skipped for another cause has a finding.
    rows = fleet.measurements[fleet.measurements["cause"] == "not-applicable"]
    for reason, alike in rows.groupby("reason", observed=True):
        where = f" on {clipped(host_list(alike['node'].unique()), 200)}" if len(fleet.nodes) > 1 else ""
        yield f"Some measurements were skipped{where}, because {reason}."


def _missing_soak(fleet: Fleet) -> Iterator[str]:
    """Yields a sentence on the tested nodes that ran no soak, if there are any."""
    soaked = set(fleet.measurements.loc[fleet.measurements["test"] == "soak", "node"])
    unsoaked = [node.name for node in fleet.nodes if node.runs and node.name not in soaked]
    if unsoaked:
        # The nodes are named only if some other node did run a soak.
        where = f" on {clipped(host_list(unsoaked), 200)}" if soaked else ""
        yield f"No soak was run{where}, so a link that slows down only when it is warm would not be noticed."


def _nodes_by_value(pairs: Iterable[tuple[str | int | None, str]]) -> dict[str, set[str]]:
    """Turns (value, node name) pairs into the names for each known value, with the most common first."""
    nodes: dict[str, set[str]] = {}
    for value, name in pairs:
        if value not in ("", None):
            nodes.setdefault(str(value), set()).add(name)
    most_common_first = sorted(nodes, key=lambda value: -len(nodes[value]))
    return {value: nodes[value] for value in most_common_first}
