import subprocess
import sys

from support.program import ROOT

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
