"""Shows one node of each group in detail: its PCIe tree, and how its GPUs slow each other in pairs."""

from __future__ import annotations

from dataclasses import dataclass, field

import pandas as pd

from linksurvey.report.fleet import Fleet, Group, Node, Row
from linksurvey.report.metrics import COPY

#: A pair's gain is what its two GPUs move at once, divided by what the faster one moves alone. It is 2 if
#: they do not slow each other, and 1 if they share one link. The lower position comes first in the key.
Gains = dict[tuple[int, int], float]

LINKS_OTHER_THAN_PCIE = {"c2c": "C2C", "nvlink": "NVLink"}


@dataclass
class Branch:
    label: str
    pci: str = ""
    note: str = ""
    children: list[Branch] = field(default_factory=list)

    def child(self, label: str, pci: str = "", note: str = "") -> Branch:
        """Returns the child with that label and address, and adds it if there is none yet."""
        for child in self.children:
            if (child.label, child.pci) == (label, pci):
                return child
        self.children.append(Branch(label, pci, note))
        return self.children[-1]


@dataclass(frozen=True)
class Layout:
    group: Group
    tree: Branch
    gains: Gains

    @property
    def has_every_pair(self) -> bool:
        """Whether every pair of GPUs has a gain. If not, the page shows a list in place of a matrix.

        Only the `full` profile measures every pair, so the matrix would otherwise be mostly blank.
        """
        gpus = len(self.group.example.gpus)
        return len(self.gains) == gpus * (gpus - 1) // 2


def layouts(fleet: Fleet) -> list[Layout]:
    """For each charted group, the PCIe tree of its example node, and the gains of that node's pairs."""
    rows = fleet.measurements
    rows = rows[rows["node"].isin([group.example.name for group in fleet.charted])]
    is_pair = (rows["test"] == "copy") & (rows["scope"] == "pair") & (rows["placement"] == "near")
    pairs = rows[is_pair & (rows["gb_per_s"] > 0)]
    return [Layout(group, pcie_tree(group.example), _gains(group.example, pairs)) for group in fleet.charted]


def link_name(row: Row, prefix: str) -> str:
    """Names a link of a row, such as "gen5x16". It is empty if the link is unknown.

    The prefix "loaded" reads the columns `loaded_generation` and `loaded_width`.
    """
    generation, width = row[f"{prefix}_generation"], row[f"{prefix}_width"]
    return f"gen{generation}x{width}" if generation and width else ""


def host_link_name(node: Node, gpu: int) -> str:
    """The GPU's own link as it ran under load, such as "gen5x16" or "C2C". Empty if it is unknown."""
    kind = node.gpus[gpu]["host_link"]
    if kind in LINKS_OTHER_THAN_PCIE:
        return LINKS_OTHER_THAN_PCIE[kind]
    hops = node.hops[gpu]
    return link_name(hops[0], "loaded") if hops else ""


def pcie_tree(node: Node) -> Branch:
    """The node's sockets, root ports and switches, with its GPUs and other devices as the leaves."""
    # `child` adds a branch only if it is not there yet, so GPUs on the same path share their branches.
    tree = Branch(node.name)
    ports: dict[str, Branch] = {}
    for position, gpu in node.gpus.items():
        branch = tree.child("Socket unknown" if gpu["socket"] is None else f"Socket {gpu['socket']}")
        if gpu["root_port"]:
            branch = branch.child("Root port", gpu["root_port"])
            ports[gpu["root_port"]] = branch
        # The first hop is the GPU's own link. Each further one leads up from a switch, and the tree needs
        # them from the top down.
        for hop in reversed(node.hops[position][1:]):
            branch = branch.child("Switch", hop["lower_pci"], link_name(hop, "loaded"))
        branch.child(f"GPU {position}", gpu["pci"], host_link_name(node, position))
    for device in node.neighbours:
        port = ports.get(device["root_port"], tree)  # A device on no known port goes at the top of the tree.
        note = f"{device['description']} {link_name(device, 'link')}"
        port.child(device["name"] or "Other device", device["pci"], note.strip())
    return tree


def _gains(node: Node, pairs: pd.DataFrame) -> Gains:
    """Returns the gain of each of the node's pairs, in the direction in which the gain is lower.

    A gain is what the two GPUs move at once, divided by what the faster one moves alone. `pairs` has a row
    for each GPU of a pair, in which `partner` is the other GPU. If a rate was measured several times, the
    best counts, as in the verdict.
    """
    # The rows are sorted from slow to fast, so the best attempt is the one that stays in the dict.
    rows = pairs[pairs["node"] == node.name].sort_values("gb_per_s")
    keys = zip(rows["gpu"], rows["partner"], rows["direction"])
    rates = dict(zip(keys, rows["gb_per_s"]))
    gains: Gains = {}
    for (gpu, partner, direction), rate in rates.items():
        alone = node.rates(COPY.towards(direction))
        faster_alone = max(alone.get(gpu, 0), alone.get(partner, 0))
        partner_rate = rates.get((partner, gpu, direction))
        # Each pair comes up twice, once for each of its GPUs. It is counted at the lower position.
        if gpu < partner and faster_alone and partner_rate:
            gain = (rate + partner_rate) / faster_alone
            gains[gpu, partner] = min(gain, gains.get((gpu, partner), gain))
    return dict(sorted(gains.items()))
