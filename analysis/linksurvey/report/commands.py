"""Shell commands with which a vendor can reproduce a finding."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from shlex import quote

from linksurvey.report.fleet import Node, Row
from linksurvey.report.metrics import COPY, DUPLEX, Metric
from linksurvey.report.text import distinct, printable
from linksurvey.report.verdict import Finding

TESTS_WITH_NO_COUNTERPART = ("pipeline", "pageable", "host-memory", "loaded-copy", "beside")
TESTS_IN_BOTH_DIRECTIONS = ("duplex", "kernel-duplex", "soak", "pipeline")
LINE_WIDTH = 88
UUID_PREFIX = len("GPU-01234567")  #: CUDA accepts the start of a UUID in place of the whole


@dataclass(frozen=True)
class Recipe:
    commands: list[str]
    outcome: str  #: What to look for


@dataclass(frozen=True)
class Case:
    """A finding that a recipe has to reproduce."""

    node: Node
    finding: Finding
    gpus: list[Row]  #: Those that the finding names, or all if it names none

    @property
    def metric(self) -> Metric:
        return self.finding.metric or COPY

    @property
    def link_ends(self) -> list[str]:
        """The PCI addresses at both ends of the faulty link, or else of every link above the first GPU."""
        if self.finding.hop:
            return distinct([self.finding.hop.lower_pci, self.finding.hop.upper_pci])
        gpu = self.gpus[0]
        addresses = [gpu["pci"]]
        for hop in self.node.hops[gpu["gpu"]]:
            addresses += [hop["lower_pci"], hop["upper_pci"]]
        return distinct(addresses)


def recipe(node: Node, finding: Finding, positions: Sequence[int]) -> Recipe:
    """The commands that show the finding with NVIDIA's and Linux's own tools.

    `positions` holds every GPU that has a finding of this kind. The finding's own GPUs are put first.
    """
    ordered = dict.fromkeys([*finding.gpus, *positions])
    gpus = [node.gpus[gpu] for gpu in ordered if gpu in node.gpus]
    case = Case(node, finding, gpus or list(node.gpus.values()))
    if not case.gpus:
        return _missing(case)
    make_recipe = RECIPES.get(finding.evidence, _rate)
    return make_recipe(case)


def retest_commands(node: Node) -> list[str]:
    """Commands that repeat the failed checks with linksurvey, and print each of their values."""
    options = node.faults[0].retest.split() if node.faults else []
    name = _word(node.name)
    # A line may be broken before each option, but not between an option and its value.
    phrases = re.split(r" (?=--)", " ".join(map(_word, options)))
    run = ["linksurvey run", *phrases, f"--node-name {name}", "-o retest.h5"]
    return [_continued(run), f"linksurvey check retest.h5 --explain {name}"]


def nvbandwidth_tests(metric: Metric) -> list[str]:
    """The tests that come closest to the metric, such as "host_to_device_memcpy_ce"."""
    if metric.test == "device-copy":
        return ["device_local_copy"]
    if metric.test == "latency":
        return ["host_device_latency_sm"]
    gpus = "device" if metric.scope == "alone" else "all"
    engine = "sm" if metric.test.startswith("kernel-") else "ce"
    routes = {"h2d": f"host_to_{gpus}", "d2h": f"{gpus}_to_host"}
    if metric.test in TESTS_IN_BOTH_DIRECTIONS:
        return [f"{route}_bidirectional_memcpy_{engine}" for route in routes.values()]
    directions = [metric.direction] if metric.direction in routes else list(routes)
    return [f"{routes[direction]}_memcpy_{engine}" for direction in directions]


def _word(text: str) -> str:
    """Makes any text one word for the shell."""
    return quote(printable(text))


def _nvbandwidth(
    gpus: Sequence[Row],
    tests: Sequence[str],
    *,
    options: str = "",
    wrapper: str = "",
    numa: int | None = None,
) -> str:
    """If `gpus` is empty, the command tests all GPUs."""
    program = "nvbandwidth"
    if numa is not None:
        # Without -d, nvbandwidth would move itself next to each GPU and undo what numactl did.
        program = f"numactl --cpunodebind={numa} --membind={numa} nvbandwidth -d"
    return _continued([_visible_devices(gpus), wrapper, program, options, f"-t {tests[0]}", *tests[1:]])


def _visible_devices(gpus: Sequence[Row]) -> str:
    """The variable that makes CUDA use these GPUs. Without their UUIDs it uses all GPUs, in PCI order."""
    if not _have_uuids(gpus):
        return "CUDA_DEVICE_ORDER=PCI_BUS_ID"
    uuids = distinct(gpu["uuid"] for gpu in gpus)
    # Several whole UUIDs would not fit on a line, so they are shortened if that keeps them apart.
    prefixes = distinct(uuid[:UUID_PREFIX] for uuid in uuids)
    can_shorten = len(uuids) > 1 and len(prefixes) == len(uuids)
    return "CUDA_VISIBLE_DEVICES=" + _word(",".join(prefixes if can_shorten else uuids))


def _have_uuids(gpus: Sequence[Row]) -> bool:
    """An imported log has none."""
    return bool(gpus) and all(gpu["uuid"] for gpu in gpus)


def _continued(phrases: Sequence[str]) -> str:
    """Joins the phrases of a command, and breaks it with backslashes so that it fits a printed page."""
    lines = [phrases[0]]
    for phrase in filter(None, phrases[1:]):
        if len(lines[-1]) + len(phrase) < LINE_WIDTH:
            lines[-1] += f" {phrase}"
        else:
            lines.append(f"  {phrase}")
    return " \\\n".join(lines)


def _lspci(addresses: Sequence[str], pattern: str) -> list[str]:
    return [f"lspci -vv -s {_word(address)} | grep -E {quote(pattern)}" for address in addresses]


def _smi_id(gpu: Row) -> str:
    return _word(gpu["uuid"] or gpu["pci"])


def _smi(gpu: Row, pattern: str) -> str:
    return f"nvidia-smi -q -i {_smi_id(gpu)} | grep -i {quote(pattern)}"


def _rate(case: Case) -> Recipe:
    """One call of nvbandwidth that measures the rate which was low."""
    metric, gpus = case.metric, case.gpus
    if metric.test == "host-memory":
        metric = metric._replace(scope="together")  # Only all GPUs together can use up the host's memory.
    if metric.scope == "together":
        gpus = gpus + [gpu for gpu in case.node.gpus.values() if gpu not in gpus]

    # nvbandwidth finds near memory by itself, unless the machine hides which memory is near.
    must_bind = metric.placement == "far" or gpus[0]["locality"] == "measured"
    numa_column = "far_numa" if metric.placement == "far" else "near_numa"
    numa = gpus[0][numa_column] if must_bind else None
    if numa is not None:
        # numactl binds the whole process, so one command can test only the GPUs of one NUMA node.
        gpus = [gpu for gpu in gpus if gpu[numa_column] == numa]

    is_whole_node = len(gpus) > 1 and len(gpus) == len(case.node.gpus)
    if is_whole_node or not _have_uuids(gpus):
        gpus = []  # The command then tests all GPUs.
    command = _nvbandwidth(gpus, nvbandwidth_tests(metric), numa=numa)
    return Recipe([command], _how_to_read(case.metric, gpus))


def _how_to_read(metric: Metric, gpus: list[Row]) -> str:
    """Says what nvbandwidth prints, and how to compare it with the limit. No `gpus` stands for all."""
    unit = "ns" if metric.test == "latency" else "GB/s"
    names = ", ".join(f"GPU {gpu['gpu']}" for gpu in gpus) or "all GPUs, in the order of their PCI addresses"
    order = ", in that order" if len(gpus) > 1 else ""
    words = f"It prints {unit} for {names}{order}."
    if metric.test in TESTS_WITH_NO_COUNTERPART:
        return (
            f"{words} nvbandwidth has no {metric.test} test. This is the nearest, and may not show the fault."
        )
    if metric.test in TESTS_IN_BOTH_DIRECTIONS:
        words += " Add up the two directions."
    if metric.scope != "alone":
        words += " Add up the rates of the GPUs that the finding names."
    return f"{words} Compare the result with the number to beat."


def _link(case: Case) -> Recipe:
    load = _nvbandwidth(case.gpus[:1], nvbandwidth_tests(COPY.towards("h2d")), options="-i 50")
    return Recipe(
        [f"{load} &", "sleep 5", *_lspci(case.link_ends, "LnkCap:|LnkSta:"), "wait"],
        f"Run it as root. It tests GPU {case.gpus[0]['gpu']}. LnkCap is what each end supports, and LnkSta "
        "is the link's present state. The copy keeps the link from dropping to its idle speed.",
    )


_JUDGE_BY_RETEST = (
    "A healthy link has a few errors, and its limit grows with the data that it moves. So prove the "
    "repair with linksurvey, which works out the limit for its own run."
)


def _errors(case: Case) -> Recipe:
    """Reads the link's error counters before and after a load."""
    gpu = case.gpus[0]
    replays = _smi(gpu, "replay")
    load = _nvbandwidth([gpu], nvbandwidth_tests(DUPLEX), options="-i 20")
    # A GPU on C2C also has one PCIe lane. If the errors were on that lane, the finding names its hop.
    if gpu["host_link"] == "c2c" and not case.finding.hop:
        counters = [f"nvidia-smi c2c -e -i {_smi_id(gpu)}", replays]
        return Recipe(
            [*counters, load, *counters],
            f"It tests GPU {gpu['gpu']}, which copies over C2C. The errors still occur if any of the counts "
            f"rises. {_JUDGE_BY_RETEST}",
        )
    return Recipe(
        [replays, load, replays, *_lspci(case.link_ends, "CESta:|UESta:")],
        f"Run it as root. It tests GPU {gpu['gpu']}. The errors still occur if the number of replays "
        f"rises, or if a flag in CESta or UESta shows +. {_JUDGE_BY_RETEST}",
    )


