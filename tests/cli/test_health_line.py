"""What linksurvey-health prints, stores and logs, with simulated GPUs and stand-in commands."""

import os
import subprocess

import pytest
from support.faults import fault
from support.manual import blocks_by_heading
from support.program import ROOT

NODE = '[[nodes]]\nnames = "gpu01"\ngpus = 4\n'
NARROW_LINK = fault("gpu01", "link", gpus=[2], link="gen5x8")
SLOW_GPU = fault("gpu01", "scale", gpus=[2], factor=0.8)


@pytest.fixture
def health(linksurvey):
    """Returns a function that checks a node with these faults, and returns all that the check printed."""
    tools = linksurvey.folder / "tools"
    tools.mkdir()
    stand_ins = {"scontrol": ":", "nvidia-smi": ":", "pgrep": ":", "logger": 'echo "$*" > syslog'}
    for name, command in stand_ins.items():
        linksurvey.write(f"tools/{name}", f"#!/bin/sh\n{command}\n").chmod(0o755)

    def check(faults, *options, status, program=linksurvey.binary):
        scenario = linksurvey.write("node.toml", NODE + faults)
        variables = {
            "PATH": f"{tools}:{os.environ['PATH']}",
            "LINKSURVEY": str(program),
            "LINKSURVEY_REPEAT_PAUSE": "0",
            "SLURMD_NODENAME": "gpu01",
            "SLURM_SCRIPT_CONTEXT": None,
        }
        script = ROOT / "jobscripts" / "linksurvey-health"
        done = subprocess.run(
            [script, "--simulate", scenario, "--state=state", "--deadline=360", *options],
            cwd=linksurvey.folder,
            env=linksurvey.environment(variables),
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return check


def test_the_manual_shows_the_whole_line(health):
    _, failure, _, success = blocks_by_heading(ROOT / "docs" / "health-check.md")["Rehearse without a GPU"]
    assert health(NARROW_LINK, status=1) == failure
    assert health("", status=0) == success


def test_the_line_has_one_measurement_and_the_file_and_syslog_have_the_whole_finding(linksurvey, health):
    line = health(SLOW_GPU, status=1)
    assert line.startswith("linksurvey (simulated): fail: outlier GPU 2 (copy h2d alone near is ")
    assert "under the limit of" in line and len(line) < 130
    assert line.lower().count("simulated") == 1
    for name in ("state/gpu01.simulated-failure", "syslog"):
        text = (linksurvey.folder / name).read_text()
        assert "are ruled out" in text and "Next: " in text
    assert "SIMULATED" in (linksurvey.folder / "state/gpu01.simulated-failure").read_text()
    assert "daemon.err -t linksurvey-health -- (simulated) " in (linksurvey.folder / "syslog").read_text()


def test_many_faults_are_counted_and_the_measurement_stands_beside_its_own(health):
    faults = [
        fault("gpu01", "corrupt", gpus=[0]),
        fault("gpu01", "health", gpus=[1], event="ecc"),
        fault("gpu01", "replays", gpus=[1], count=100000),
        NARROW_LINK,
        fault("gpu01", "scale", gpus=[3], factor=0.5),
    ]
    line = health("".join(faults), status=1)
    assert "fail: data-corrupt GPU 0 (copy h2d alone near: wrong bytes" in line
    assert line.endswith("; also gpu-health GPU 1, link-degraded GPU 2, slow-link GPU 3, and 1 more\n")


def test_gpus_with_the_same_fault_are_named_together(health):
    line = health(fault("gpu01", "scale", factor=0.5), status=1)
    assert "fail: slow-link GPUs 0-3 (on the worst of them, copy h2d alone near is " in line
    assert "also" not in line


def test_criteria_for_other_hardware_are_an_error_and_hide_no_fault(linksurvey, health):
    linksurvey.write("typo.toml", '[[class]]\nmodel = "H2000"\n')
    assert "typo.toml has no [[class]] for this node" in health("", "--criteria=typo.toml", status=2)
    assert "daemon.err" in (linksurvey.folder / "syslog").read_text()
    assert not (linksurvey.folder / "state").exists()
    assert "fail: link-degraded GPU 2" in health(NARROW_LINK, "--criteria=typo.toml", status=1)
    assert "fail: outlier GPU 2" in health(SLOW_GPU, "--criteria=typo.toml", status=1)


def test_a_program_that_cannot_start_recalls_only_the_line_of_a_failure(linksurvey, health):
    (linksurvey.folder / "state").mkdir()
    linksurvey.write("state/gpu01.failure", "fail: earlier\n\nits finding\n")
    assert health("", status=1, program="/bin/false").startswith(
        "linksurvey: fail: earlier. That is from an earlier check"
    )
