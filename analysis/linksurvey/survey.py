"""One or more survey files as one set of DataFrames."""

from __future__ import annotations

import os
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import union_categoricals

from linksurvey.errors import InputError
from linksurvey.hdf5 import open_survey
from linksurvey.samples import SAMPLE, SampleSource, file_stamp
from linksurvey.tidy import GIGABYTE, RunFilter, read_frames
from linksurvey.verdict_frames import VerdictFrames

Frames = dict[str, pd.DataFrame]
Run = tuple[str, str]  #: A node's name and a run id
FRAMES_OF_RUNS = ("nodes", "gpus", "measurements", "hops", "fits", "numa_nodes", "neighbours")


@dataclass(frozen=True, repr=False, eq=False)
class Survey:
    """`nodes` has a row for each run of each node. The other frames refer to it by `node` and `run`."""

    paths: tuple[Path, ...]
    simulated: bool
    nodes: pd.DataFrame
    gpus: pd.DataFrame
    measurements: pd.DataFrame
    hops: pd.DataFrame
    fits: pd.DataFrame
    numa_nodes: pd.DataFrame
    neighbours: pd.DataFrame
    expected: pd.DataFrame
    _sources: tuple[SampleSource, ...]

    @cached_property
    def samples(self) -> pd.DataFrame:
        """Every sample, read on first use. The column `measurement` holds the index of `measurements`."""
        return self.samples_of(self.measurements)

    def samples_of(self, measurements: pd.DataFrame) -> pd.DataFrame:
        """The samples of some rows of `measurements`. The rows must still have their original index."""
        wanted = measurements.index.to_numpy()
        blocks = [block for source in self._sources for block in source.blocks(wanted)]
        samples = pd.DataFrame(np.concatenate([np.empty(0, SAMPLE), *blocks]))
        samples["gb_per_s"] = samples["bytes"] / samples["seconds"] / GIGABYTE
        return samples

    def deciding(self, verdict: VerdictFrames) -> Survey:
        """The same survey with only the runs that decided the verdict. Every row keeps its index.

        Raises InputError if the verdict names a run that the survey lacks.
        """
        runs = set(zip(verdict.runs["node"], verdict.runs["run"]))
        missing = runs - set(zip(self.nodes["node"], self.nodes["run"]))
        if missing:
            name, run = min(missing)
            raise InputError(f"the verdict is about other files: this survey lacks run {run} of {name}")
        frames = {name: getattr(self, name) for name in FRAMES_OF_RUNS}
        return replace(self, **{name: frame[belongs_to_runs(frame, runs)] for name, frame in frames.items()})

    def __repr__(self) -> str:
        kind = "simulated survey" if self.simulated else "survey"
        return f"<{kind} of {self.nodes['node'].nunique()} nodes, {len(self.measurements)} measurements>"


def load(path: str | os.PathLike[str], *more: str | os.PathLike[str]) -> Survey:
    """Reads survey files. A run that is in several files appears once.

    Raises InputError for a file that is missing, truncated, corrupt, foreign or newer, and for a mix of
    simulated and real results.
    """
    return load_runs(tuple(Path(each) for each in (path, *more)), None)


def load_runs(paths: tuple[Path, ...], wanted: RunFilter | None) -> Survey:
    """Reads survey files as `load` does. If `wanted` is given, it reads only the runs that this accepts.

    The runs that `wanted` rejects still have their row in `nodes`, but are in no other frame. A Survey that
    was read with `wanted` has no samples, not even for the accepted runs.
    """
    files, stamps = _read_files(paths, wanted)
    simulated = _all_simulated(paths, files)

    # Drop each run's less complete copies, and note for each file where its measurements go in the Survey.
    sources = []
    rows_so_far = 0
    for path, stamp, frames, runs in zip(paths, stamps, files, _runs_to_keep(files)):
        is_kept = belongs_to_runs(frames["measurements"], runs)
        # Number the kept measurements after those of the earlier files, and give the others -1. After 10
        # earlier rows, [kept, dropped, kept] becomes [10, -1, 11].
        survey_rows = np.where(is_kept, rows_so_far + is_kept.cumsum() - 1, -1)
        sources.append(SampleSource(path.absolute(), stamp, survey_rows))
        rows_so_far += int(is_kept.sum())
        _drop_other_runs(frames, runs)

    joined = {name: _concatenate([frames[name] for frames in files]) for name in files[0]}
    joined["expected"] = joined["expected"].drop_duplicates("node", keep="last", ignore_index=True)
    # A filter leaves out rows of /measurements, so `survey_rows` would not match the rows of the file.
    usable_sources = () if wanted else tuple(sources)
    return Survey(paths=paths, simulated=simulated, _sources=usable_sources, **joined)


def belongs_to_runs(frame: pd.DataFrame, runs: Collection[Run]) -> NDArray[np.bool_]:
    """Says for each row whether it belongs to one of `runs`."""
    by_run = frame.groupby(["node", "run"], observed=True, sort=False).indices
    chosen = np.zeros(len(frame), dtype=bool)
    for run in runs:
        chosen[by_run.get(run, [])] = True
    return chosen


