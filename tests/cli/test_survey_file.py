"""The HDF5 file as h5py sees it, and what linksurvey makes of files that h5py has altered."""

import re
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
from numpy.lib import recfunctions
from support.program import ROOT

SCENARIO = '[[nodes]]\nnames = "n[1-2]"\ngpus = 2\nsockets = 1\n'


@pytest.fixture
def survey(linksurvey):
    return linksurvey.simulate(SCENARIO)


def rewrite(survey, table, change):
    with h5py.File(survey, "r+") as file:
        rows = change(file[table][:])
        del file[table]
        file[table] = rows


def with_last(column, value):
    def change(rows):
        rows[column][-1] = value
        return rows

    return change


def without(*columns):
    return lambda rows: recfunctions.repack_fields(rows[[c for c in rows.dtype.names if c not in columns]])


def test_is_a_few_checksummed_tables_that_explain_themselves(survey):
    manual = (ROOT / "docs" / "file-format.md").read_text()
    with h5py.File(survey) as file:
        assert (file.attrs["format"], file.attrs["format_version"]) == (b"linksurvey", 1)
        assert file.attrs["simulated"] == 1
        assert set(file) == set(re.findall(r"^\| `/(\w+)`", manual, re.MULTILINE))
        for table in file.values():
            assert (table.compression, table.shuffle, table.fletcher32) == ("gzip", True, True)
            assert not table.dtype.hasobject
            assert set(table.attrs) == {"TITLE", *(table.dtype.names or ())}
        assert file["measurements"].attrs["bytes_per_second"].endswith(b"[bytes/s]")
        assert h5py.check_enum_dtype(file["measurements"].dtype["scope"]) == {"solo": 0, "pair": 1, "node": 2}


def test_its_indexes_lead_to_samples_reasons_and_xml(survey):
    with h5py.File(survey) as file:
        node, rows, samples = file["nodes"][1], file["measurements"][:], file["samples"][:]
        first = int(node["first_measurement"])
        assert list(np.flatnonzero(rows["node"] == 1)) == list(range(first, first + node["measurement_rows"]))
        own = samples[samples["measurement"] == first]
        assert len(own) == rows["sample_rows"][first]
        assert np.median(own["bytes"] / own["seconds"]) == pytest.approx(rows["bytes_per_second"][first])
        assert b"NUMA" in file["reasons"][rows["reason_row"].max()]["reason"]
        xml = file["hwloc_xml"][:][node["first_xml_byte"] :][: node["xml_bytes"]]
        assert ElementTree.fromstring(xml.tobytes()).tag == "topology"


def test_the_manuals_example_runs(survey, monkeypatch, capsys):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "file-format.md").read_text(), re.DOTALL)
    monkeypatch.chdir(survey.parent)
    exec(example, {})
    assert "n2 1 " in capsys.readouterr().out


def test_columns_are_read_by_name_and_an_absent_one_keeps_its_default(linksurvey, survey):
    expected = [{**row, "spread": ""} for row in linksurvey.rows(survey)]

    def reshape(rows):
        kept = [name for name in reversed(rows.dtype.names) if name != "spread"]
        reshaped = np.zeros(len(rows), [("added_later", "f4"), *((name, rows.dtype[name]) for name in kept)])
        for name in kept:
            reshaped[name] = rows[name]
        return reshaped

    rewrite(survey, "measurements", reshape)
    assert linksurvey.rows(survey) == expected


@pytest.mark.parametrize(
    ("table", "change", "cause"),
    [
        ("measurements", with_last("gpu", 2), "GPU 2"),
        ("measurements", with_last("test", 77), "'test' has the unknown value"),
        ("measurements", with_last("node", 0), "does not agree with /nodes"),
        ("measurements", with_last("reason_row", 9999), "/reasons"),
        ("measurements", with_last("sample_rows", 2**32 - 1), "too many samples"),
        ("measurements", lambda rows: rows[:-1], "ends too early"),
        ("measurements", without("node"), "no column 'node'"),
        ("nodes", with_last("measurement_rows", 2**32 - 1), "impossible"),
        ("nodes", with_last("xml_bytes", 2**63), "impossible"),
        ("nodes", with_last("simulated", 0), "mixes simulated and real"),
        ("nodes", lambda rows: rows[:-1], "does not agree with /nodes"),
        ("samples", lambda rows: rows[:-1], "/samples"),
        ("hops", with_last("node", 0), "out of order"),
        ("hops", with_last("node", 2), "does not agree with /nodes"),
        ("gpus", lambda rows: rows.reshape(2, 2), "not a list"),
        ("fits", lambda rows: np.arange(3), "not a table"),
        ("expected", lambda rows: np.zeros(1, [("name", "f8")]), "wrong type"),
    ],
)
def test_an_impossible_table_is_refused(linksurvey, survey, table, change, cause):
    rewrite(survey, table, change)
    assert cause in linksurvey.refuses("export", survey)


def test_a_table_that_claims_rows_it_lacks_is_refused(linksurvey, survey):
    with h5py.File(survey, "r+") as file:
        file["nodes"].resize((10**9,))
    assert "more rows than the file can hold" in linksurvey.refuses("export", survey)


def test_a_newer_file_is_refused(linksurvey, survey):
    with h5py.File(survey, "r+") as file:
        file.attrs["format_version"] = 2
    assert "newer linksurvey" in linksurvey.refuses("export", survey)


def test_foreign_files_are_refused(linksurvey, tmp_path):
    with h5py.File(tmp_path / "weights.h5", "w") as file:
        file.attrs["format"] = "another program's"
    assert "HDF5 file, but not a survey" in linksurvey.refuses("export", "weights.h5")
    assert "neither" in linksurvey.refuses("export", linksurvey.write("table.csv", "node,gpu\n"))
    assert "empty" in linksurvey.refuses("export", linksurvey.write("empty.h5", ""))
    assert "No such file" in linksurvey.refuses("export", "absent.h5")
    assert "folder" in linksurvey.refuses("export", tmp_path)


def test_a_flipped_bit_in_the_figures_is_one_line(linksurvey, survey):
    with h5py.File(survey) as file:
        chunk = file["measurements"].id.get_chunk_info(0)
    content = bytearray(survey.read_bytes())
    content[chunk.byte_offset + chunk.size // 2] ^= 1
    assert "corrupt (/measurements" in linksurvey.refuses(
        "export", linksurvey.write("bad.h5", bytes(content))
    )
