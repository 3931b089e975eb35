"""Shell commands with which a vendor can reproduce a finding."""

from __future__ import annotations

import re
import textwrap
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
CRITERIA_WIDTH = LINE_WIDTH - len("' > retest.toml")
UUID_PREFIX = len("GPU-01234567")  #: CUDA accepts the start of a UUID in place of the whole


@dataclass(frozen=True)
class Recipe:
    """Commands that show a fault without linksurvey, and what to look for in their output."""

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
        """The metric that the finding is about. If it names none, this is `copy` alone with near memory."""
        return self.finding.metric or COPY

    @property
    def link_ends(self) -> list[str]:
        """The PCI addresses at both ends of the hop that the finding names.

        If it names no hop, these are the addresses of the first GPU and of both ends of all its hops.
        """
        if self.finding.hop:
            return distinct([self.finding.hop.lower_pci, self.finding.hop.upper_pci])
        gpu = self.gpus[0]
        addresses = [gpu["pci"]]
        for hop in self.node.hops[gpu["gpu"]]:
            addresses += [hop["lower_pci"], hop["upper_pci"]]
        return distinct(addresses)


def recipe(node: Node, finding: Finding, positions: Sequence[int]) -> Recipe:
    """Returns the commands that show the finding with NVIDIA's and Linux's own tools.

    `positions` holds the GPUs of all the node's findings with this code and severity. The finding's own GPUs
    are put first, because some recipes test only the first GPU. If the node reported none of those GPUs, or
    no GPU is named, all of its GPUs are used.
    """
    ordered = dict.fromkeys([*finding.gpus, *positions])
    gpus = [node.gpus[gpu] for gpu in ordered if gpu in node.gpus]
    case = Case(node, finding, gpus or list(node.gpus.values()))
    if not case.gpus:  # The node reported no GPU at all, so there is nothing to test.
        return _missing_gpu_recipe(case)
    make_recipe = RECIPES.get(finding.evidence, _rate_recipe)
    return make_recipe(case)


def retest_commands(node: Node, criteria_lines: Sequence[str]) -> list[str]:
    """Returns the commands that repeat the node's worst checks, and then print all values.

    If there are `criteria_lines`, the first command writes them to a criteria file, which the others use.
    """
    # A finding's `retest` options cover the whole node, so those of the first finding are enough.
    options = node.bad_findings[0].retest.split() if node.bad_findings else []
    name = _shell_word(node.name)
    # A line may be broken before each option, but not between an option and its value.
    phrases = re.split(r" (?=--)", " ".join(map(_shell_word, options)))
    criteria = "--criteria retest.toml" if criteria_lines else ""
    run = _join_and_wrap(
        ["linksurvey run", *phrases, criteria, f"--node-name {name}", "-o retest.h5 --force"]
    )
    check = _join_and_wrap(["linksurvey check retest.h5", criteria, f"--explain {name}"])
    return [_write_criteria(criteria_lines), run, check] if criteria_lines else [run, check]


def nvbandwidth_tests(metric: Metric) -> list[str]:
    """Names the nvbandwidth tests that come closest to the metric, such as "host_to_device_memcpy_ce".

    A metric with no direction gets the tests of both directions.
    """
    if metric.test == "device-copy":
        return ["device_local_copy"]
    if metric.test == "latency":
        return ["host_device_latency_sm"]
    # In nvbandwidth's names, "device" is one GPU at a time, and "all" is all GPUs at once. With "sm" a kernel
    # copies, and with "ce" the copy engine.
    gpus = "device" if metric.scope == "alone" else "all"
    engine = "sm" if metric.test.startswith("kernel-") else "ce"
    routes = {"h2d": f"host_to_{gpus}", "d2h": f"{gpus}_to_host"}
    if metric.test in TESTS_IN_BOTH_DIRECTIONS:
        return [f"{route}_bidirectional_memcpy_{engine}" for route in routes.values()]
    directions = [metric.direction] if metric.direction in routes else list(routes)
    return [f"{routes[direction]}_memcpy_{engine}" for direction in directions]


def _shell_word(text: str) -> str:
    """Makes any text one word for the shell."""
    return quote(printable(text))


