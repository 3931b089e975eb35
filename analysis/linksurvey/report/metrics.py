"""The names of the rates, as the verdict spells them and as people read them."""

from __future__ import annotations

import re
from typing import NamedTuple

DIRECTIONS = {"h2d": "upload", "d2h": "download"}
#: Survey files and findings use the words on the left, and the names of rates use those on the right.
SCOPES = {"solo": "alone", "pair": "pair", "node": "together"}
LOADS = {"nic": "NIC", "drive": "drive", "command": "command"}

TEST_TITLES = {
    "copy": "{direction}",
    "duplex": "duplex",
    "kernel-copy": "{direction} by a kernel",
    "kernel-duplex": "duplex by a kernel",
    "pageable": "{direction} of pageable memory",
    "loaded-copy": "{direction} during a kernel",
    "beside": "{direction} beside the {variant}",
    "pipeline": "pipeline ({variant})",
    "device-copy": "copy inside the GPU ({variant})",
    "host-memory": "host memory ({variant})",
    "sweep": "{direction} in the size sweep",
}


def with_scope_word(name: str) -> str:
    """Turns a stored name such as "copy h2d solo near" into "copy h2d alone near". Other names stay."""
    return re.sub(r"\b(solo|node)(?= (near|far)$)", lambda scope: SCOPES[scope[1]], name)


class Metric(NamedTuple):
    """One kind of rate. It has a direction only if its test runs each direction in turn."""

    test: str = "copy"
    variant: str = ""
    direction: str = ""
    scope: str = "alone"
    placement: str = "near"

    @classmethod
    def named(cls, name: str) -> Metric:
        """Reads a name such as "copy h2d alone near" or "pipeline staged together far"."""
        test, *middle, scope, placement = name.split()
        if middle and middle[-1] in DIRECTIONS:
            *variant, direction = middle
        else:
            variant, direction = middle, ""
        return cls(test, " ".join(variant), direction, scope, placement)

    @property
    def name(self) -> str:
        """Such as "copy h2d alone near": the fields that are not empty, in their order."""
        return " ".join(word for word in self if word)

    @property
    def test_title(self) -> str:
        """Names the test without its scope and placement, such as "Upload by a kernel"."""
        pattern = TEST_TITLES.get(self.test, "{test} {variant} {direction}")
        variant = LOADS.get(self.variant, self.variant)
        title = pattern.format(test=self.test, variant=variant, direction=DIRECTIONS.get(self.direction, ""))
        return title[:1].upper() + title[1:].rstrip()

    @property
    def title(self) -> str:
        """Names the whole metric for people, such as "Upload together, far memory".

        The word "alone" is added only for `copy` and `duplex`, and near memory is never mentioned.
        """
        scopes = {"pair": " in a pair", "together": " together"}
        if self.test in ("copy", "duplex"):
            scopes["alone"] = " alone"
        far = ", far memory" if self.placement == "far" else ""
        return self.test_title + scopes.get(self.scope, "") + far

    def towards(self, direction: str) -> Metric:
        """Returns the same metric in this direction, which is "h2d" or "d2h"."""
        return self._replace(direction=direction)

    def each_way(self) -> list[Metric]:
        """Returns the metric as an upload and as a download."""
        return [self.towards(direction) for direction in DIRECTIONS]


COPY = Metric()
TOGETHER = Metric(scope="together")
FAR = Metric(placement="far")
DUPLEX = Metric("duplex")


def beside(load: str) -> Metric:
    """Returns the metric of one GPU's copies beside the "nic" or the "drive", with no direction yet."""
    return Metric("beside", load)
