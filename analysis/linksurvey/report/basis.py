"""What the verdict rests on, and what it does not cover."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from linksurvey.report.fleet import Fleet, Node
from linksurvey.report.text import clipped, counted, distinct, host_list, moment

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
OUT_OF_SCOPE = "GPU-to-GPU links, the network, storage and compute performance are outside this survey."


def period(fleet: Fleet) -> str:
    starts = [run["started_unix_seconds"] for run in fleet.runs if run["started_unix_seconds"] > 0]
    if not starts:
        return ""
    first, last = moment(min(starts)), moment(max(starts))
    return first if max(starts) - min(starts) < 600 else f"{first} to {last}"


def versions(fleet: Fleet) -> dict[str, dict[str, set[str]]]:
    """For each fact, the nodes that have each of its values, commonest first."""
    facts = {
        title: _nodes_by_value((run[column], run["node"]) for run in fleet.runs)
        for column, title in RUN_FACTS.items()
    }
    gpus = [gpu for node in fleet.nodes for gpu in node.gpus.values()]
    for column, title in GPU_FACTS.items():
        facts[title] = _nodes_by_value((gpu[column], gpu["node"]) for gpu in gpus)
    return {title: values for title, values in facts.items() if values}


def serials(fleet: Fleet) -> list[tuple[Node, str, str]]:
    """Each node with that of its chassis and those of its GPUs. None at all where none could be read."""
    dash = "\N{EN DASH}"
    rows = [
        (node, node.runs[-1]["serial"] or dash, " ".join(gpu["serial"] or dash for gpu in node.gpus.values()))
        for node in fleet.nodes
        if node.runs
    ]
    return rows if any((chassis + boards).strip(f" {dash}") for _, chassis, boards in rows) else []


def not_covered(fleet: Fleet, absent_sections: list[str]) -> list[str]:
    sentences = [*fleet.verdict.not_covered, *_gaps(fleet)]
    if absent_sections:
        sentences.append(f"Left out of this report for want of figures: {'; '.join(absent_sections)}.")
    uncharted = [group.title for group in fleet.groups if group not in fleet.charted]
    if uncharted:
        sentences.append(
            f"Only in the heat map and the node table, not in the charts: {'; '.join(uncharted)}."
        )
    return distinct([*sentences, OUT_OF_SCOPE])


def _gaps(fleet: Fleet) -> Iterator[str]:
    silent = [node.name for node in fleet.nodes if not node.runs]
    if silent:
        yield f"{counted(len(silent), 'expected node')} gave no result: {host_list(silent)}."
    # Other skipped tests are findings.
    rows = fleet.skipped[fleet.skipped["cause"] == "not-applicable"]
    for reason, alike in rows.groupby("reason", observed=True):
        tests = ", ".join(distinct(alike["test"]))
        yield f"Skipped in {tests} on {clipped(host_list(alike['node'].unique()), 200)}: {reason}."


def _nodes_by_value(pairs: Iterable[tuple[str | int | None, str]]) -> dict[str, set[str]]:
    nodes: dict[str, set[str]] = {}
    for value, name in pairs:
        if value not in ("", None):
            nodes.setdefault(str(value), set()).add(name)
    return dict(sorted(nodes.items(), key=lambda item: -len(item[1])))
