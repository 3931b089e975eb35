"""Files of every released format still open whole. Never regenerate them: add a folder for a new format."""

import csv

import h5py
import numpy as np
from linksurvey import load
from support.program import ROOT

FORMAT_1 = ROOT / "tests" / "fixtures" / "format-1"
SURVEY = FORMAT_1 / "survey.h5"


def outcome(linksurvey, *arguments, status):
    return {
        node["name"]: [(f["code"], f["gpus"]) for f in node["findings"] if f["severity"] != "info"]
        for node in linksurvey.json("check", *arguments, status=status)["nodes"]
    }


def test_every_stored_value_is_read_and_written_back(linksurvey):
    linksurvey("merge", SURVEY, "-o", "copy.h5")
    with h5py.File(SURVEY, locking=False) as old, h5py.File(linksurvey.folder / "copy.h5") as new:
        assert old.attrs["format_version"] == 1
        for name in old:
            before, after = old[name][:], new[name][:]
            for column in before.dtype.names or [...]:
                np.testing.assert_array_equal(after[column], before[column], f"{name} {column}")


def test_export_keeps_its_columns_and_their_values(linksurvey):
    (released,) = csv.DictReader((FORMAT_1 / "first-row.csv").read_text().splitlines())
    rows = linksurvey.rows(SURVEY)
    assert len(rows) == 1008
    assert {column: rows[0][column] for column in released} == released


def test_python_loads_the_survey():
    survey = load(SURVEY)
    assert (len(survey.gpus), len(survey.measurements)) == (8, 1008)
    assert len(survey.samples) == survey.measurements["sample_count"].sum()


def test_the_criteria_and_their_waiver_apply(linksurvey):
    unwaived = {"n1": [], "n2": [("link-degraded", [1])], "n3": [("not-tested", [])]}
    assert outcome(linksurvey, SURVEY, status=1) == unwaived
    waived = outcome(linksurvey, SURVEY, "--criteria", FORMAT_1 / "criteria.toml", status=3)
    assert waived == {**unwaived, "n2": []}


def test_a_part_file_merges(linksurvey):
    linksurvey("merge", FORMAT_1 / "crashed.part", "-o", "merged.h5")
    assert len(linksurvey.rows("merged.h5")) == 32
    assert outcome(linksurvey, "merged.h5", status=1) == {"n1": [("gpu-error", [1])]}
