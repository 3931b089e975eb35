"""Files of every release still open whole. Never regenerate them: add a folder for a new release."""

import csv
from dataclasses import dataclass

import h5py
import numpy as np
import pytest
from linksurvey import load
from support.program import ROOT


@dataclass
class Release:
    """What the release's own program said of the files in its folder. The criteria waive n2's finding."""

    name: str
    gpus: int
    rows: int
    findings: dict
    status_with_criteria: int
    rows_of_part: int

    def __truediv__(self, file):
        return ROOT / "tests" / "fixtures" / self.name / file


RELEASES = [
    Release(
        name="format-1",
        gpus=8,
        rows=1008,
        findings={"n1": [], "n2": [("link-degraded", [1])], "n3": [("not-tested", [])]},
        status_with_criteria=3,
        rows_of_part=32,
    ),
    Release(
        name="a43fd69",
        gpus=8,
        rows=1080,
        findings={"n1": [], "n2": [("link-degraded", [1])], "n3": [("gpu-health", [0])], "n4": []},
        status_with_criteria=1,
        rows_of_part=16,
    ),
]

pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)


def outcome(linksurvey, *arguments, status):
    return {
        node["name"]: [(f["code"], f["gpus"]) for f in node["findings"] if f["severity"] != "info"]
        for node in linksurvey.json("check", *arguments, status=status)["nodes"]
    }


def test_every_stored_value_is_read_and_written_back(linksurvey, release):
    survey = release / "survey.h5"
    linksurvey("merge", survey, "-o", "copy.h5")
    with h5py.File(survey, locking=False) as old, h5py.File(linksurvey.folder / "copy.h5") as new:
        assert old.attrs["format_version"] == 1
        for name in old:
            before, after = old[name][:], new[name][:]
            for column in before.dtype.names or [...]:
                np.testing.assert_array_equal(after[column], before[column], f"{name} {column}")


def test_export_keeps_its_columns_and_their_values(linksurvey, release):
    (released,) = csv.DictReader((release / "first-row.csv").read_text().splitlines())
    rows = linksurvey.rows(release / "survey.h5")
    assert len(rows) == release.rows
    assert {column: rows[0][column] for column in released} == released


def test_python_loads_the_survey(release):
    survey = load(release / "survey.h5")
    assert (len(survey.gpus), len(survey.measurements)) == (release.gpus, release.rows)
    assert len(survey.samples) == survey.measurements["sample_count"].sum()


def test_the_criteria_and_their_waiver_apply(linksurvey, release):
    survey, criteria = release / "survey.h5", release / "criteria.toml"
    assert outcome(linksurvey, survey, status=1) == release.findings
    waived = outcome(linksurvey, survey, "--criteria", criteria, status=release.status_with_criteria)
    assert waived == {**release.findings, "n2": []}


def test_a_part_file_merges(linksurvey, release):
    linksurvey("merge", release / "crashed.part", "-o", "merged.h5")
    assert len(linksurvey.rows("merged.h5")) == release.rows_of_part
    assert outcome(linksurvey, "merged.h5", status=1) == {"n1": [("gpu-error", [1])]}
