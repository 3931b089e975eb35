"""Writes each output file whole or not at all."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterable
from pathlib import Path

from linksurvey.errors import InputError
from linksurvey.hdf5 import HDF5_SIGNATURE


def check_output(path: Path, force: bool, inputs: Iterable[Path]) -> None:
    """Raises InputError if the file must not be written. Call it early, so that no work is wasted."""
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    if not os.path.lexists(path):
        return
    if not path.is_file():
        raise InputError(f"cannot write {path}: it is not a regular file")
    if any(each.exists() and path.samefile(each) for each in inputs):
        raise InputError(f"cannot write {path}: it is one of the inputs")
    with path.open("rb") as file:
        if file.read(len(HDF5_SIGNATURE)) == HDF5_SIGNATURE:
            raise InputError(f"cannot write {path}: it is an HDF5 file, which a report never replaces")
    if not force:
        raise _exists(path)


def check_ticket_folder(folder: Path, force: bool) -> None:
    """A folder with old tickets is refused, because one of them might be sent for a node that now passes."""
    if not folder.parent.is_dir():
        raise InputError(f"cannot make {folder}: there is no folder {folder.parent}")
    if os.path.lexists(folder) and not folder.is_dir():
        raise InputError(f"cannot write tickets into {folder}: it is not a folder")
    if folder.is_dir() and any(folder.iterdir()) and not force:
        raise InputError(f"{folder} is not empty. Name a new folder, or give --force to write into this one")


def write_output(path: Path, content: str, force: bool) -> None:
    """Writes a temporary file in the same folder, and gives it the name once it is complete."""
    staged = path.with_name(f"{path.name[:100]}.{secrets.token_hex(4)}.tmp")
    try:
        with staged.open("xb") as file:
            file.write(content.encode())
            file.flush()
            os.fsync(file.fileno())
        if force:
            staged.replace(path)
        else:
            _name_unless_taken(staged, path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        if os.path.lexists(staged):
            staged.unlink()


def _name_unless_taken(staged: Path, path: Path) -> None:
    """Gives the staged file its name, but does not replace a file that has appeared in the meantime.

    A rename would replace that file, so this makes a hard link. Only a file system without hard links gets
    a rename.
    """
    try:
        os.link(staged, path)
    except OSError:
        if os.path.lexists(path):
            raise _exists(path) from None
        staged.replace(path)


def _exists(path: Path) -> InputError:
    return InputError(f"{path} exists. Give --force to replace it")
