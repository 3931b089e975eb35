"""Seeded random fleets of simulated nodes, with the truth about each node."""

import json
import random
from dataclasses import dataclass, field

from random_faults import FAULTS, LEAST_LOSS, Fault, Keys, Platform, random_platform

#: A quiet host's scatter, a dip that begins in one round of a thousand, and a factor for each node.
ORDINARY_NOISE = {"scatter": 1, "dips": 0.001, "node_noise": 0.003}
LEAST_SMALL_LOSS = 0.02
STEADY_FAULTS = ("scale", "scale, one test", "uplink", "memory", "socket-link")
#: A crash ends the run and a busy GPU is no fault, so with either a second fault may not be measured at all.
NEVER_ONE_OF_TWO = ("crash", "busy")
#: These two are faults of the host, and name the GPUs that they affect.
HOST_FAULTS = ("memory", "socket-link")
CLASSES_IN_A_FLEET = 12


@dataclass
class Fleet:
    seed: int
    classes: list[tuple[list[str], Keys]] = field(default_factory=list)
    faults: dict[str, list[Fault]] = field(default_factory=dict)
    class_sizes: dict[str, int] = field(default_factory=dict)

    def scenario(self, repeat: int, noise: float) -> str:
        text = f"seed = {self.seed + repeat}\n"
        text += "".join(f"{key} = {value * noise}\n" for key, value in ORDINARY_NOISE.items())
        for names, keys in self.classes:
            text += toml_table("nodes", {"names": ",".join(names), **keys})
        for name, faults in self.faults.items():
            text += "".join(toml_table("faults", {"nodes": name, **fault.keys}) for fault in faults)
        return text

    def platform_of(self, name: str) -> Keys:
        return next(keys for names, keys in self.classes if name in names)


def toml_table(name: str, keys: Keys) -> str:
    return f"[[{name}]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


def random_fault(rng: random.Random, platform: Platform, small: bool) -> Fault:
    while True:
        kind = rng.choice(STEADY_FAULTS if small else list(FAULTS))
        if small:
            loss = rng.uniform(LEAST_SMALL_LOSS, LEAST_LOSS)
        else:
            # A third are the least that must be found.
            loss = LEAST_LOSS if rng.random() < 1 / 3 else rng.uniform(LEAST_LOSS, 0.8)
        if fault := FAULTS[kind](rng, platform, 1 - loss):
            fault.kind, fault.loss = kind, loss
            return fault


def can_both_show(first: Fault, second: Fault) -> bool:
    """Two faults are on different parts, and neither is slight."""
    if any(fault.slight or fault.kind in NEVER_ONE_OF_TWO for fault in (first, second)):
        return False
    if first.kind in HOST_FAULTS or second.kind in HOST_FAULTS:
        return first.kind != second.kind
    return set(first.gpus).isdisjoint(second.gpus)


def random_faults(rng: random.Random, platform: Platform) -> list[Fault]:
    """A fifth of the faulty nodes have a small loss, and a fifth of those with several GPUs two faults."""
    draw = rng.random()
    if draw < 0.8 or len(platform.gpus) == 1:
        return [random_fault(rng, platform, small=draw < 0.2)]
    while True:
        faults = [random_fault(rng, platform, small=False) for _ in range(2)]
        if can_both_show(*faults):
            return faults


def add_class(fleet: Fleet, rng: random.Random) -> int:
    """Returns its count of healthy nodes. Two classes in three have 1 to 11 nodes, and others up to 500."""
    platform = random_platform(rng)
    prefix = f"c{len(fleet.classes)}n"
    size = rng.randint(1, 11) if rng.random() < 2 / 3 else round(12 * (500 / 12) ** (rng.random() ** 2))
    names = [f"{prefix}{index}" for index in range(size)]
    fleet.classes.append((names, {"system": prefix, **platform.keys}))
    fleet.class_sizes |= dict.fromkeys(names, size)

    # In one class of five, up to half of the nodes share their faults.
    shared = random_faults(rng, platform) if rng.random() < 0.2 else None
    most_faulty = max(1, size // 2)
    faulty = rng.randint(0, most_faulty) if shared or size < 12 else max(2, size // 10)
    for name in rng.sample(names, faulty):
        fleet.faults[name] = shared or random_faults(rng, platform)
    return size - faulty


def random_fleets(seed: int, healthy_wanted: int) -> list[Fleet]:
    rng = random.Random(seed)
    fleets: list[Fleet] = []
    while healthy_wanted > 0:
        if not fleets or len(fleets[-1].classes) == CLASSES_IN_A_FLEET:
            fleets.append(Fleet(rng.randrange(10**9)))
        healthy_wanted -= add_class(fleets[-1], rng)
    return fleets
