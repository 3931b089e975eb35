import csv
import fcntl
import io
import random
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
from linksurvey import InputError, load
from numpy.lib.recfunctions import drop_fields
from support.fleet import editing, nodes, slowed


@pytest.fixture
def copy(full, tmp_path):
    return shutil.copy(full, tmp_path / "copy.h5")


def edit(path, table, column, row, value):
    with h5py.File(path, "r+") as file:
        rows = file[table][:]
        rows[column][row] = value
        file[table][:] = rows


@pytest.fixture
def followed_up(linksurvey):
    return linksurvey.simulate(nodes("n1") + slowed("n1", 0.5, gpus=[1], direction="h2d"))


def refusal(*paths):
    with pytest.raises(InputError) as caught:
        load(*paths)
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("survey", ["fleet", "full", "followed_up"])
def test_measurements_are_the_csv_export(survey, request, linksurvey):
    path = request.getfixturevalue(survey)
    header, *rows = csv.reader(io.StringIO(linksurvey("export", path, "--format", "csv").stdout))
    loaded = load(path).measurements
    assert list(loaded.columns) == [name for name in header if name != "serial"]
    for name, exported in zip(header, zip(*rows)):
        if name == "serial":
            continue
        column = loaded[name]
        if name == "simulated":
            assert column.all() and set(exported) <= {"1", "true"}
        elif pd.api.types.is_numeric_dtype(column):
            numbers = [float(cell or "nan") for cell in exported]
            np.testing.assert_allclose(column.to_numpy(float, na_value=np.nan), numbers, 1e-12, err_msg=name)
        else:
            assert column.tolist() == list(exported), name


def test_frames_join_by_node_and_run(fleet):
    survey = load(fleet)
    assert survey.simulated
    assert (len(survey.nodes), len(survey.gpus), len(survey.expected)) == (28, 96, 28)
    hops = survey.hops.merge(survey.gpus, on=["node", "run", "gpu"])
    narrow = hops[hops["loaded_width"] < hops["supported_width"]]
    assert narrow[["node", "gpu", "depth"]].to_numpy().tolist() == [["a03", 2, 0]]
    assert survey.gpus.query("state != 'ready'")[["node", "state"]].to_numpy().tolist() == [
        ["h02", "timeout"]
    ]


def test_a_figure_is_the_median_of_its_samples(fleet, full, monkeypatch):
    monkeypatch.setattr("linksurvey.samples.BLOCK_ROWS", 7001)
    survey = load(full, fleet)
    copies = survey.measurements.query("test == 'copy' and status == 'ok'")
    by_figure = survey.samples_of(copies).groupby("measurement")["gb_per_s"]
    assert by_figure.size().to_dict() == copies["sample_count"].to_dict()
    np.testing.assert_allclose(by_figure.median(), copies["gb_per_s"])
    assert len(survey.samples) == len(load(full).samples) + len(load(fleet).samples)
    assert survey.samples_of(copies[:0]).empty


def test_samples_are_read_late_and_not_from_a_changed_file(copy, fleet):
    survey = load(copy)
    shutil.copy(fleet, copy)
    with pytest.raises(InputError, match="changed since it was loaded"):
        len(survey.samples)


def test_a_run_in_two_files_counts_once(fleet, full, linksurvey, tmp_path):
    linksurvey("merge", fleet, full, "-o", "both.h5")
    once, twice = load(tmp_path / "both.h5"), load(full, tmp_path / "both.h5", fleet)
    for frame in ("nodes", "gpus", "measurements", "samples", "expected"):
        assert len(getattr(twice, frame)) == len(getattr(once, frame)), frame


