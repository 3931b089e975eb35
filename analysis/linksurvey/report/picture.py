"""A node as a drawing: memory, sockets, switches and GPUs, with the measured rates on their links."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from linksurvey.report.figures import COPY, FAR, TOGETHER, Figure
from linksurvey.report.fleet import Fleet, Group, Node
from linksurvey.report.text import rate
from linksurvey.report.verdict import Finding

# In units of the drawing, in which text is 10 high.
LEAST_WIDTH, MARGIN, LEAST_SLOT, LARGEST_SLOT = 400, 50, 34, 70
BOX_HEIGHT, LINE_HEIGHT = 15, 13
MEMORY_Y, SOCKET_Y, SWITCH_Y, GPU_Y = 1, 33, 67, 97
#: In GPUs' widths: a socket needs room for its label, and two need room for their link's.
LEAST_SOCKET_SLOTS = 3


class Box(NamedTuple):
    x: float
    y: float
    width: float
    label: str
    style: str


class Line(NamedTuple):
    path: str
    style: str


class Label(NamedTuple):
    x: float
    y: float
    text: str
    style: str = ""


@dataclass
class Picture:
    node: Node
    direction: str
    width: float = LEAST_WIDTH
    height: float = 0
    boxes: list[Box] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)

    @property
    def is_wide(self) -> bool:
        return self.width > LEAST_WIDTH


@dataclass(frozen=True)
class Uplink:
    gpus: list[int]
    label: str  #: Of its switch; empty for one GPU straight on its socket


class Part(NamedTuple):
    """Something that can be marked. A socket's memory has its socket, and an uplink its first GPU."""

    kind: str  #: "gpu", or one of the limits: "link", "uplink", "memory" or "socket-link"
    place: int | None = None


class Mark(NamedTuple):
    style: str
    note: str = ""


Sockets = dict[int, list[Uplink]]  #: -1 where the socket is not known


def group_picture(fleet: Fleet, group: Group) -> Picture:
    """Its typical node, with what limits the group marked."""
    node, summary = group.example, group.summary
    sockets = _sockets(node, group)
    marks = {}
    if summary:
        shared = {gpu for gpus in summary.shared for gpu in gpus}
        style = "limit own" if summary.limited_by == "link" else "limit"  # The best that a node can do
        places = {"link": node.gpus, "uplink": shared, "memory": sockets, "socket-link": [None]}
        marks = {Part(summary.limited_by, place): Mark(style) for place in places.get(summary.limited_by, [])}
    picture = Picture(node, summary.direction if summary else "h2d")
    return _Drawing(fleet, picture, sockets, marks).draw({"alone": COPY, "together": TOGETHER})


def fault_picture(fleet: Fleet, node: Node, group: Group) -> Picture:
    sockets = _sockets(node, group)
    failures = [finding for finding in node.faults if finding.severity == "fail"]
    marks = {
        part: mark for finding in failures for part, mark in _parts_at_fault(node, sockets, finding).items()
    }
    directions = (finding.figure.direction for finding in failures if finding.figure)
    picture = Picture(node, "d2h" if next(directions, "") == "d2h" else "h2d")
    return _Drawing(fleet, picture, sockets, marks).draw({"alone": COPY, "together": TOGETHER, "far": FAR})


def _socket_of(node: Node, gpu: int) -> int:
    socket = node.gpus[gpu]["socket"]
    return -1 if socket is None else int(socket)


def _sockets(node: Node, group: Group) -> Sockets:
    """Switches in a row are drawn as one. GPUs that were only measured to share an uplink get one too."""
    measured = {gpu: gpus[0] for gpus in (group.summary.shared if group.summary else []) for gpu in gpus}
    ports = [gpu["root_port"] for gpu in node.gpus.values()]
    members: dict[tuple[int, str, object], list[int]] = {}
    for position, gpu in node.gpus.items():
        port = gpu["root_port"]
        key: tuple[str, object] = ("", position)
        if len(node.hops[position]) > 1 or (port and ports.count(port) > 1):
            key = ("switch", port)
        elif position in measured:
            key = ("shared", measured[position])
        members.setdefault((_socket_of(node, position), *key), []).append(position)
    known = any(socket >= 0 for socket, _, _ in members)
    sockets: Sockets = {
        socket: [] for socket in range(min(node.runs[-1]["sockets"] or 0, len(ports) + 1) * known)
    }
    for (socket, label, _), gpus in members.items():
        sockets.setdefault(socket, []).append(Uplink(gpus, label))
    return sockets


def _parts_at_fault(node: Node, sockets: Sockets, finding: Finding) -> dict[Part, Mark]:
    """From what the finding says of its hop and its figure."""
    gpus = [gpu for gpu in finding.gpus if gpu in node.gpus]
    uplinks = [u for each in sockets.values() for u in each if u.label and set(u.gpus) & set(gpus)]
    figure = finding.figure or COPY
    fault = Mark("fault")
    if finding.hop:
        own = [gpu for gpu in gpus if node.gpus[gpu]["pci"] == finding.hop.lower_pci]
        trained = Mark("fault", finding.hop.trained if finding.evidence == "link-state" else "")
        if own or not uplinks:
            return {
                Part(kind, gpu): trained if kind == "link" else fault
                for gpu in own or gpus
                for kind in ("link", "gpu")
            }
        return {Part("uplink", uplink.gpus[0]): trained for uplink in uplinks}
    if figure.placement == "far" or finding.evidence == "locality":
        return {Part("socket-link"): fault}
    if figure.test == "host-memory" or (figure.scope != "solo" and len(uplinks) != 1 and len(gpus) > 1):
        return {Part("memory", _socket_of(node, gpu)): fault for gpu in gpus}
    if figure.scope != "solo" and uplinks:
        return {Part("uplink", uplinks[0].gpus[0]): fault}
    kinds = ("gpu", "link") if finding.evidence.startswith("link") else ("gpu",)
    return {Part(kind, gpu): fault for gpu in gpus for kind in kinds}