def _missing(_: Case) -> Recipe:
    return Recipe(
        ["lspci -D -d 10de:", "nvidia-smi --query-gpu=pci.bus_id,uuid,serial --format=csv"],
        "The first lists the NVIDIA devices on the bus, and the second the GPUs that the driver has.",
    )


def _breakdown(case: Case) -> Recipe:
    """For a hang, an error, wrong data or a health event."""
    tests = distinct([*nvbandwidth_tests(COPY), *nvbandwidth_tests(DUPLEX)])
    if case.metric.test in ("kernel-copy", "kernel-duplex", "latency", "device-copy"):
        tests += nvbandwidth_tests(case.metric._replace(scope="alone"))
    return Recipe(
        [_nvbandwidth(case.gpus, tests, wrapper="timeout 300"), "dmesg | grep -i xid"],
        "nvbandwidth verifies what it copies. Look for an error, a mismatch or a run that does not end. "
        "As root, dmesg shows the driver's Xid errors.",
    )


def _locality(case: Case) -> Recipe:
    gpu = case.gpus[0]
    tests = nvbandwidth_tests(COPY)
    return Recipe(
        distinct(_nvbandwidth([gpu], tests, numa=gpu[column]) for column in ("near_numa", "far_numa")),
        f"Both test GPU {gpu['gpu']}. The first uses the memory that the firmware calls near, so it should "
        "be the faster one.",
    )


def _duplex(case: Case) -> Recipe:
    tests = [*nvbandwidth_tests(COPY), *nvbandwidth_tests(DUPLEX)]
    return Recipe(
        [_nvbandwidth(case.gpus, tests)],
        "The two bidirectional rates should add up to much more than either one-way rate.",
    )


def _overlap(case: Case) -> Recipe:
    return Recipe(
        [_nvbandwidth(case.gpus, nvbandwidth_tests(DUPLEX)), _smi(case.gpus[0], "display")],
        "nvbandwidth has no test of kernels beside copies. It shows whether the two directions overlap. "
        "nvidia-smi shows whether a display is attached, which is a known cause.",
    )


def _unstable(case: Case) -> Recipe:
    tests = nvbandwidth_tests(case.metric._replace(scope="alone"))
    return Recipe(
        [_nvbandwidth(case.gpus, tests, options="-v -i 30 --loopCount 1")],
        "It prints each sample. On a steady link they agree within a few percent. The fault comes and goes, "
        "so run it several times.",
    )


#: The recipe for each kind of a finding's `evidence`. Any other kind is shown by a rate.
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
