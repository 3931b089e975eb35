"""Decides what a node's picture shows: which GPUs share what, and which part is the limit or the fault."""

from __future__ import annotations

from linksurvey.report.drawing import UNKNOWN_SOCKET, Drawing, Mark, Part, Picture, Sockets, Uplink
from linksurvey.report.fleet import Group, Node
from linksurvey.report.metrics import COPY, FAR, TOGETHER, beside
from linksurvey.report.overview import GroupSummary
from linksurvey.report.verdict import Finding

RATES_BESIDE = {"with NIC": beside("nic"), "with drive": beside("drive")}
FAULT = Mark("fault")


def group_picture(group: Group) -> Picture:
    """Draws the group's example node, and marks the part that limits the node total."""
    node, summary = group.example, group.summary
    sockets = _sockets(node, summary)
    marks = _limit_marks(node, sockets, summary) if summary else {}
    drawing = Drawing(node, summary.direction if summary else "h2d", sockets, marks)
    return drawing.draw({"alone": COPY, "together": TOGETHER, **RATES_BESIDE})


def node_picture(node: Node, group: Group) -> Picture:
    """Draws the node, and marks the parts that make it fail.

    The numbers are for the direction of the first failure that is about a rate. They are uploads if there is
    no such failure, or if its rate has no direction, as with duplex.
    """
    sockets = _sockets(node, group.summary)
    failures = [finding for finding in node.bad_findings if finding.severity == "fail"]
    marks: dict[Part, Mark] = {}
    for finding in failures:
        marks |= _fault_marks(node, sockets, finding)
    directions = [finding.metric.direction for finding in failures if finding.metric]
    first_direction = directions[0] if directions else ""
    drawing = Drawing(node, first_direction or "h2d", sockets, marks)
    return drawing.draw({"alone": COPY, "together": TOGETHER, "far": FAR, **RATES_BESIDE})


def _socket_of(node: Node, gpu: int) -> int:
    socket = node.gpus[gpu]["socket"]
    return UNKNOWN_SOCKET if socket is None else int(socket)


def _sockets(node: Node, summary: GroupSummary | None) -> Sockets:
    """Returns the uplinks of each of the node's sockets, each with its GPUs, NICs and drives.

    `summary` is that of the node's group. It adds the shared uplinks that the PCIe tree does not show.
    """
    shared_uplinks = summary.shared if summary else []
    gpus_by_uplink: dict[tuple[int, str, object], list[int]] = {}
    for gpu in node.gpus:
        label, identity = _uplink_of(node, gpu, shared_uplinks)
        gpus_by_uplink.setdefault((_socket_of(node, gpu), label, identity), []).append(gpu)

    sockets: Sockets = {}
    if any(_socket_of(node, gpu) != UNKNOWN_SOCKET for gpu in node.gpus):
        # Start with the node's sockets, so that those without a GPU are drawn too. A virtual machine may
        # claim dozens, so this takes at most one more than there are GPUs.
        count = min(node.runs[-1]["sockets"] or 0, len(node.gpus) + 1)
        sockets = {socket: [] for socket in range(count)}
    for (socket, label, _), gpus in gpus_by_uplink.items():
        sockets.setdefault(socket, []).append(Uplink(gpus, label, _neighbours(node, gpus[0])))
    return sockets


def _neighbours(node: Node, gpu: int) -> dict[str, int]:
    """Counts the NICs and drives on the GPU's uplink, such as {"nic": 2}. A count of 0 is left out."""
    counts = {kind: node.neighbour_count(kind, gpu) for kind in ("nic", "drive")}
    return {kind: count for kind, count in counts.items() if count}


def _uplink_of(node: Node, gpu: int, shared_uplinks: list[list[int]]) -> tuple[str, object]:
    """Returns the label of the GPU's uplink, and a value that all GPUs on that uplink have in common.

    The label is "switch" if the PCIe tree shows that the GPU is behind a switch. Several switches in a row
    count as one. Otherwise the label is "shared" if `shared_uplinks` lists the GPU, and else it is empty, for
    a GPU that has the uplink to itself.
    """
    port = node.gpus[gpu]["root_port"]
    gpus_on_port = sum(other["root_port"] == port for other in node.gpus.values()) if port else 0
    # There must be a switch if the path has a second link, or if another device is on the same root port.
    if len(node.hops[gpu]) > 1 or gpus_on_port > 1 or _neighbours(node, gpu):
        return "switch", port
    for gpus in shared_uplinks:
        if gpu in gpus:
            return "shared", gpus[0]
    return "", gpu


