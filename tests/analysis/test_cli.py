import json
import os
import shutil

import pytest
from linksurvey import InputError
from linksurvey.report.output import write_output


@pytest.fixture(scope="module")
def small(maker):
    return maker.simulate('[[nodes]]\nnames = "n[1-2]"\ngpus = 1\n', "--tests", "pageable", name="small")


@pytest.fixture
def verdict(linksurvey, small):
    return linksurvey.json("check", small, "--checksums", status=None)


def saved(linksurvey, verdict):
    return linksurvey.write("verdict.json", json.dumps(verdict))


def test_output_is_replaced_only_with_force(report, small, tmp_path):
    (tmp_path / "report.html").write_text("signed")
    assert "--force" in report(small, status=2)
    assert (tmp_path / "report.html").read_text() == "signed"
    assert report(small, "--force").startswith("<!doctype html>")
    assert os.listdir(tmp_path) == ["report.html"]


def test_a_file_that_appears_meanwhile_is_spared(tmp_path):
    (tmp_path / "report.html").write_text("signed")
    with pytest.raises(InputError, match="--force"):
        write_output(tmp_path / "report.html", "new", force=False)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["signed"]


def test_a_full_disk_leaves_the_earlier_report(report, small, tmp_path, monkeypatch):
    def no_space(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "report.html").write_text("signed")
    monkeypatch.setattr(os, "fsync", no_space)
    assert "cannot write report.html: No space" in report(small, "--force", status=2)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["signed"]


def test_a_survey_is_never_overwritten(report, small, tmp_path):
    shutil.copy(small, tmp_path / "other.h5")
    assert "one of the inputs" in report("other.h5", "--force", output="other.h5", status=2)
    assert "an HDF5 file" in report(small, "--force", output="other.h5", status=2)
    assert (tmp_path / "other.h5").read_bytes() == small.read_bytes()


def test_wrong_usage_and_unusable_input_get_one_line(report, small, linksurvey, tmp_path):
    linksurvey.write("bad.toml", "flor = 3\n")
    assert "required: FILE" in report(status=2)
    assert "bad.toml: it is not a folder" in report(small, "--tickets", "bad.toml", status=2)
    assert "no folder absent" in report(small, "--tickets", "absent/tickets", status=2)
    assert "no folder absent" in report(small, output="absent/report.html", status=2)
    assert "not a regular file" in report(small, "--force", output=".", status=2)
    assert "absent\\n.h5: No such file" in report("absent\n.h5", status=2)
    assert "not an HDF5 file" in report("bad.toml", status=2)
    assert "bad.toml" in report(small, "--criteria", "bad.toml", status=2)
    assert "already judged" in report(small, "--criteria", "bad.toml", "--verdict", "v.json", status=2)
    assert "v.json: No such file" in report(small, "--verdict", "v.json", status=2)
    assert os.listdir(tmp_path) == ["bad.toml"]


def test_the_program_is_found_by_option_then_variable_then_path(report, small, binary, tmp_path, monkeypatch):
    monkeypatch.setenv("LINKSURVEY", "/absent/linksurvey")
    monkeypatch.setenv("PATH", str(binary.parent))
    assert "LINKSURVEY names /absent/linksurvey" in report(small, status=2)
    report(small, "--linksurvey", binary, output="by-option.html")
    monkeypatch.delenv("LINKSURVEY")
    report(small, output="by-path.html")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "--verdict verdict.json" in report(small, status=2)


def test_a_program_that_gives_no_verdict_is_reported(report, small):
    assert "gave no verdict: exit status 1" in report(small, "--linksurvey", "false", status=2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_saved_verdict_needs_no_program(report, small, verdict, linksurvey, monkeypatch, encoding):
    path = linksurvey.write(
        "verdict.json", json.dumps(verdict, indent=1).replace("\n", "\r\n").encode(encoding)
    )
    monkeypatch.setenv("LINKSURVEY", "/absent/linksurvey")
    assert "from exactly these files" in report(small, "--verdict", path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda verdict: verdict.update(simulated=False), "one is simulated"),
        (lambda verdict: verdict["inputs"][0].update(sha256="0" * 64), "checksum"),
        (
            lambda verdict: verdict["inputs"].append({"path": "more.h5", "sha256": "0"}),
            "also made from more.h5",
        ),
        (lambda verdict: verdict["nodes"].pop(), "says nothing of n2"),
        (
            lambda verdict: verdict["nodes"].append({"name": "n3", "status": "pass", "findings": []}),
            "judges n3",
        ),
        (lambda verdict: verdict["nodes"][0].update(runs=["other"]), "lack run other of n1"),
        (lambda verdict: verdict["nodes"][0].update(status="fine"), "'status' is not one of"),
        (lambda verdict: verdict["nodes"][0].update(findings=[3]), "wrong type"),
        (lambda verdict: verdict["nodes"].append(verdict["nodes"][0]), "twice"),
        (lambda verdict: verdict["nodes"][0].update(rates={"copy": ["fast"]}), "is not a number"),
        (lambda verdict: verdict.pop("nodes"), "'nodes' is missing"),
    ],
)
def test_a_verdict_that_does_not_fit_is_refused(report, small, verdict, linksurvey, change, cause):
    change(verdict)
    assert cause in report(small, "--verdict", saved(linksurvey, verdict), status=2)


def test_a_verdict_from_before_a_later_job_is_refused(report, small, linksurvey):
    stale = saved(linksurvey, linksurvey.json("check", small, status=None))
    later = linksurvey.simulate('[[nodes]]\nnames = "n2"\ngpus = 1\n', "--tests", "pageable")
    assert "does not know of run" in report(small, later, "--verdict", stale, status=2)


@pytest.mark.parametrize(
    "content", [b"", b"2 nodes: 2 pass", b"[]", b"\xff\xfe\x00", b"[" * 100_000], ids=len
)
def test_a_file_that_is_no_verdict_is_refused(report, small, linksurvey, content):
    assert "is not the output of" in report(small, "--verdict", linksurvey.write("v.json", content), status=2)