@pytest.mark.parametrize(
    ("table", "column", "later"),
    [("nodes", "ending", "interrupted"), ("gpus", "state", "died"), ("nodes", "seconds", 1e6)],
)
def test_the_later_copy_of_a_run_is_kept_as_merge_keeps_it(copy, linksurvey, tmp_path, table, column, later):
    with editing(copy, "nodes") as rows:
        rows["ending"] = h5py.check_enum_dtype(rows.dtype["ending"])["cut-off"]
    later_copy = shutil.copy(copy, tmp_path / "later.h5")
    with editing(later_copy, table) as rows:
        names = h5py.check_enum_dtype(rows.dtype[column])
        rows[column][0] = names[later] if names else later
    linksurvey("merge", copy, later_copy, "-o", "both.h5")
    for survey in (load(tmp_path / "both.h5"), load(copy, later_copy), load(later_copy, copy)):
        assert getattr(survey, table)[column][0] == later


def test_simulated_and_real_are_not_pooled(copy, fleet):
    edit(copy, "nodes", "simulated", 0, 0)
    with h5py.File(copy, "r+") as file:
        file.attrs["simulated"] = 0
    assert not load(copy).simulated
    assert "never pooled" in refusal(copy, fleet)


def test_text_is_decoded(copy):
    edit(copy, "nodes", "label", 0, "Zürich 日本".encode() + b"\xff")
    assert load(copy).nodes["label"].tolist() == ["Zürich 日本\\xff"]


def test_a_locked_file_is_read(copy):
    with open(copy, "rb") as holder:
        fcntl.flock(holder, fcntl.LOCK_EX)
        assert len(load(copy).nodes) == 1


def test_a_column_that_the_file_lacks_is_unknown(copy):
    with h5py.File(copy, "r+") as file:
        rows = drop_fields(file["gpus"][:], ["slot", "socket"])
        del file["gpus"]
        file["gpus"] = rows
    gpus = load(copy).gpus
    assert gpus["slot"].tolist() == ["", ""] and gpus["socket"].isna().all()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: b"", "it is empty"),
        (lambda data: b"node,gpu\n", "not an HDF5 file"),
        (lambda data: b"\x89LSPART\n\x01\0\0\0", "linksurvey merge"),
        (lambda data: data[: len(data) // 2], "truncated"),
        (lambda data: data[:36] + b"\x07" * 8 + data[44:], "corrupt"),
    ],
)
def test_unusable_bytes_are_named(copy, change, cause):
    copy.write_bytes(change(copy.read_bytes()))
    assert str(copy) in refusal(copy) and cause in refusal(copy)


def test_missing_foreign_and_newer_files_are_named(copy, tmp_path):
    assert "No such file" in refusal(tmp_path / "absent.h5")
    assert "it is a folder" in refusal(tmp_path)
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file["nodes"] = [1, 2]
    assert "not a survey" in refusal(tmp_path / "other.h5")
    with h5py.File(copy, "r+") as file:
        file.attrs["format_version"] = 2
    assert "newer format 2" in refusal(copy)
    with h5py.File(copy, "r+") as file:
        del file.attrs["format_version"]
    assert "not a survey" in refusal(copy)


@pytest.mark.parametrize(
    ("table", "column", "cause"),
    [
        ("measurements", "node", "does not agree with /nodes"),
        ("measurements", "gpu", "a GPU that is not there"),
        ("measurements", "reason_row", "a reason that is not there"),
        ("measurements", "test", "unknown value 99"),
        ("hops", "node", "a node that is not there"),
    ],
)
def test_tables_that_contradict_each_other_are_refused(copy, table, column, cause):
    edit(copy, table, column, 1, 99)
    assert cause in refusal(copy)


def test_a_gpu_that_is_listed_twice_is_refused(copy):
    with h5py.File(copy, "r+") as file:
        rows = file["gpus"][:]
        del file["gpus"]
        file["gpus"] = rows[[0, 0, 1]]
    assert "/gpus lists a GPU twice" in refusal(copy)


def test_a_damaged_byte_is_refused_or_changes_nothing(full, copy):
    whole, original = load(full), full.read_bytes()
    refused = 0
    for offset in random.Random(6).sample(range(len(original)), 25):
        copy.write_bytes(original[:offset] + bytes([original[offset] ^ 0x55]) + original[offset + 1 :])
        try:
            survey = load(copy)
            assert survey.measurements.equals(whole.measurements) and survey.samples.equals(whole.samples)
        except InputError:
            refused += 1
    assert refused > 5