def _read_files(
    paths: Sequence[Path], wanted: RunFilter | None
) -> tuple[list[Frames], list[tuple[int, int]]]:
    """Returns two lists with an item for each path: the file's frames, and its `file_stamp`."""
    files: list[Frames] = []
    stamps = []
    for path in paths:
        is_first = not files
        with open_survey(path) as file:
            # To save time, a file with no wanted run is skipped: only its `nodes` and `expected` are read.
            # The first file is never skipped, so that the columns of every frame are known.
            frames = read_frames(file, wanted, may_skip=wanted is not None and not is_first)
            stamps.append(file_stamp(path))
        if not is_first:
            # A skipped file lacks most frames. Empty ones with the same columns stand in for them.
            empty_frames = {name: frame[:0] for name, frame in files[0].items()}
            frames = empty_frames | frames
        files.append(frames)
    return files, stamps


def _all_simulated(paths: Sequence[Path], files: Sequence[Frames]) -> bool:
    """Returns whether the files hold simulated runs. Raises InputError if they also hold real ones."""
    simulated = [path for path, frames in zip(paths, files) if frames["nodes"]["simulated"].any()]
    real = [path for path, frames in zip(paths, files) if not frames["nodes"]["simulated"].all()]
    if simulated and real:
        raise InputError(
            f"{simulated[-1]} is simulated and {real[-1]} is real. "
            "They are never pooled, so load them separately"
        )
    return bool(simulated)


class _Completeness(NamedTuple):
    """Says how complete a run is in one file.

    It compares as a tuple, so the most important field is first. The fields are those of
    `store::Completeness`, so that this package keeps the same copy of a run as `linksurvey check`.
    """

    is_finished: bool
    measurements: int
    has_ended: bool  #: It finished, was interrupted or was refused, and was not simply cut off.
    gpus_not_ready: int  #: A GPU never becomes ready again, so a higher count means a later stage.
    seconds: float


def _completeness_of_runs(frames: Frames) -> dict[Run, _Completeness]:
    """Says how complete each run of one file is."""
    gpus = frames["gpus"]
    measurement_counts = _count_rows_of_runs(frames["measurements"])
    not_ready_counts = _count_rows_of_runs(gpus[gpus["state"] != "ready"])
    runs = frames["nodes"][["node", "run", "ending", "seconds"]]
    return {
        (name, run_id): _Completeness(
            is_finished=ending == "finished",
            measurements=measurement_counts.get((name, run_id), 0),
            has_ended=ending != "cut-off",
            gpus_not_ready=not_ready_counts.get((name, run_id), 0),
            seconds=seconds,
        )
        for name, run_id, ending, seconds in runs.itertuples(index=False)
    }


def _count_rows_of_runs(frame: pd.DataFrame) -> dict[Hashable, int]:
    """Returns the number of rows of each run that has any in the frame."""
    return dict(frame.groupby(["node", "run"], observed=True).size().items())


def _runs_to_keep(files: Sequence[Frames]) -> list[set[Run]]:
    """Returns the set of runs to take from each file.

    A run that is in several files is taken from the one where it is most complete, or in a tie the first.
    """
    best: dict[Run, _Completeness] = {}
    file_of_best: dict[Run, int] = {}
    for index, frames in enumerate(files):
        for run, completeness in _completeness_of_runs(frames).items():
            if run not in best or completeness > best[run]:
                best[run] = completeness
                file_of_best[run] = index
    kept: list[set[Run]] = [set() for _ in files]
    for run, index in file_of_best.items():
        kept[index].add(run)
    return kept


def _drop_other_runs(frames: Frames, runs: set[Run]) -> None:
    """Changes `frames` so that they hold only `runs`, which must be among the runs that they hold now."""
    if len(runs) == len(frames["nodes"]):
        return  # All runs are kept, so the frames need not be copied.
    for name in FRAMES_OF_RUNS:
        frames[name] = frames[name][belongs_to_runs(frames[name], runs)]


def _concatenate(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Joins the frames of several files into one, whose rows are numbered from 0.

    If only one frame has rows, that frame itself is renumbered and returned, to save a copy.
    """
    with_rows = [frame for frame in frames if len(frame)]
    frames = with_rows or frames[:1]  # If all are empty, the first is kept for its columns.
    if len(frames) == 1:
        frames[0].index = pd.RangeIndex(len(frames[0]))
        return frames[0]
    # The text columns are joined separately. If their categories differ between the files, `concat` would
    # turn them into millions of strings.
    texts = list(frames[0].select_dtypes("category").columns)
    joined = pd.concat([frame.drop(columns=texts) for frame in frames], ignore_index=True)
    for column in texts:
        joined[column] = union_categoricals([frame[column] for frame in frames])
    original_order = dict.fromkeys(column for frame in frames for column in frame.columns)
    return joined[list(original_order)]
