import re
import subprocess
import sys

from support.program import ROOT
from support.skips import unexpected_skips

TESTS = """
import pytest

def test_expected():
    pytest.skip("no third-party test inputs at /nowhere")

def test_unexpected():
    pytest.skip("the host is too busy")
"""


def test_only_a_skip_that_ci_does_not_expect_fails_the_run(tmp_path):
    def check(selection):
        run = [sys.executable, "-m", "pytest", "--junitxml=report.xml", f"test_example.py::{selection}"]
        subprocess.run(run, cwd=tmp_path, check=True, capture_output=True)
        command = [sys.executable, ROOT / "tests/support/skips.py", tmp_path / "report.xml"]
        return subprocess.run(command, capture_output=True, text=True)

    (tmp_path / "test_example.py").write_text(TESTS)
    assert check("test_expected").returncode == 0
    refused = check("test_unexpected")
    assert refused.returncode == 1
    assert "test_unexpected: the host is too busy" in refused.stderr


def test_the_drive_test_may_skip_only_where_the_file_system_has_no_direct_io(tmp_path):
    def unexpected(reason):
        report = tmp_path / "test_io.xml"
        case = f'<testcase classname="Drive" name="Reads"><skipped message="{reason}"/></testcase>'
        report.write_text(f"<testsuites>{case}</testsuites>")
        return list(unexpected_skips(report))

    source = (ROOT / "tests/backend/io/drive_test.cpp").read_text()
    [reason] = re.findall(r'GTEST_SKIP\(\)\s*<<\s*"(.*)";', source)
    assert unexpected(reason) == []
    assert unexpected("the reads were too slow") == ["test_io:Drive.Reads: the reads were too slow"]
