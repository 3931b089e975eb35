"""Opens a survey file and decodes its tables, which keep the file's own names and keys."""

from __future__ import annotations

import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from linksurvey.errors import InputError
from linksurvey.schema import FORMAT_VERSION, TABLES, Columns

HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
PART_SIGNATURE = b"\x89LSPART\n"
#: Compressed data cannot expand by more than this factor. A table that claims more is corrupt.
MAX_COMPRESSION = 1100


class FileFault(Exception):
    """Says what is wrong with the open file. `open_survey` adds the file's name."""


@contextmanager
def open_survey(path: Path) -> Iterator[h5py.File]:
    """Opens a survey file for reading, after checking that this version can read its format.

    An error in reading the file becomes an InputError that names the file. That includes errors that the
    caller's `with` block raises, such as a FileFault.
    """
    try:
        _check_signature(path)
        with h5py.File(path, "r", locking=False) as file:
            _check_format(file)
            yield file
    except FileFault as fault:
        raise InputError(f"cannot read {path}: {fault}") from None
    except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"cannot read {path}: {_library_cause(error)}") from error


def read_table(file: h5py.File, name: str, chosen: NDArray[np.bool_] | None = None) -> pd.DataFrame:
    """Reads a table, with its text and enumerations as categories.

    `chosen` says for each row whether to read it. Without it, all rows are read. A column that an older file
    lacks is added, with unknown values.
    """
    stored = dataset(file, name)
    rows = stored[:] if chosen is None or chosen.all() else _chosen_rows(stored, chosen)
    table = pd.DataFrame({column: _decode(rows[column], column) for column in stored.dtype.names}, copy=False)
    known = TABLES[name]
    _add_missing_columns(table, known)
    for column in known.counts.split() + known.quantities.split():
        if not pd.api.types.is_numeric_dtype(table[column]):
            raise FileFault(f"column '{column}' of /{name} does not hold numbers")
    return table.astype(dict.fromkeys(known.texts.split(), "category"))


def dataset(file: h5py.File, name: str) -> h5py.Dataset:
    """Returns the table `name` without reading its rows. Raises FileFault if it is missing or malformed.

    Links and external data are refused too, because they would make HDF5 read other files.
    """
    if not isinstance(file.get(name, getlink=True), h5py.HardLink):
        raise FileFault(f"it has no table /{name}")
    table = file[name]
    if not isinstance(table, h5py.Dataset) or table.ndim != 1 or not table.dtype.names or table.external:
        raise FileFault(f"/{name} is not a table")
    if table.nbytes > MAX_COMPRESSION * table.id.get_storage_size():
        raise FileFault(f"/{name} claims more rows than the file holds")
    for column in TABLES[name].keys.split():
        if column not in table.dtype.names:
            raise FileFault(f"/{name} has no column '{column}'")
    return table


def _add_missing_columns(table: pd.DataFrame, known: Columns) -> None:
    """Adds each known column that the table lacks, as in an older file, and fills it with "unknown"."""
    for columns, unknown in ((known.texts, ""), (known.counts, -1), (known.quantities, np.nan)):
        for column in columns.split():
            if column not in table:
                table[column] = unknown


def _chosen_rows(stored: h5py.Dataset, chosen: NDArray[np.bool_]) -> NDArray[Any]:
    """Reads the rows for which `chosen` is true. Each stretch of consecutive rows takes one read."""
    # `chosen` changes its value at the start of each stretch, and again just after its end. For example,
    # [False, True, True, False] changes at 1 and 3, which gives the slice 1:3.
    changes = np.flatnonzero(np.diff(chosen, prepend=False, append=False))
    stretches = [stored[start:end] for start, end in changes.reshape(-1, 2)]
    return np.concatenate(stretches) if stretches else np.empty(0, stored.dtype)


def _check_signature(path: Path) -> None:
    """Raises FileFault unless the path is a regular file that begins like an HDF5 file."""
    mode = path.stat().st_mode
    if stat.S_ISDIR(mode):
        raise FileFault("it is a folder. Use 'linksurvey merge' to make one survey file from it")
    if not stat.S_ISREG(mode):
        raise FileFault("it is not a regular file")
    with path.open("rb") as file:
        signature = file.read(len(HDF5_SIGNATURE))
    if not signature:
        raise FileFault("it is empty")
    if signature == PART_SIGNATURE:
        raise FileFault("it is a part file. Use 'linksurvey merge' to make a survey file from it")
    if signature != HDF5_SIGNATURE:
        raise FileFault("it is not an HDF5 file")


def _check_format(file: h5py.File) -> None:
    """Raises FileFault unless the HDF5 file is a survey, in this package's format or an older one."""
    name = file.attrs.get("format")
    is_ours = isinstance(name, (bytes, str)) and name in (b"linksurvey", "linksurvey")
    version = int(file.attrs.get("format_version", 0)) if is_ours else 0
    if version < 1:
        raise FileFault("it is an HDF5 file, but not a survey")
    if version > FORMAT_VERSION:
        raise FileFault(
            f"it has the newer format {version}, and this package reads {FORMAT_VERSION}. Upgrade linksurvey"
        )


def _library_cause(error: Exception) -> str:
    """Puts an error of h5py or of the operating system into one line."""
    if isinstance(error, OSError) and error.errno and error.filename:
        return str(error.strerror)
    if "truncated file" in str(error):
        return "it is truncated"
    return f"it is corrupt ({' '.join(str(error).split())})"


def _decode(values: NDArray[Any], column: str) -> NDArray[Any] | pd.Categorical:
    """Converts one stored column to categories, or to numbers in this machine's byte order."""
    choices = h5py.check_enum_dtype(values.dtype)
    if choices:
        return _decode_enumeration(values, choices, column)
    if values.dtype.kind == "S":
        return pd.Categorical([text.decode(errors="backslashreplace") for text in values.tolist()])
    return values.astype(values.dtype.newbyteorder("="))


def _decode_enumeration(values: NDArray[Any], choices: dict[str, int], column: str) -> pd.Categorical:
    """Turns the stored numbers into their names, as categories.

    `choices` gives the stored number of each name. The name "none" becomes empty, as in the CSV.
    """
    names: pd.Index[Any] = pd.Index(["" if name == "none" else name for name in choices])
    positions = pd.Index(list(choices.values())).get_indexer(pd.Index(values.astype(np.int64)))
    unknown = values[positions < 0]  # `get_indexer` gives -1 for a number that is not among the choices.
    if len(unknown):
        raise FileFault(f"'{column}' has the unknown value {unknown[0]}")
    return pd.Categorical.from_codes(positions, names)