def _write_criteria(lines: Sequence[str]) -> str:
    """Returns a command that writes retest.toml, with these lines in a class that matches any node."""
    # A long line holds a list, which TOML allows to be broken.
    wrapped = [textwrap.fill(printable(line), CRITERIA_WIDTH, subsequent_indent="  ") for line in lines]
    text = "\n".join(["[[class]]", *wrapped])
    return f"echo {quote(text)} > retest.toml"


def _nvbandwidth(
    gpus: Sequence[Row],
    tests: Sequence[str],
    *,
    options: str = "",
    wrapper: str = "",
    numa: int | None = None,
) -> str:
    """Returns the command that runs these nvbandwidth tests on `gpus`.

    It tests all GPUs if `gpus` is empty or a UUID is unknown. `wrapper` is a command that runs it, such as
    "timeout 300". `numa` binds it to the processors and the memory of that NUMA node.
    """
    program = "nvbandwidth"
    if numa is not None:
        # Without -d, nvbandwidth would move itself next to each GPU and undo what numactl did.
        program = f"numactl --cpunodebind={numa} --membind={numa} nvbandwidth -d"
    return _join_and_wrap([_visible_devices(gpus), wrapper, program, options, f"-t {tests[0]}", *tests[1:]])


def _visible_devices(gpus: Sequence[Row]) -> str:
    """Returns the shell assignment that makes CUDA use only these GPUs.

    If `gpus` is empty or a UUID is unknown, the assignment only puts all GPUs into PCI order.
    """
    if not _have_uuids(gpus):
        return "CUDA_DEVICE_ORDER=PCI_BUS_ID"
    uuids = distinct(gpu["uuid"] for gpu in gpus)
    # Several whole UUIDs would not fit on a line, so they are shortened if that keeps them apart.
    prefixes = distinct(uuid[:UUID_PREFIX] for uuid in uuids)
    can_shorten = len(uuids) > 1 and len(prefixes) == len(uuids)
    return "CUDA_VISIBLE_DEVICES=" + _shell_word(",".join(prefixes if can_shorten else uuids))


def _have_uuids(gpus: Sequence[Row]) -> bool:
    """Whether there is at least one GPU, and each has a UUID. The GPUs of an imported log have none."""
    return bool(gpus) and all(gpu["uuid"] for gpu in gpus)


def _join_and_wrap(phrases: Sequence[str]) -> str:
    """Joins the phrases of a command, and breaks it with backslashes so that it fits a printed page.

    A phrase is never split. Empty phrases after the first are skipped.
    """
    lines = [phrases[0]]
    for phrase in filter(None, phrases[1:]):
        if len(lines[-1]) + len(phrase) < LINE_WIDTH:
            lines[-1] += f" {phrase}"
        else:
            lines.append(f"  {phrase}")
    return " \\\n".join(lines)


def _lspci_greps(addresses: Sequence[str], pattern: str) -> list[str]:
    """Returns a command for each PCI address, which prints the lines of `lspci -vv` that match."""
    return [f"lspci -vv -s {_shell_word(address)} | grep -E {quote(pattern)}" for address in addresses]


def _smi_id(gpu: Row) -> str:
    """Returns the word that selects this GPU in `nvidia-smi -i`: its UUID, or else its PCI address."""
    return _shell_word(gpu["uuid"] or gpu["pci"])


def _smi_grep(gpu: Row, pattern: str) -> str:
    """Returns a command that prints the matching lines of what `nvidia-smi -q` says about the GPU."""
    return f"nvidia-smi -q -i {_smi_id(gpu)} | grep -i {quote(pattern)}"


