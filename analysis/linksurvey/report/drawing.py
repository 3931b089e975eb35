"""Lays out a node's picture: memory at the top, then sockets, switches, NICs and drives, and GPUs."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from linksurvey.report.fleet import Node
from linksurvey.report.metrics import LOADS, TOGETHER, Metric, beside
from linksurvey.report.text import rate

# Lengths are in the units of the SVG, in which text is 10 high. Each GPU gets one column.
LEAST_WIDTH, LEFT_MARGIN, NARROWEST_COLUMN, WIDEST_COLUMN = 410, 58, 44, 70
BOX_HEIGHT, SMALL_BOX_HEIGHT, LINE_HEIGHT = 15, 11, 13
MEMORY_WIDTH, LEAST_SOCKET_WIDTH, GAP_BETWEEN_BOXES = 80, 56, 5
MEMORY_Y, SOCKET_Y, SWITCH_Y, LEAST_GPU_Y = 1, 31, 63, 92
#: The labels of a socket and its memory need this much room, even above a single GPU.
LEAST_COLUMNS_FOR_SOCKET = 2
UNKNOWN_SOCKET = -1


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    label: str
    style: str


class Line(NamedTuple):
    path: str  #: An SVG path. "M10 20V30" goes from (10, 20) down to y = 30, and "H" goes sideways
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

    @property
    def shows_fault(self) -> bool:
        """Whether any box or line is marked as the fault. A node can fail with no such part."""
        styles = [box.style for box in self.boxes] + [line.style for line in self.lines]
        return any("fault" in style.split() for style in styles)


@dataclass(frozen=True)
class Uplink:
    gpus: list[int]
    label: str  #: "switch", "shared" if the switch is hidden, or empty for a GPU directly on its socket
    neighbours: dict[str, int]  #: The number of NICs and of drives on it, where there are any


class Part(NamedTuple):
    """A part of the picture that can be marked as the fault or as the limit."""

    kind: str  #: "gpu", "link", "uplink", "memory" or "socket-link"
    place: int | None = None  #: The GPU, the first GPU of the uplink, or the socket of the memory


class Mark(NamedTuple):
    """How a part is highlighted. `style` holds CSS classes, and is empty for a part that is not marked."""

    style: str
    note: str = ""  #: On a link, it is shown in place of the rate


Sockets = dict[int, list[Uplink]]  #: The uplinks of each socket, by its number


def _columns_for(uplinks: list[Uplink]) -> int:
    """How many columns a socket with these uplinks gets."""
    return max(LEAST_COLUMNS_FOR_SOCKET, sum(len(uplink.gpus) for uplink in uplinks))


class Drawing:
    """Builds one Picture. Each `style` holds CSS classes, separated by spaces."""

    def __init__(self, node: Node, direction: str, sockets: Sockets, marks: dict[Part, Mark]) -> None:
        """Works out the picture's width, the width of a GPU's column, and how far down the GPUs are.

        The picture is LEAST_WIDTH wide, and grows only if even the narrowest columns would not fit.
        """
        self._node = node
        self._direction = direction
        self._sockets = sockets
        self._marks = marks

        self._columns = {socket: _columns_for(uplinks) for socket, uplinks in sockets.items()}
        all_columns = sum(self._columns.values())
        width = max(LEAST_WIDTH, LEFT_MARGIN + all_columns * NARROWEST_COLUMN)
        self._column_width = min(WIDEST_COLUMN, (width - LEFT_MARGIN) / all_columns)
        self._picture = Picture(node, direction, width)

        # The GPUs move down to make room for the NICs and drives.
        neighbour_rows = max(len(uplink.neighbours) for uplinks in sockets.values() for uplink in uplinks)
        self._gpu_y = LEAST_GPU_Y + neighbour_rows * LINE_HEIGHT
        self._gpu_x: dict[int, float] = {}  #: The centre of each GPU that has been drawn

    def draw(self, rate_rows: dict[str, Metric]) -> Picture:
        """Draws the sockets from left to right with all that is on them, and returns the picture.

        `rate_rows` has the label and the metric of each row of numbers under the GPUs. Call it only once.
        """
        left = float(LEFT_MARGIN)
        centres = []
        for socket, uplinks in self._sockets.items():
            width = self._columns[socket] * self._column_width
            centres.append(left + width / 2)
            self._draw_socket(socket, uplinks, centres[-1])
            left += width
        if len(centres) > 1:
            # Draw the link between the sockets. One line serves them all, because the boxes cover it.
            path = f"M{centres[0]:.0f} {SOCKET_Y + BOX_HEIGHT / 2}H{centres[-1]:.0f}"
            self._picture.lines.append(Line(path, self._mark_of("socket-link").style))
        self._draw_rate_rows(rate_rows)
        return self._picture

    def _mark_of(self, kind: str, place: int | None = None) -> Mark:
        """Returns how that Part is highlighted. The style is empty if it is not."""
        return self._marks.get(Part(kind, place), Mark(""))

    def _rates(self, metric: Metric) -> dict[int, float]:
        """Each GPU's rate in the direction that the picture shows."""
        return self._node.rates(metric.towards(self._direction))

    def _draw_box(self, centre: float, y: float, width: float, label: str, style: str) -> None:
        self._picture.boxes.append(Box(centre - width / 2, y, width, BOX_HEIGHT, label, style))

    def _draw_link(self, x: float, top: float, bottom: float, mark: Mark, gpus: list[int]) -> None:
        """Draws a vertical line between two boxes. `top` and `bottom` are the y of their top edges.

        The line is labelled with the mark's note. Without a note, the label is the sum of the rates together
        of `gpus`. If there is no such rate either, as with an empty `gpus`, there is no label.
        """
        self._picture.lines.append(Line(f"M{x:.0f} {top + BOX_HEIGHT}V{bottom}", mark.style))
        together = self._rates(TOGETHER)
        total = sum(together.get(gpu, 0) for gpu in gpus)
        text = mark.note or (rate(total) if total else "")
        if text:
            self._picture.labels.append(Label(x + 4, bottom - 4, text, f"start {mark.style}"))

    def _draw_socket(self, socket: int, uplinks: list[Uplink], centre: float) -> None:
        """Draws a socket with its memory above it, and its uplinks and GPUs below it."""
        gpus = [gpu for uplink in uplinks for gpu in uplink.gpus]
        self._draw_memory(socket, gpus, centre)
        label = "host" if socket == UNKNOWN_SOCKET else f"socket {socket}"
        # The box reaches over the links of its first and its last GPU.
        width = max(LEAST_SOCKET_WIDTH, (len(gpus) - 1) * self._column_width + 8)
        self._draw_box(centre, SOCKET_Y, width, label, "socket")
        left = centre - len(gpus) * self._column_width / 2
        for uplink in uplinks:
            self._draw_uplink(uplink, left)
            left += len(uplink.gpus) * self._column_width

    def _draw_memory(self, socket: int, gpus: list[int], centre: float) -> None:
        """Draws the box of a socket's memory, with the rate that it can give, and its link to the socket."""
        mark = self._mark_of("memory", socket)
        peak = self._memory_rate(gpus)
        label = f"memory \N{LESS-THAN OR EQUAL TO} {peak:.0f}" if peak else "memory"
        self._draw_box(centre, MEMORY_Y, MEMORY_WIDTH, label, mark.style)
        self._draw_link(centre, MEMORY_Y, SOCKET_Y, mark, gpus)

    def _memory_rate(self, gpus: list[int]) -> float:
        """The total `host-memory` rate of the NUMA nodes that are near these GPUs."""
        # An upload reads host memory, and a download writes it.
        variant = "read" if self._direction == "h2d" else "write-nt"
        rates = self._node.rates(Metric("host-memory", variant))
        # The GPUs of one NUMA node have the same rate, which must be counted only once.
        by_numa_node = {self._node.gpus[gpu]["near_numa"]: rates.get(gpu, 0) for gpu in gpus}
        return sum(by_numa_node.values())

    def _draw_uplink(self, uplink: Uplink, left: float) -> None:
        """Draws the uplink's GPUs, NICs and drives, starting at x = `left`.

        An uplink with a label also gets a box for its switch. Without a label, the GPU hangs on the socket.
        """
        width = len(uplink.gpus) * self._column_width
        if uplink.label:
            centre = left + width / 2
            # The link shows a total only if several GPUs share it.
            sharing = uplink.gpus if len(uplink.gpus) > 1 else []
            self._draw_link(centre, SOCKET_Y, SWITCH_Y, self._mark_of("uplink", uplink.gpus[0]), sharing)
            self._draw_box(centre, SWITCH_Y, width - GAP_BETWEEN_BOXES, uplink.label, style=uplink.label)
        for index, gpu in enumerate(uplink.gpus):
            self._draw_gpu(gpu, uplink, left + index * self._column_width)
        last_column_left = left + width - self._column_width
        self._draw_neighbours(uplink, last_column_left)

    def _draw_gpu(self, gpu: int, uplink: Uplink, column_left: float) -> None:
        """Draws a GPU and its own link. It also notes the GPU's x, which `_draw_rate_rows` needs."""
        centre = column_left + self._column_width / 2
        self._gpu_x[gpu] = centre
        # The link moves to the left of its column, to make room for the NICs and drives.
        link_x = column_left + 6 if uplink.neighbours else centre
        link_top = SWITCH_Y if uplink.label else SOCKET_Y
        self._draw_link(link_x, link_top, self._gpu_y, self._mark_of("link", gpu), gpus=[])
        style = f"gpu {self._mark_of('gpu', gpu).style}"
        self._draw_box(centre, self._gpu_y, self._column_width - GAP_BETWEEN_BOXES, f"GPU {gpu}", style)

    def _draw_neighbours(self, uplink: Uplink, column_left: float) -> None:
        """Draws one box for the uplink's NICs and one for its drives, in the column at x = `column_left`.

        A box is dashed if no GPU of the uplink was measured beside that kind of device.
        """
        x, width = column_left + 10, self._column_width - 17
        top = SWITCH_Y + BOX_HEIGHT
        for kind, count in uplink.neighbours.items():
            was_loaded = any(gpu in self._rates(beside(kind)) for gpu in uplink.gpus)
            label = LOADS[kind] if count == 1 else f"{count} {LOADS[kind]}s"
            style = "io" + ("" if was_loaded else " idle") + (" several" if count > 1 else "")
            self._picture.boxes.append(Box(x, top + 2, width, SMALL_BOX_HEIGHT, label, style))
            # The line leaves the box to the right, and goes up to the switch.
            self._picture.lines.append(Line(f"M{x + width:.0f} {top + 8}h2V{SWITCH_Y + BOX_HEIGHT}", ""))
            top += LINE_HEIGHT

    def _draw_rate_rows(self, rate_rows: dict[str, Metric]) -> None:
        """Writes a row of rates under the GPUs for each metric, and then sets the picture's height.

        A metric without rates gets no row. The exception is a rate beside a NIC or a drive that the node
        has, whose row says "not measured".
        """
        labels = self._picture.labels
        y = self._gpu_y + BOX_HEIGHT
        for name, metric in rate_rows.items():
            rates = self._rates(metric)
            # The variant of a `beside` metric is "nic" or "drive". The other metrics here have none.
            device_counts = self._node.verdict.neighbours.get(metric.variant, [])  # One for each GPU
            has_such_device = any(device_counts)
            if not rates and not has_such_device:
                continue
            y += LINE_HEIGHT
            labels.append(Label(0, y, name, "start quiet"))
            if not rates:
                labels.append(Label(LEFT_MARGIN + 9, y, "not measured", "start quiet"))
                continue
            for gpu, x in self._gpu_x.items():
                labels.append(Label(x, y, rate(rates.get(gpu)), self._mark_of("gpu", gpu).style))
        self._picture.height = y + 3