class _Drawing:
    def __init__(self, fleet: Fleet, picture: Picture, sockets: Sockets, marks: dict[Part, Mark]) -> None:
        self._fleet, self._picture, self._sockets, self._marks = fleet, picture, sockets, marks
        self._slots = {
            socket: max(LEAST_SOCKET_SLOTS, sum(len(uplink.gpus) for uplink in uplinks))
            for socket, uplinks in sockets.items()
        }
        slots = sum(self._slots.values())
        self._slot = min(LARGEST_SLOT, max(LEAST_SLOT, (LEAST_WIDTH - MARGIN) / slots))
        picture.width = max(LEAST_WIDTH, MARGIN + slots * LEAST_SLOT)
        self._gpu_x: dict[int, float] = {}

    def draw(self, rows: dict[str, Figure]) -> Picture:
        left, centres = float(MARGIN), []
        for socket, uplinks in self._sockets.items():
            centres.append(left + self._slots[socket] * self._slot / 2)
            self._draw_socket(socket, uplinks, centres[-1])
            left += self._slots[socket] * self._slot
        for first, second in zip(centres, centres[1:]):
            self._draw_socket_link(first, second)
        y = GPU_Y + BOX_HEIGHT
        for name, figure in rows.items():
            rates = {gpu: self._rate(figure, gpu) for gpu in self._gpu_x}
            if any(rates.values()):
                y += LINE_HEIGHT
                self._picture.labels.append(Label(0, y, name, "start quiet"))
                for gpu, x in self._gpu_x.items():
                    self._picture.labels.append(Label(x, y, rate(rates[gpu]), self._mark("gpu", gpu).style))
        self._picture.height = y + 3
        return self._picture

    def _mark(self, kind: str, place: int | None = None) -> Mark:
        return self._marks.get(Part(kind, place), Mark(""))

    def _rate(self, figure: Figure, gpu: int) -> float | None:
        return self._fleet.rates.of(figure.towards(self._picture.direction)).get(
            (self._picture.node.name, gpu)
        )

    def _box(self, centre: float, y: float, width: float, label: str, style: str) -> None:
        self._picture.boxes.append(Box(centre - width / 2, y, width, label, style))

    def _link(self, x: float, top: float, bottom: float, mark: Mark, carried: list[int]) -> None:
        """From under one box to the top of another, with what the GPUs of `carried` move together."""
        self._picture.lines.append(Line(f"M{x:.0f} {top + BOX_HEIGHT}V{bottom}", mark.style))
        total = sum(self._rate(TOGETHER, gpu) or 0 for gpu in carried)
        text = mark.note or (rate(total) if total else "")
        if text:
            self._picture.labels.append(
                Label(x + 4, (top + BOX_HEIGHT + bottom) / 2 + 3.5, text, f"start {mark.style}")
            )

    def _draw_socket(self, socket: int, uplinks: list[Uplink], centre: float) -> None:
        gpus = [gpu for uplink in uplinks for gpu in uplink.gpus]
        node, memory = self._picture.node, self._mark("memory", socket)
        variant = "read" if self._picture.direction == "h2d" else "write-nt"
        near = {node.gpus[gpu]["near_numa"] for gpu in gpus}
        peak = sum(self._fleet.memory_rates.get((node.name, numa, variant), 0) for numa in near)
        self._box(centre, MEMORY_Y, 100, f"memory: up to {peak:.0f}" if peak else "memory", memory.style)
        self._link(centre, MEMORY_Y, SOCKET_Y, memory, gpus)
        self._box(
            centre,
            SOCKET_Y,
            self._socket_width(len(gpus)),
            f"socket {socket}" if socket >= 0 else "host",
            "socket",
        )
        left = centre - len(gpus) * self._slot / 2
        for uplink in uplinks:
            self._draw_uplink(uplink, left)
            left += len(uplink.gpus) * self._slot

    def _socket_width(self, gpus: int) -> float:
        return max(60, (gpus - 1) * self._slot + 8)

    def _draw_uplink(self, uplink: Uplink, left: float) -> None:
        width = len(uplink.gpus) * self._slot
        if uplink.label:
            mark = self._mark("uplink", uplink.gpus[0])
            self._link(
                left + width / 2, SOCKET_Y, SWITCH_Y, mark, uplink.gpus if len(uplink.gpus) > 1 else []
            )
            self._box(left + width / 2, SWITCH_Y, width - 6, uplink.label, uplink.label)
        for index, gpu in enumerate(uplink.gpus):
            x = self._gpu_x[gpu] = left + (index + 0.5) * self._slot
            self._link(x, SWITCH_Y if uplink.label else SOCKET_Y, GPU_Y, self._mark("link", gpu), [])
            name = f"GPU {gpu}" if self._slot > 40 else str(gpu)
            self._box(x, GPU_Y, self._slot - 6, name, f"gpu {self._mark('gpu', gpu).style}")

    def _draw_socket_link(self, first: float, second: float) -> None:
        """Its label is a GPU's rate across it. The sockets' boxes cover its ends."""
        style = self._mark("socket-link").style
        self._picture.lines.append(Line(f"M{first:.0f} {SOCKET_Y + BOX_HEIGHT / 2}H{second:.0f}", style))
        rates = sorted(far for gpu in self._gpu_x if (far := self._rate(FAR, gpu)))
        if rates:
            self._picture.labels.append(
                Label((first + second) / 2, SOCKET_Y - 4, f"far {rate(rates[len(rates) // 2])}", style)
            )