def _rate_recipe(case: Case) -> Recipe:
    """Measures the finding's rate with one nvbandwidth command, or else the nearest rate that it can test.

    The command tests the finding's GPUs, and for a rate together the node's other GPUs as well. If it has to
    be bound to a NUMA node, it keeps only the GPUs that use the same NUMA node as the first.
    """
    metric, gpus = case.metric, case.gpus
    if metric.test == "host-memory":
        metric = metric._replace(scope="together")  # Only all GPUs together can use up the host's memory.
    if metric.scope == "together":
        # The node's other GPUs must copy too. The finding's own GPUs stay first.
        gpus = gpus + [gpu for gpu in case.node.gpus.values() if gpu not in gpus]

    # nvbandwidth uses near memory by itself. So it is bound to a NUMA node only for far memory, or if the
    # machine hides which memory is near, so that the survey had to find that out by trials.
    near_memory_is_hidden = gpus[0]["locality"] == "measured"
    must_bind = metric.placement == "far" or near_memory_is_hidden
    numa_column = "far_numa" if metric.placement == "far" else "near_numa"
    numa = gpus[0][numa_column] if must_bind else None
    if numa is not None:
        # numactl binds the whole process, so one command can test only the GPUs of one NUMA node.
        gpus = [gpu for gpu in gpus if gpu[numa_column] == numa]

    # The command names no GPU, and so tests them all, if that is what is wanted or if a UUID is missing.
    is_all_of_several_gpus = len(gpus) > 1 and len(gpus) == len(case.node.gpus)
    if is_all_of_several_gpus or not _have_uuids(gpus):
        gpus = []
    # The size is given because a small buffer fits the processor's cache, and can then hide slow memory.
    command = _nvbandwidth(gpus, nvbandwidth_tests(metric), options="-b 512", numa=numa)
    return Recipe([command], _how_to_read(case.metric, gpus))


def _how_to_read(metric: Metric, gpus: list[Row]) -> str:
    """Says what nvbandwidth prints, and how to compare it with the limit.

    `gpus` are those that the command tests. An empty list means all GPUs of the node.
    """
    unit = "ns" if metric.test == "latency" else "GB/s"
    names = ", ".join(f"GPU {gpu['gpu']}" for gpu in gpus) or "all GPUs, in the order of their PCI addresses"
    order = ", in that order" if len(gpus) > 1 else ""
    words = f"The command prints {unit} for {names}{order}."
    if len(gpus) == 1:
        words += " nvbandwidth calls it device 0."
    if metric.test in TESTS_WITH_NO_COUNTERPART:
        return (
            f"{words} nvbandwidth has no {metric.test} test. This is the nearest, and may not show the fault."
        )
    if metric.test in TESTS_IN_BOTH_DIRECTIONS:
        words += " Add up the two directions."
    if metric.scope != "alone":
        words += " Add up the rates of the GPUs that the finding names."
    return f"{words} Compare the result with the number to beat."


def _link_state_recipe(case: Case) -> Recipe:
    """Reads the speed and width of the suspected links, while the first GPU uploads in the background."""
    # The copy has to outlast the sleep, whatever buffer size this version of nvbandwidth has by default.
    load = _nvbandwidth(case.gpus[:1], nvbandwidth_tests(COPY.towards("h2d")), options="-b 512 -i 50")
    return Recipe(
        [f"{load} &", "sleep 5", *_lspci_greps(case.link_ends, "LnkCap:|LnkSta:"), "wait"],
        f"Run these commands as root. They test GPU {case.gpus[0]['gpu']}. LnkCap is what each end supports, "
        "and LnkSta is the link's present state. The copy keeps the link from dropping to its idle speed.",
    )


_JUDGE_BY_RETEST = "Prove the repair with linksurvey, which works out the limits for its own run."


def _link_errors_recipe(case: Case) -> Recipe:
    """Reads the error counters of the first GPU's link before and after a duplex load.

    For PCIe, these are the replays, and the error flags in lspci are shown at the end. For C2C, they are the
    C2C errors and the replays.
    """
    gpu = case.gpus[0]
    replays = _smi_grep(gpu, "replay")
    load = _nvbandwidth([gpu], nvbandwidth_tests(DUPLEX), options="-i 20")
    # A GPU on C2C also has one PCIe lane. If the errors were on that lane, the finding names its hop.
    errors_are_on_c2c = gpu["host_link"] == "c2c" and not case.finding.hop
    if errors_are_on_c2c:
        counters = [f"nvidia-smi c2c -e -i {_smi_id(gpu)}", replays]
        return Recipe(
            [*counters, load, *counters],
            f"These commands test GPU {gpu['gpu']}, which copies over C2C. Compare the counts before and "
            f"after the copies. A healthy link adds only a few. {_JUDGE_BY_RETEST}",
        )
    return Recipe(
        [replays, load, replays, *_lspci_greps(case.link_ends, "CESta:|UESta:")],
        f"Run these commands as root. They test GPU {gpu['gpu']}. Compare the two counts of replays. "
        "A healthy link adds only a few. A + in CESta or UESta shows which kind of error has occurred, but "
        f"not how often. {_JUDGE_BY_RETEST}",
    )


