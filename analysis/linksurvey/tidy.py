"""Turns the tables of one file into data frames, with names in place of row numbers."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import h5py
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from linksurvey.hdf5 import FileFault, dataset, read_table
from linksurvey.schema import EXPORT_COLUMNS

GIGABYTE = 1e9
LATENCY_READ_BYTES = 8  #: A latency is stored as the rate of reads of this size
YEAR_10000 = 253_402_300_800  #: In Unix seconds
#: These columns of /nodes only say where its data is in the file.
FILE_INDEXES = ["first_measurement", "measurement_rows", "first_xml_byte", "xml_bytes"]
SMALL_TABLES = ("gpus", "hops", "numa_nodes", "neighbours", "fits")
FIT_KEY = ["node", "gpu", "placement", "direction"]

#: Takes a node's name and a run id, and says whether to read that run.
RunFilter = Callable[[str, str], bool]


def read_frames(
    file: h5py.File, wanted: RunFilter | None = None, may_skip: bool = False
) -> dict[str, pd.DataFrame]:
    """Reads one file into the frames of a Survey, by their names. The samples are not read.

    A run that is not `wanted` appears only in `nodes`. If `may_skip` is set and the file has no wanted run,
    only `nodes` and `expected` are returned, which saves time.
    """
    nodes = read_table(file, "nodes")
    nodes["simulated"] = bool(file.attrs["simulated"])
    nodes["share_gpu"] = nodes["share_gpu"] > 0  # An unknown value, which is -1, counts as false.
    chosen = np.ones(len(nodes), dtype=bool)  # For each run, whether to read it
    if wanted:
        chosen[:] = [wanted(name, run) for name, run in zip(nodes["name"], nodes["run"])]
    frames = {
        "nodes": nodes.drop(columns=FILE_INDEXES, errors="ignore").rename(columns={"name": "node"}),
        "expected": read_table(file, "expected").rename(columns={"name": "node"}),
    }
    frames = {name: _plain_text(_unknown_to_na(frame)) for name, frame in frames.items()}
    if may_skip and not chosen.any():
        return frames

    tables = {name: _read_rows_of_runs(file, name, chosen) for name in SMALL_TABLES}
    tables["fits"]["peak_gb_per_s"] = tables["fits"].pop("peak_bytes_per_second") / GIGABYTE
    # The measurements are joined with the small tables first, while `node` still holds row numbers there.
    measurements = _measurements(file, nodes, chosen, tables["gpus"], tables["fits"])
    for name, table in tables.items():
        frames[name] = _plain_text(_unknown_to_na(_with_run(table, nodes)))
    frames["measurements"] = _unknown_to_na(measurements)
    return frames


def _read_rows_of_runs(file: h5py.File, name: str, chosen: NDArray[np.bool_]) -> pd.DataFrame:
    """Reads the rows of the table `name` that belong to the chosen runs.

    `chosen` has a bool for each row of /nodes, and so for each run. The table's column `node` holds a row
    number of /nodes.
    """
    node_row = dataset(file, name)["node"]
    _check_rows(node_row, len(chosen), f"/{name} refers to a node that is not there")
    return read_table(file, name, chosen[node_row])


def _measurements(
    file: h5py.File, nodes: pd.DataFrame, chosen: NDArray[np.bool_], gpus: pd.DataFrame, fits: pd.DataFrame
) -> pd.DataFrame:
    """Builds the rows and columns of `linksurvey export --format csv` for the chosen runs.

    Only the column `serial` is left out. In `gpus` and `fits`, the column `node` must still hold row numbers
    of `nodes`.
    """
    rows = _read_measurements(file, nodes, chosen)
    node_row = rows["node"].to_numpy()
    gpu_row = _gpu_rows(rows, gpus)
    for column in ("pci", "uuid", "model"):
        rows[column] = gpus[column].array.take(gpu_row)
    for column in ("partition", "simulated", "job", "run", "label", "ending", "profile"):
        rows[column] = nodes[column].array.take(node_row)
    rows["driver"] = nodes["driver_version"].array.take(node_row)
    start_times = [_utc_text(start) for start in nodes["started_unix_seconds"]]
    rows["time"] = pd.Categorical(start_times).take(node_row)

    _add_reasons(rows, file)
    _convert_to_export_form(rows)
    _add_pipeline_times(rows)
    _add_fits(rows, fits)
    _add_latency(rows)
    _add_follow_ups(rows, gpus, gpu_row)
    # The name comes last, because the steps above join the tables by the node's row number.
    rows["node"] = nodes["name"].array.take(node_row)
    return pd.DataFrame({column: rows[column] for column in EXPORT_COLUMNS.split()}, copy=False)


def _read_measurements(file: h5py.File, nodes: pd.DataFrame, chosen: NDArray[np.bool_]) -> pd.DataFrame:
    """Reads the chosen runs' measurements. They are stored run by run, and /nodes says how many each has."""
    rows_of_run = nodes["measurement_rows"].to_numpy()
    disagreement = FileFault("/measurements does not agree with /nodes")
    if rows_of_run.sum() != len(dataset(file, "measurements")):
        raise disagreement
    rows = read_table(file, "measurements", np.repeat(chosen, rows_of_run))
    # Check each row's `node`. If runs 0 and 2 are chosen and have two rows each, it must be 0, 0, 2, 2.
    expected_node_rows = np.repeat(np.flatnonzero(chosen), rows_of_run[chosen])
    if (expected_node_rows != rows["node"].to_numpy()).any():
        raise disagreement
    return rows