def _limit_marks(node: Node, sockets: Sockets, summary: GroupSummary) -> dict[Part, Mark]:
    """Marks the parts that limit the node total. The result is empty for "copy-engine" and "unknown"."""
    if summary.limited_by == "link":
        # Being limited by each GPU's own link is the best case. The class "own" gives it a neutral colour.
        return {Part("link", gpu): Mark("limit own") for gpu in node.gpus}
    parts = []
    if summary.limited_by == "uplink":
        # The drawing looks an uplink up by its first GPU, so the marks on its other GPUs have no effect.
        parts = [Part("uplink", gpu) for gpus in summary.shared for gpu in gpus]
    elif summary.limited_by == "memory":
        parts = [Part("memory", socket) for socket in sockets]
    elif summary.limited_by == "socket-link":
        parts = [Part("socket-link")]
    return dict.fromkeys(parts, Mark("limit"))


def _fault_marks(node: Node, sockets: Sockets, finding: Finding) -> dict[Part, Mark]:
    """Marks the part that the finding points at. The first of these that applies decides:

    1. The hop that the finding names.
    2. The memory, if the finding's `limited_by` says so.
    3. The link between the sockets, if `limited_by` says so or the finding is about far memory.
    4. The uplink or the memory, if the low rate is one that depends on what the GPUs share.
    5. The finding's GPUs, and also their own links if the finding is about a link.
    """
    gpus = [gpu for gpu in finding.gpus if gpu in node.gpus]
    all_uplinks = [uplink for uplinks in sockets.values() for uplink in uplinks]
    # Find the switches above the finding's GPUs. Only an uplink with a label is drawn with a switch.
    switches = [uplink for uplink in all_uplinks if uplink.label and set(uplink.gpus) & set(gpus)]
    if finding.hop:
        # A link that is too slow or too narrow is labelled with its state, such as "gen5x8".
        link = Mark("fault", note=finding.hop.trained if finding.evidence == "link-state" else "")
        # The hop is a GPU's own link if that GPU is its lower end. Otherwise it is an uplink. If the picture
        # has no switch to put that mark on, the own links of the finding's GPUs get it.
        directly_below = [gpu for gpu in gpus if node.gpus[gpu]["pci"] == finding.hop.lower_pci]
        if switches and not directly_below:
            return {Part("uplink", switch.gpus[0]): link for switch in switches}
        return _gpu_marks(directly_below or gpus, link)

    metric = finding.metric or COPY
    if finding.limited_by == "memory":
        return _memory_marks(node, gpus)
    is_about_far_memory = metric.placement == "far" or finding.evidence == "locality"
    if finding.limited_by == "socket-link" or is_about_far_memory:
        return {Part("socket-link"): FAULT}
    # A low rate in a pair, together or beside a load points at what is shared. That is the uplink if there
    # is exactly one switch above the GPUs. Otherwise it is the host's memory, if there are several GPUs.
    is_under_contention = metric.scope != "alone" or metric.test == "beside"
    if is_under_contention and len(switches) == 1:
        return {Part("uplink", switches[0].gpus[0]): FAULT}
    if metric.test == "host-memory" or (is_under_contention and len(gpus) > 1):
        return _memory_marks(node, gpus)
    return _gpu_marks(gpus, link=FAULT if finding.is_about_link else None)


def _memory_marks(node: Node, gpus: list[int]) -> dict[Part, Mark]:
    """Marks the memory of each socket that has one of these GPUs as faulty."""
    return {Part("memory", _socket_of(node, gpu)): FAULT for gpu in gpus}


def _gpu_marks(gpus: list[int], link: Mark | None) -> dict[Part, Mark]:
    """Marks the GPUs as faulty. With `link`, their own links get that mark."""
    marks = {Part("gpu", gpu): FAULT for gpu in gpus}
    if link:
        marks |= {Part("link", gpu): link for gpu in gpus}
    return marks
