"""Shell commands that show a finding with NVIDIA's and Linux's own tools."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from shlex import quote

from linksurvey.report.figures import COPY, Figure, Row
from linksurvey.report.fleet import Node
from linksurvey.report.text import distinct, printable
from linksurvey.report.verdict import Finding

TESTS_WITH_NO_COUNTERPART = ("pipeline", "pageable", "host-memory", "loaded-copy")
LINE_WIDTH = 88
UUID_PREFIX = len("GPU-01234567")  #: CUDA takes the start of a UUID for the whole


@dataclass(frozen=True)
class Recipe:
    commands: list[str]
    outcome: str  #: What to look for


@dataclass(frozen=True)
class Case:
    node: Node
    finding: Finding
    gpus: list[Row]  #: Those that the finding names, or else all

    @property
    def figure(self) -> Figure:
        return figure_of(self.finding)

    @property
    def link_ends(self) -> list[str]:
        """Of the hop at fault, or else of every hop above the first GPU."""
        if self.finding.hop:
            return distinct([self.finding.hop.lower_pci, self.finding.hop.upper_pci])
        hops = self.node.hops[self.gpus[0]["gpu"]]
        return distinct(
            [self.gpus[0]["pci"], *(hop[end] for hop in hops for end in ("lower_pci", "upper_pci"))]
        )


def figure_of(finding: Finding) -> Figure:
    return finding.figure or COPY


def recipe(node: Node, finding: Finding, positions: Sequence[int]) -> Recipe:
    """`positions` are all the GPUs that have this finding or its like."""
    gpus = [node.gpus[gpu] for gpu in distinct_positions(finding.gpus, positions) if gpu in node.gpus]
    case = Case(node, finding, gpus or list(node.gpus.values()))
    return (RECIPES.get(finding.evidence, _rate) if case.gpus else _missing)(case)


def distinct_positions(*lists: Sequence[int]) -> list[int]:
    return list(dict.fromkeys(gpu for positions in lists for gpu in positions))


def nvbandwidth_tests(figure: Figure) -> list[str]:
    if figure.test == "device-copy":
        return ["device_local_copy"]
    if figure.test == "latency":
        return ["host_device_latency_sm"]
    peer = "device" if figure.scope == "solo" else "all"
    both = "_bidirectional" if figure.test in ("duplex", "kernel-duplex", "soak", "pipeline") else ""
    engine = "sm" if figure.test.startswith("kernel-") else "ce"
    ways = {"h2d": f"host_to_{peer}", "d2h": f"{peer}_to_host"}
    chosen = [ways[figure.direction]] if figure.direction in ways and not both else list(ways.values())
    return [f"{way}{both}_memcpy_{engine}" for way in chosen]


def _word(text: str) -> str:
    return quote(printable(text))


def _nvbandwidth(
    gpus: Sequence[Row],
    tests: Sequence[str],
    *,
    options: str = "",
    wrapper: str = "",
    numa: int | None = None,
) -> str:
    """With no `gpus` it tests all. Without -d it would move itself next to each GPU, undoing numactl."""
    program = (
        f"numactl --cpunodebind={numa} --membind={numa} nvbandwidth -d" if numa is not None else "nvbandwidth"
    )
    return _continued([_visible_devices(gpus), wrapper, program, options, f"-t {tests[0]}", *tests[1:]])


def _visible_devices(gpus: Sequence[Row]) -> str:
    uuids = [gpu["uuid"] for gpu in gpus]
    if not uuids or not all(uuids):
        return "CUDA_DEVICE_ORDER=PCI_BUS_ID"
    uuids = distinct(uuids)
    prefixes = [uuid[:UUID_PREFIX] for uuid in uuids]
    short = len(uuids) > 1 and len(set(prefixes)) == len(uuids)
    return "CUDA_VISIBLE_DEVICES=" + _word(",".join(prefixes if short else uuids))


def _continued(phrases: Sequence[str]) -> str:
    """Breaks a command with backslashes, so that it survives being copied from a printed page."""
    lines = [phrases[0]]
    for phrase in filter(None, phrases[1:]):
        if len(lines[-1]) + len(phrase) < LINE_WIDTH:
            lines[-1] += f" {phrase}"
        else:
            lines.append(f"  {phrase}")
    return " \\\n".join(lines)


def _lspci(addresses: Sequence[str], pattern: str) -> list[str]:
    return [f"lspci -vv -s {_word(address)} | grep -E {quote(pattern)}" for address in addresses]


def _smi(gpu: Row, pattern: str) -> str:
    return f"nvidia-smi -q -i {_word(gpu['uuid'] or gpu['pci'])} | grep -i {quote(pattern)}"


def _beside_first(gpus: list[Row], column: str) -> list[Row]:
    """numactl binds the whole process, so it can serve only GPUs with the same NUMA node."""
    return [gpu for gpu in gpus if gpu[column] == gpus[0][column]]


def _rate(case: Case) -> Recipe:
    figure, gpus = case.figure, case.gpus
    if figure.test == "host-memory":
        figure = figure._replace(scope="node")
    if figure.scope != "solo":
        gpus = [*gpus, *(gpu for gpu in case.node.gpus.values() if gpu not in gpus)]
    column = "far_numa" if figure.placement == "far" else "near_numa"
    numa = gpus[0][column] if figure.placement == "far" or gpus[0]["locality"] == "measured" else None
    if numa is not None:
        gpus = _beside_first(gpus, column)
    everything = len(gpus) == len(case.node.gpus) > 1
    line = _nvbandwidth([] if everything else gpus, nvbandwidth_tests(figure), numa=numa)
    shown = "all GPUs by PCI address" if everything else ", ".join(f"GPU {gpu['gpu']}" for gpu in gpus)
    outcome = (
        f"It gives GB/s for {shown}{', in that order' if len(gpus) > 1 else ''}. Compare with a good node."
    )
    if figure.test in TESTS_WITH_NO_COUNTERPART:
        outcome += f" nvbandwidth has no {figure.test} test: this is the nearest, and may not show the fault."
    return Recipe([line], outcome)


def _link(case: Case) -> Recipe:
    load = _nvbandwidth(case.gpus[:1], nvbandwidth_tests(COPY.towards("h2d")), options="-i 50")
    return Recipe(
        [f"{load} &", "sleep 5", *_lspci(case.link_ends, "LnkCap:|LnkSta:"), "wait"],
        f"For GPU {case.gpus[0]['gpu']}, as root: LnkCap is what each end supports and LnkSta what the link "
        "runs at. The copy keeps the link out of its idle state.",
    )


def _errors(case: Case) -> Recipe:
    counter = _smi(case.gpus[0], "replay")
    load = _nvbandwidth(case.gpus[:1], nvbandwidth_tests(Figure("duplex")), options="-i 20")
    return Recipe(
        [counter, load, counter, *_lspci(case.link_ends, "CESta:|UESta:")],
        f"For GPU {case.gpus[0]['gpu']}, as root: the replays rise, or a flag in CESta or UESta shows +.",
    )


def _missing(_: Case) -> Recipe:
    return Recipe(
        ["lspci -D -d 10de:", "nvidia-smi --query-gpu=pci.bus_id,uuid,serial --format=csv"],
        "The first lists the NVIDIA devices on the bus, and the second the GPUs that the driver has.",
    )


def _breakdown(case: Case) -> Recipe:
    tests = distinct([*nvbandwidth_tests(COPY), *nvbandwidth_tests(Figure("duplex"))])
    if case.figure.test in ("kernel-copy", "kernel-duplex", "latency", "device-copy"):
        tests += nvbandwidth_tests(case.figure._replace(scope="solo"))
    return Recipe(
        [_nvbandwidth(case.gpus, tests, wrapper="timeout 300"), "dmesg | grep -i xid"],
        "nvbandwidth verifies what it copies. Look for an error, a mismatch or a run that does not end, "
        "and as root for the driver's Xid lines.",
    )


def _locality(case: Case) -> Recipe:
    gpu = case.gpus[0]
    tests = nvbandwidth_tests(COPY)
    return Recipe(
        distinct(_nvbandwidth([gpu], tests, numa=gpu[column]) for column in ("near_numa", "far_numa")),
        f"For GPU {gpu['gpu']}: the first uses what the node calls near memory, and should be the faster.",
    )


def _duplex(case: Case) -> Recipe:
    tests = [*nvbandwidth_tests(COPY), *nvbandwidth_tests(Figure("duplex"))]
    return Recipe(
        [_nvbandwidth(case.gpus, tests)],
        "The two bidirectional figures should add up to well over either one-way figure.",
    )


def _overlap(case: Case) -> Recipe:
    return Recipe(
        [_nvbandwidth(case.gpus, nvbandwidth_tests(Figure("duplex"))), _smi(case.gpus[0], "display")],
        "nvbandwidth has no test of kernels beside copies. It shows whether the two directions overlap, "
        "and nvidia-smi whether a display is attached, which is a known cause.",
    )


def _unstable(case: Case) -> Recipe:
    tests = nvbandwidth_tests(case.figure._replace(scope="solo"))
    return Recipe(
        [_nvbandwidth(case.gpus, tests, options="-v -i 30 --loopCount 1")],
        "It prints each sample. On a steady link they agree within a few percent. Repeat it if they do.",
    )


#: By a finding's evidence.
RECIPES: dict[str, Callable[[Case], Recipe]] = {
    "inventory": _missing,
    "breakdown": _breakdown,
    "link-state": _link,
    "link-counters": _errors,
    "locality": _locality,
    "duplex": _duplex,
    "overlap": _overlap,
    "samples": _unstable,
}