def _gpu_rows(rows: pd.DataFrame, gpus: pd.DataFrame) -> NDArray[np.intp]:
    """For each measurement, the row of its GPU in `gpus`."""
    known = pd.MultiIndex.from_frame(gpus[["node", "gpu"]])
    if known.has_duplicates:
        raise FileFault("/gpus lists a GPU twice")
    gpu_row = known.get_indexer(pd.MultiIndex.from_frame(rows[["node", "gpu"]]))
    _check_rows(gpu_row, len(gpus), "/measurements refers to a GPU that is not there")
    return gpu_row


def _add_reasons(rows: pd.DataFrame, file: h5py.File) -> None:
    """Adds the column `reason`, with the text of /reasons that each row's `reason_row` points at."""
    # A measurement without a reason has the row -1. So an empty text is put first, and 1 is added.
    reasons = ["", *read_table(file, "reasons")["reason"]]
    reason_row = rows["reason_row"].to_numpy() + 1
    _check_rows(reason_row, len(reasons), "/measurements refers to a reason that is not there")
    rows["reason"] = pd.Categorical(reasons).take(reason_row)


def _convert_to_export_form(rows: pd.DataFrame) -> None:
    """Gives the stored columns the units, names and blanks that they have in the CSV.

    Rates become GB/s. A row that is not "ok" gets no rate of its own and no efficiency, and only a pair has a
    partner.
    """
    ok = rows["status"] == "ok"
    rows["gb_per_s"] = rows.pop("bytes_per_second").where(ok) / GIGABYTE
    for name in ("other", "neighbour", "neighbour_alone"):
        rows[f"{name}_gb_per_s"] = rows.pop(f"{name}_bytes_per_second") / GIGABYTE
    rows["loaded_clock_mhz"] = rows.pop("sm_clock_mhz")
    rows["attempts"] = rows["attempts"].clip(lower=1)  # An older file does not count them.
    rows["efficiency"] = rows["efficiency"].where(ok)
    rows["partner"] = rows["partner"].where(rows["scope"] == "pair", -1)  # -1 later becomes <NA>.


def _add_pipeline_times(rows: pd.DataFrame) -> None:
    """Adds a pipeline's time and two lower bounds for it, which docs/tests.md explains.

    The textbook bound is the longest of three times: the upload, the kernel and the download. The true bound
    is the longer of two: the kernel, and the upload and download in duplex. The file stores the pipeline's
    time only as an efficiency: a true bound of 9 ms and an efficiency of 0.9 mean 10 ms.
    """
    slower_copy = np.maximum(rows["upload_seconds"], rows["download_seconds"])
    rows["textbook_bound_seconds"] = np.maximum(rows["kernel_seconds"], slower_copy)
    rows["true_bound_seconds"] = np.maximum(rows["kernel_seconds"], rows["duplex_seconds"])
    rows["pipeline_seconds"] = rows["true_bound_seconds"] / rows["efficiency"]


