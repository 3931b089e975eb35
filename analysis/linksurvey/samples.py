"""Reads raw samples only when they are needed, because a large survey has tens of millions."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linksurvey.hdf5 import FileFault, dataset, open_survey

BLOCK_ROWS = 1 << 20
SAMPLE = np.dtype([("measurement", np.int64), ("bytes", np.float64), ("seconds", np.float64)])


@dataclass(frozen=True)
class SampleSource:
    """Reads the samples that one file of a Survey holds."""

    path: Path
    stamp: tuple[int, int]  #: What `file_stamp` gave when the file was loaded
    #: For each row of the file's /measurements, its row in the Survey, or -1 where it was left out.
    survey_rows: NDArray[np.int64]

    def blocks(self, wanted: NDArray[Any]) -> Iterator[NDArray[Any]]:
        """Yields this file's samples of some measurements, in arrays of SAMPLE with up to BLOCK_ROWS rows.

        `wanted` holds row numbers of the Survey's measurements. Raises InputError if the file is corrupt, or
        has changed since it was loaded.
        """
        chosen = np.isin(self.survey_rows, wanted)  # One bool for each row of this file's /measurements
        if not chosen.any():
            return
        with open_survey(self.path) as file:
            if file_stamp(self.path) != self.stamp:
                raise FileFault("it has changed since it was loaded")
            table = dataset(file, "samples")
            counts = dataset(file, "measurements")["sample_rows"].astype(np.int64)
            if counts.sum() != len(table):
                raise FileFault("/samples does not agree with /measurements")
            # Samples are stored in the order of their measurements. So it is enough to read from the first
            # chosen measurement to the last. `_select` drops the samples of the others in between.
            ends = counts.cumsum()
            starts = ends - counts
            stretch_start, stretch_end = starts[chosen].min(), ends[chosen].max()
            for start in range(stretch_start, stretch_end, BLOCK_ROWS):
                end = min(start + BLOCK_ROWS, stretch_end)
                yield self._select(table[start:end], chosen)

    def _select(self, rows: NDArray[Any], chosen: NDArray[np.bool_]) -> NDArray[Any]:
        """Keeps those `rows` of /samples whose measurement is chosen, and returns them as SAMPLE.

        `chosen` has a bool for each measurement of the file. In the result, `measurement` is the row number
        in the Survey, and no longer that in the file.
        """
        if rows["measurement"].max() >= len(chosen):
            raise FileFault("/samples refers to a measurement that is not there")
        rows = rows[chosen[rows["measurement"]]]
        block = np.empty(len(rows), SAMPLE)
        block["measurement"] = self.survey_rows[rows["measurement"]]
        block["bytes"], block["seconds"] = rows["bytes"], rows["seconds"]
        return block


def file_stamp(path: Path) -> tuple[int, int]:
    """Returns the file's size and modification time, which show later whether it has changed."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns
