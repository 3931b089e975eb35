"""Random platforms, and faults on them with the findings that they must get."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

LINK_RATES = {"gen3x16": 15.75, "gen4x16": 31.51, "gen5x16": 63.02, "c2c": 450.0}
SHAPES = [
    (1, 1, 1),
    (1, 2, 1),
    (1, 4, 2),
    (2, 2, 1),
    (2, 4, 1),
    (2, 4, 2),
    (2, 8, 1),
    (2, 8, 2),
    (2, 8, 4),
    (4, 4, 1),
]
PHYSICAL_FLOOR = 0.65
C2C_FLOOR = 180.0
FAR = 0.9
LEAST_LOSS = 0.15
#: Replays from which every platform fails.
FAILING_REPLAYS = 10_000

Keys = dict[str, Any]


@dataclass
class Platform:
    """One hardware class. `uplinks` are the sets of GPUs that share one, whether it is shown or hidden."""

    keys: Keys
    uplinks: list[list[int]]
    link: str
    copy: float

    @property
    def gpus(self) -> list[int]:
        return [gpu for group in self.uplinks for gpu in group]

    @property
    def sockets(self) -> int:
        return int(self.keys["sockets"])

    def code_by_floor(self, rate: float, code: str) -> set[str]:
        """Within the noise of the floor, either its code or outlier is right."""
        return either(
            rate / (C2C_FLOOR if self.link == "c2c" else PHYSICAL_FLOOR * LINK_RATES[self.link]), code
        )


def either(share_of_floor: float, code: str) -> set[str]:
    fitting = ((code, share_of_floor < 1.06), ("outlier", share_of_floor > 0.94))
    return {name for name, fits in fitting if fits}


@dataclass
class Fault:
    """Each of `gpus` must be named by a finding with one of `codes`."""

    keys: Keys
    codes: set[str]
    gpus: list[int]
    slight: bool = False  #: Too mild for a failure to be demanded
    kind: str = ""  #: Its key in FAULTS
    loss: float = 0

    @property
    def slows_one_way_copy(self) -> bool:
        """Whether it takes its loss from a GPU's steady rate in one direction."""
        if self.kind == "scale, one test":
            return bool(self.keys["tests"] == ["kernel-copy"])
        return self.kind in ("link", "scale", "uplink", "socket-link")


def random_platform(rng: random.Random) -> Platform:
    link = rng.choice(list(LINK_RATES))
    sockets, gpus, per_uplink = rng.choice([shape for shape in SHAPES if link != "c2c" or shape[2] == 1])
    copy = LINK_RATES[link] * rng.uniform(0.78, 0.89)
    uplinks = [list(range(first, first + per_uplink)) for first in range(0, gpus, per_uplink)]
    keys: Keys = {"sockets": sockets, "gpus": gpus, "link": link, "copy": copy}
    keys["duplex"] = [copy * rng.choice([0.45, 0.7, 0.9]), copy * 0.9]
    keys["far"] = rng.choice([0.25, 0.6, FAR])
    keys |= (
        {"hidden_uplinks": uplinks}
        if per_uplink > 1 and rng.random() < 0.3
        else {"gpus_per_uplink": per_uplink}
    )
    if len(uplinks) >= 2 * sockets and rng.random() < 0.6:
        keys["memory"] = max(1.9, len(uplinks) / sockets * rng.uniform(0.8, 1.3)) * copy
    if link != "c2c" and rng.random() < 0.3:
        keys["idle_link"] = "gen1x16"
    return Platform(keys, uplinks, link, copy)


def on_one_gpu(code: str, rng: random.Random, platform: Platform, **keys: Any) -> Fault:
    gpus = [rng.choice(platform.gpus)]
    return Fault({**keys, "gpus": gpus}, {code}, gpus)


def link_fault(rng: random.Random, platform: Platform, factor: float) -> Fault | None:
    if platform.link == "c2c":
        return None
    generation = int(platform.link[3])
    link = rng.choice([f"gen{generation}x8", f"gen{generation}x4", f"gen{generation - 1}x16", "gen1x16"])
    return on_one_gpu("link-degraded", rng, platform, kind="link", link=link)