def _missing_gpu_recipe(_: Case) -> Recipe:
    """Lists the GPUs on the PCI bus and those that the driver has, so that the two can be compared."""
    return Recipe(
        ["lspci -D -d 10de:", "nvidia-smi --query-gpu=pci.bus_id,uuid,serial --format=csv"],
        "The first command lists the NVIDIA devices on the bus, and the second the GPUs that the driver has. "
        "Both should show every GPU.",
    )


def _breakdown_recipe(case: Case) -> Recipe:
    """Provokes a hang, an error, wrong data or a health event with copies, and then shows the Xid errors."""
    tests = distinct([*nvbandwidth_tests(COPY), *nvbandwidth_tests(DUPLEX)])
    # If the GPU broke down in a test that is not a plain copy, add nvbandwidth's version of that test.
    if case.metric.test in ("kernel-copy", "kernel-duplex", "latency", "device-copy"):
        tests += nvbandwidth_tests(case.metric._replace(scope="alone"))
    return Recipe(
        [_nvbandwidth(case.gpus, tests, wrapper="timeout 300"), "dmesg | grep -i xid"],
        "nvbandwidth verifies what it copies. Look for an error, a mismatch or a run that does not end. "
        "As root, dmesg shows the driver's Xid errors.",
    )


def _locality_recipe(case: Case) -> Recipe:
    """Measures the first GPU's copies twice: with its near memory, and with its far memory."""
    gpu = case.gpus[0]
    tests = nvbandwidth_tests(COPY)
    return Recipe(
        distinct(_nvbandwidth([gpu], tests, numa=gpu[column]) for column in ("near_numa", "far_numa")),
        f"Both test GPU {gpu['gpu']}. The first uses the memory that the firmware calls near, so it should "
        "be the faster one.",
    )


def _duplex_recipe(case: Case) -> Recipe:
    """Measures each direction alone and then both at once, so that the rates can be compared."""
    tests = [*nvbandwidth_tests(COPY), *nvbandwidth_tests(DUPLEX)]
    return Recipe(
        [_nvbandwidth(case.gpus, tests)],
        "The two bidirectional rates should add up to much more than either one-way rate.",
    )


def _overlap_recipe(case: Case) -> Recipe:
    """Reproduces, as far as nvbandwidth can, that copies do not overlap with kernels.

    nvbandwidth has no such test, so the recipe runs its duplex test. It also shows whether a display is
    attached to the first GPU.
    """
    return Recipe(
        [_nvbandwidth(case.gpus, nvbandwidth_tests(DUPLEX)), _smi_grep(case.gpus[0], "display")],
        "nvbandwidth has no test of kernels beside copies. It shows whether the two directions overlap. "
        "nvidia-smi shows whether a display is attached, which is a known cause.",
    )


def _unstable_recipe(case: Case) -> Recipe:
    """Prints 30 samples of one copy each, so that a rate which varies can be seen."""
    tests = nvbandwidth_tests(case.metric._replace(scope="alone"))
    return Recipe(
        [_nvbandwidth(case.gpus, tests, options="-v -i 30 --loopCount 1")],
        "The command prints each sample. On a steady link they agree within a few percent. The fault comes "
        "and goes, so run it several times.",
    )


#: The recipe for each kind of a finding's `evidence`. Any other kind is shown by a rate.
RECIPES: dict[str, Callable[[Case], Recipe]] = {
    "inventory": _missing_gpu_recipe,
    "breakdown": _breakdown_recipe,
    "link-state": _link_state_recipe,
    "link-counters": _link_errors_recipe,
    "locality": _locality_recipe,
    "duplex": _duplex_recipe,
    "overlap": _overlap_recipe,
    "samples": _unstable_recipe,
}
