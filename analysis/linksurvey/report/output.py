"""Writes each output file whole or not at all."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterable
from pathlib import Path

from linksurvey.errors import InputError
from linksurvey.hdf5 import HDF5_SIGNATURE


def check_output(path: Path, force: bool, inputs: Iterable[Path]) -> None:
    """Raises InputError if the file must not be written. Call it early, so that no work is wasted.

    Its folder must exist. An existing file may be replaced only with `force`, and never if it is one of
    `inputs`, an HDF5 file, or not a regular file.
    """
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
        raise _exists_error(path)


def check_ticket_folder(folder: Path, force: bool) -> None:
    """Raises InputError if the tickets must not be written into this folder, which need not exist yet.

    Without `force`, a folder that is not empty is refused. It may hold an old ticket, which might be sent
    for a node that now passes.
    """
    if not folder.parent.is_dir():
        raise InputError(f"cannot make {folder}: there is no folder {folder.parent}")
    if os.path.lexists(folder) and not folder.is_dir():
        raise InputError(f"cannot write tickets into {folder}: it is not a folder")
    if folder.is_dir() and any(folder.iterdir()) and not force:
        raise InputError(f"{folder} is not empty. Name a new folder, or give --force to write into this one")


def write_output(path: Path, content: str, force: bool) -> None:
    """Writes the file whole or not at all. An existing file is replaced only with `force`.

    The content goes into a temporary file in the same folder. Once that file is complete, it gets the name
    `path`. Raises InputError if any of this fails.
    """
    # A long name is cut, so that it is still a legal name with the suffix.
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
        # The temporary name is still there after an error, and after a hard link was made.
        if os.path.lexists(staged):
            staged.unlink()


def _name_unless_taken(staged: Path, path: Path) -> None:
    """Gives the staged file the name `path`, but raises InputError if that name is taken.

    A rename would replace the other file. So this makes a hard link, which fails if the name is taken, and
    renames only where no link can be made. After a link, the caller must remove the staged name.
    """
    try:
        os.link(staged, path)
    except OSError:
        if os.path.lexists(path):
            raise _exists_error(path) from None
        staged.replace(path)  # The name is free, so the file system probably has no hard links.


def _exists_error(path: Path) -> InputError:
    return InputError(f"{path} exists. Give --force to replace it")