def _utc_text(unix_seconds: float) -> str:
    """Returns a time such as "2025-03-01T12:00:00Z". It is empty if the time is unknown or absurd."""
    if not 0 < unix_seconds < YEAR_10000:
        return ""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(unix_seconds))


def _add_fits(rows: pd.DataFrame, fits: pd.DataFrame) -> None:
    """Adds the three numbers of each size sweep's fitted curve to that sweep's rows. Other rows get NaN."""
    sweeps = rows.loc[rows["test"] == "sweep", FIT_KEY]
    fitted = sweeps.merge(fits.drop_duplicates(FIT_KEY), on=FIT_KEY, how="left").set_index(sweeps.index)
    for column in ("latency_seconds", "peak_gb_per_s", "half_peak_bytes"):
        rows[column] = fitted[column]


def _add_latency(rows: pd.DataFrame) -> None:
    """Fills in `latency_seconds` for the rows of the latency test, whose result is stored as a rate.

    For example, 0.01 GB/s in reads of 8 bytes is 800 ns a read. `_add_fits` has made the column.
    """
    is_latency = rows["test"] == "latency"
    bytes_per_second = rows.loc[is_latency, "gb_per_s"] * GIGABYTE
    rows.loc[is_latency, "latency_seconds"] = LATENCY_READ_BYTES / bytes_per_second


def _add_follow_ups(rows: pd.DataFrame, gpus: pd.DataFrame, gpu_row: NDArray[np.intp]) -> None:
    """Adds columns with the results of each GPU's follow-up experiments, which `gpus` holds.

    These experiments look for the cause of a slow copy. So the columns are filled only in the rows of the
    test `copy` alone with near memory, and are NaN elsewhere. `gpu_row` gives each measurement's row in
    `gpus`.
    """
    is_near_copy_alone = (rows["test"] == "copy") & (rows["scope"] == "solo") & (rows["placement"] == "near")

    def copied_from_gpus(column: str) -> NDArray[np.float64]:
        return np.where(is_near_copy_alone, gpus[column].to_numpy()[gpu_row], np.nan)

    for kind in ("cached", "kernel", "far"):
        h2d = copied_from_gpus(f"{kind}_h2d_bytes_per_second")
        d2h = copied_from_gpus(f"{kind}_d2h_bytes_per_second")
        rows[f"{kind}_gb_per_s"] = np.where(rows["direction"] == "h2d", h2d, d2h) / GIGABYTE
    for column in ("gpu_latency_seconds", "core_latency_seconds"):
        rows[column] = copied_from_gpus(column)


def _check_rows(references: NDArray[Any], count: int, fault: str) -> None:
    """Raises FileFault with the text `fault`, unless every reference is between 0 and `count` - 1."""
    if ((references < 0) | (references >= count)).any():
        raise FileFault(fault)


def _with_run(table: pd.DataFrame, nodes: pd.DataFrame) -> pd.DataFrame:
    """Replaces the row number in the column `node` by the node's name and the run id."""
    runs = nodes[["name", "run"]].take(table["node"].to_numpy()).reset_index(drop=True)
    return pd.concat([runs.rename(columns={"name": "node"}), table.drop(columns="node")], axis=1)


def _unknown_to_na(frame: pd.DataFrame) -> pd.DataFrame:
    """Turns the unknown values of the integer columns into <NA>. It changes `frame`, and returns it.

    The file stores an unknown count as -1, and an unknown link or chunk count as 0. The keys `gpu` and
    `depth` are always known, and stay plain integers.
    """
    for column in frame.columns:
        if frame[column].dtype.kind == "i" and column not in ("gpu", "depth"):
            zero_is_unknown = column.endswith(("_generation", "_width")) or column == "chunks"
            values = frame[column].to_numpy()
            is_unknown = values <= 0 if zero_is_unknown else values < 0
            frame[column] = pd.arrays.IntegerArray(values, is_unknown)
    return frame


def _plain_text(frame: pd.DataFrame) -> pd.DataFrame:
    """Turns categories into ordinary text. Only `measurements` is so large that it needs them."""
    return frame.astype(dict.fromkeys(frame.select_dtypes("category").columns, str))
