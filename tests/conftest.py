"""Fixtures for tests that drive the built program as a user would."""

import os
from pathlib import Path

import pytest
from support.program import ROOT, Program


@pytest.fixture(scope="session")
def binary():
    path = Path(os.environ.get("LINKSURVEY", ROOT / "build" / "linksurvey")).resolve()
    assert path.is_file(), f"{path} is not built: run scripts/test"
    return path


@pytest.fixture
def linksurvey(binary, tmp_path):
    return Program(binary, tmp_path)


@pytest.fixture(scope="session")
def shared():
    """Third-party test inputs, kept beside the checkout and not in it."""
    path = Path(os.environ.get("LINKSURVEY_SHARED", ROOT.parent / "shared"))
    if not path.is_dir():
        pytest.skip(f"no third-party test inputs at {path}")
    return path
