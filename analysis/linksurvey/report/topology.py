"""One node of each group: its PCIe tree, and how its GPUs slow each other."""

from __future__ import annotations

from dataclasses import dataclass, field

import pandas as pd

from linksurvey.report.figures import COPY, Row
from linksurvey.report.fleet import Fleet, Group, Node

#: What two GPUs move at once over what the faster moves alone, in the direction that gains less.
Gains = dict[tuple[int, int], float]


@dataclass
class Branch:
    label: str
    pci: str = ""
    note: str = ""
    children: list[Branch] = field(default_factory=list)

    def child(self, label: str, pci: str = "", note: str = "") -> Branch:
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


def layouts(fleet: Fleet) -> list[Layout]:
    gains = pair_gains(fleet, [group.example for group in fleet.charted])
    return [Layout(group, pcie_tree(group.example), gains[group.example]) for group in fleet.charted]


def pair_gains(fleet: Fleet, nodes: list[Node]) -> dict[Node, Gains]:
    rows = fleet.measured[fleet.measured["node"].isin([node.name for node in nodes])]
    pairs = rows[(rows["test"] == "copy") & (rows["scope"] == "pair") & (rows["placement"] == "near")]
    return {node: _gains(fleet, node, pairs) for node in nodes}


def link_name(row: Row, which: str) -> str:
    """Empty where it is unknown."""
    generation, width = row[f"{which}_generation"], row[f"{which}_width"]
    return f"gen{generation}x{width}" if generation and width else ""


def pcie_tree(node: Node) -> Branch:
    tree = Branch(node.name)
    ports: dict[str, Branch] = {}
    for position, gpu in node.gpus.items():
        branch = tree.child("Socket unknown" if gpu["socket"] is None else f"Socket {gpu['socket']}")
        if gpu["root_port"]:
            branch = ports[gpu["root_port"]] = branch.child("Root port", gpu["root_port"])
        hops = node.hops[position]
        for hop in reversed(hops[1:]):
            branch = branch.child("Switch", hop["lower_pci"], link_name(hop, "loaded"))
        link = link_name(hops[0], "loaded") if hops else ""
        host_link = {"c2c": "C2C", "nvlink": "NVLink"}.get(gpu["host_link"])
        branch.child(f"GPU {position}", gpu["pci"], f"host link {host_link}" if host_link else link)
    for device in node.neighbours:
        ports.get(device["root_port"], tree).child("Other device", device["pci"], device["description"])
    return tree


def _gains(fleet: Fleet, node: Node, pairs: pd.DataFrame) -> Gains:
    rows = pairs[pairs["node"] == node.name].sort_values("gb_per_s", ascending=False)
    rates = dict(zip(zip(rows["gpu"], rows["partner"], rows["direction"]), rows["gb_per_s"]))
    gains: Gains = {}
    for (gpu, partner, direction), rate in rates.items():
        solo = fleet.rates.of(COPY.towards(direction))
        alone = max(solo.get((node.name, each), 0) for each in (gpu, partner))
        if alone and (partner, gpu, direction) in rates:
            gain = (rate + rates[partner, gpu, direction]) / alone
            gains[gpu, partner] = min(gain, gains.get((gpu, partner), gain))
    return gains
