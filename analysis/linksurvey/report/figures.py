"""Looks up rates by what was measured."""

from __future__ import annotations

from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

DIRECTIONS = {"h2d": "host to GPU", "d2h": "GPU to host"}
SCOPES = {"solo": "alone", "pair": "in pairs", "node": "together"}

Row = dict[str, Any]
GpuKey = tuple[str, int]  #: A node's name and a GPU's position


class Figure(NamedTuple):
    test: str = "copy"
    variant: str = ""
    scope: str = "solo"
    placement: str = "near"
    direction: str = ""

    def towards(self, direction: str) -> Figure:
        return self._replace(direction=direction)

    @property
    def name(self) -> str:
        return " ".join(part for part in (self.test, self.variant) if part)

    @property
    def setting(self) -> str:
        return f"{SCOPES.get(self.scope, self.scope)}, {self.placement} memory"


COPY = Figure()
TOGETHER = Figure(scope="node")
FAR = Figure(placement="far")


class Rates:
    """Where a GPU has a figure more than once, the lowest counts: a repeat never hides a bad result."""

    def __init__(self, measured: pd.DataFrame) -> None:
        sweep, size = measured["test"] == "sweep", measured["size_bytes"]
        # A sweep's figure is that of its largest copies.
        measured = measured.loc[
            ~sweep | (size == size[sweep].max()), [*Figure._fields, "node", "gpu", "gb_per_s"]
        ]
        self._rows = measured[["node", "gpu", "gb_per_s"]]
        indices = measured.groupby(list(Figure._fields), observed=True).indices
        self._indices = {Figure(*cast("tuple[str, ...]", key)): rows for key, rows in indices.items()}
        self._tables: dict[Figure, dict[GpuKey, float]] = {}

    @property
    def figures(self) -> list[Figure]:
        """In the order of measuring."""
        return sorted(self._indices, key=lambda figure: int(self._indices[figure][0]))

    def directions(self, figure: Figure) -> list[Figure]:
        """`figure` in each direction in which it was measured."""
        each = (figure.towards(direction) for direction in (*DIRECTIONS, "d2d", ""))
        return [directed for directed in each if directed in self._indices]

    def of(self, figure: Figure) -> dict[GpuKey, float]:
        if figure not in self._tables:
            rows = self._rows.iloc[self._indices.get(figure, [])].sort_values("gb_per_s", ascending=False)
            keys = zip(rows["node"].tolist(), rows["gpu"].tolist())
            self._tables[figure] = dict(zip(keys, rows["gb_per_s"].tolist()))
        return self._tables[figure]


def records(frame: pd.DataFrame) -> list[Row]:
    """Plain rows, with None for what is unknown."""
    columns = [
        np.where(column.isna(), np.array(None), column.astype(object)).tolist() for _, column in frame.items()
    ]
    return [dict(zip(frame.columns, row)) for row in zip(*columns)]