def scale_fault(rng: random.Random, platform: Platform, factor: float) -> Fault:
    fault = on_one_gpu("", rng, platform, kind="scale", factor=factor)
    fault.codes = platform.code_by_floor(factor * platform.copy, "slow-link")
    if rng.random() < 0.3:
        fault.keys["direction"] = rng.choice(["h2d", "d2h"])
    if rng.random() < 0.2:
        fault.keys["tests"] = ["copy"]
    return fault


def scale_one_test(rng: random.Random, platform: Platform, factor: float) -> Fault:
    test = rng.choice(["duplex", "kernel-copy", "device-copy"])
    fault = on_one_gpu("outlier", rng, platform, kind="scale", factor=factor, tests=[test])
    if test == "duplex":
        fault.codes = platform.code_by_floor(factor * sum(platform.keys["duplex"]), "duplex-collapse")
    if test == "device-copy":
        fault.codes = either(factor * 0.85 / 0.5, "device-copy-slow")
    return fault


def uplink_fault(rng: random.Random, platform: Platform, factor: float) -> Fault:
    gpus = rng.choice(platform.uplinks)
    codes = {"uplink-slow"} if len(gpus) > 1 else platform.code_by_floor(factor * platform.copy, "slow-link")
    return Fault({"kind": "uplink", "factor": factor, "gpus": gpus[:1]}, codes, gpus)


def memory_fault(rng: random.Random, platform: Platform, factor: float) -> Fault | None:
    if "memory" not in platform.keys:
        return None
    socket, each = rng.randrange(platform.sockets), len(platform.gpus) // platform.sockets
    gpus = platform.gpus[socket * each : (socket + 1) * each]
    return Fault(
        {"kind": "memory", "socket": socket, "factor": factor},
        {"socket-slow", "host-slow"},
        gpus,
    )


def socket_link_fault(rng: random.Random, platform: Platform, factor: float) -> Fault | None:
    fault = Fault({"kind": "socket-link", "factor": factor}, {"far-slow"}, platform.gpus)
    return fault if platform.sockets > 1 else None


def locality_fault(rng: random.Random, platform: Platform, factor: float) -> Fault | None:
    return (
        on_one_gpu("locality-wrong", rng, platform, kind="swapped-locality") if platform.sockets > 1 else None
    )


def flapping_fault(rng: random.Random, platform: Platform, factor: float) -> Fault:
    share = rng.uniform(0.1, 0.9)
    fault = on_one_gpu("unstable", rng, platform, kind="flapping", factor=factor, share=share)
    fault.slight = share * (1 - factor) < LEAST_LOSS
    return fault


def replays_fault(rng: random.Random, platform: Platform, factor: float) -> Fault | None:
    count = int(10 ** rng.uniform(2, 6))
    fault = on_one_gpu("link-errors", rng, platform, kind="replays", count=count)
    fault.slight = count < FAILING_REPLAYS
    return fault if platform.link != "c2c" else None


def plain_fault(kind: str, code: str) -> Callable[[random.Random, Platform, float], Fault]:
    def make(rng: random.Random, platform: Platform, factor: float) -> Fault:
        fault = on_one_gpu(code, rng, platform, kind=kind)
        if kind in ("hang", "crash"):
            fault.keys["test"] = rng.choice(["copy", "duplex", "pipeline", "device-copy"])
        return fault

    return make


FAULTS: dict[str, Callable[[random.Random, Platform, float], Fault | None]] = {
    "link": link_fault,
    "scale": scale_fault,
    "scale, one test": scale_one_test,
    "uplink": uplink_fault,
    "memory": memory_fault,
    "socket-link": socket_link_fault,
    "swapped-locality": locality_fault,
    "no-overlap": plain_fault("no-overlap", "no-overlap"),
    "flapping": flapping_fault,
    "replays": replays_fault,
    "corrupt": plain_fault("corrupt", "data-corrupt"),
    "missing": plain_fault("missing", "gpu-missing"),
    "busy": plain_fault("busy", "disturbed"),
    "hang": plain_fault("hang", "timeout"),
    "crash": plain_fault("crash", "gpu-error"),
}
