"""The vendor's commands, run by a shell against stand-ins that record how they were called."""

import json
import os
import subprocess

import pytest
from linksurvey import load
from linksurvey.report.commands import recipe
from linksurvey.report.fleet import Fleet
from linksurvey.report.verdict import parse_verdict

STAND_IN = '#!/bin/sh\nprintf "%s\\n" "${CUDA_VISIBLE_DEVICES-all}|${0##*/}|$*" >> calls\n'
ONE_WAY = "host_to_device_memcpy_ce device_to_host_memcpy_ce"
BOTH_WAYS = "host_to_device_bidirectional_memcpy_ce device_to_host_bidirectional_memcpy_ce"


@pytest.fixture(scope="module")
def survey(fleet):
    return load(fleet)


@pytest.fixture
def calls(survey, tmp_path):
    for tool in ("nvbandwidth", "lspci", "nvidia-smi", "numactl", "sleep", "dmesg"):
        (tmp_path / tool).write_text(STAND_IN)
        (tmp_path / tool).chmod(0o755)

    def run(evidence, gpus, change=None, **more):
        finding = {
            "code": "any",
            "evidence": evidence,
            "severity": "fail",
            "gpus": gpus,
            "title": "Any",
            **more,
        }
        runs = survey.nodes.query("node == 'a01'")["run"].tolist()
        failed = {"name": "a01", "status": "fail", "runs": runs, "findings": [finding]}
        document = {"simulated": True, "nodes": [failed]}
        (node,) = Fleet(survey, parse_verdict(json.dumps(document).encode(), "test")).nodes
        names = {gpu["uuid"]: f"#{position}" for position, gpu in node.gpus.items()}
        node.gpus[2].update(change or {})
        script = "\n".join(recipe(node, node.bad_findings[0], gpus).commands)
        environment = {"PATH": f"{tmp_path}:{os.defpath}"}
        done = subprocess.run(["sh", "-c", script], cwd=tmp_path, env=environment, capture_output=True)
        assert not done.stderr
        recorded = (tmp_path / "calls").read_text()
        for uuid, name in names.items():
            recorded = recorded.replace(uuid, name).replace(uuid[:12], name)
        return recorded.splitlines()

    return run


def figure(test, scope="solo", placement="near", direction=""):
    return {"test": test, "variant": "", "scope": scope, "placement": placement, "direction": direction}


@pytest.mark.parametrize(
    ("evidence", "gpus", "about", "expected"),
    [
        ("link-rate", [2], None, f"#2|nvbandwidth|-b 512 -t {ONE_WAY}"),
        (
            "link-rate",
            [2, 3],
            figure("copy", direction="d2h"),
            "#2,#3|nvbandwidth|-b 512 -t device_to_host_memcpy_ce",
        ),
        ("duplex", [1], None, f"#1|nvbandwidth|-t {ONE_WAY} {BOTH_WAYS}"),
        ("breakdown", [1], None, f"#1|nvbandwidth|-t {ONE_WAY} {BOTH_WAYS}"),
        ("rate", [0], figure("device-copy"), "#0|nvbandwidth|-b 512 -t device_local_copy"),
        (
            "rate",
            [0],
            figure("kernel-copy", direction="h2d"),
            "#0|nvbandwidth|-b 512 -t host_to_device_memcpy_sm",
        ),
        (
            "rate",
            [2, 3],
            figure("copy", "node"),
            "all|nvbandwidth|-b 512 -t host_to_all_memcpy_ce all_to_host_memcpy_ce",
        ),
        ("a-later-kind", [3], None, f"#3|nvbandwidth|-b 512 -t {ONE_WAY}"),
        ("inventory", [9], None, "all|lspci|-D -d 10de:"),
    ],
)
def test_the_command_runs_the_matching_test_on_the_named_gpus(calls, evidence, gpus, about, expected):
    assert calls(evidence, gpus, figure=about)[0] == expected


def test_far_memory_is_bound_and_nvbandwidth_does_not_rebind(calls):
    assert calls("rate", [0, 1, 2, 3], figure=figure("copy", placement="far")) == [
        f"#0,#1|numactl|--cpunodebind=1 --membind=1 nvbandwidth -d -b 512 -t {ONE_WAY}"
    ]


def test_wrong_locality_is_shown_from_both_sides(calls):
    assert [call.split()[1] for call in calls("locality", [2])] == ["--membind=1", "--membind=0"]


def test_both_ends_of_a_link_are_read_under_load(calls):
    hop = {
        "lower_pci": "0000:16:00.0",
        "upper_pci": "0000:15:01.0",
        "trained": "gen4x8",
        "expected": "gen4x16",
    }
    assert set(calls("link-state", [2, 3], hop=hop)) == {
        "#2|nvbandwidth|-b 512 -i 50 -t host_to_device_memcpy_ce",
        "all|sleep|5",
        "all|lspci|-vv -s 0000:16:00.0",
        "all|lspci|-vv -s 0000:15:01.0",
    }


def test_text_from_the_file_stays_one_word(calls, tmp_path):
    text = "a'b; touch made $(touch made) `touch made`"
    recorded = calls("link-counters", [2], change={"uuid": text, "pci": text})
    assert f"all|nvidia-smi|-q -i {text}" in recorded and f"all|lspci|-vv -s {text}" in recorded
    assert any(call.startswith(f"{text}|nvbandwidth|") for call in recorded)
    assert not (tmp_path / "made").exists()


def test_errors_on_c2c_are_read_with_nvidia_smi_and_not_lspci(calls):
    recorded = calls("link-counters", [2], change={"host_link": "c2c"})
    counters = ["all|nvidia-smi|c2c -e -i #2", "all|nvidia-smi|-q -i #2"]
    assert recorded == [*counters, f"#2|nvbandwidth|-i 20 -t {BOTH_WAYS}", *counters]


def test_errors_on_the_pcie_lane_of_a_c2c_gpu_are_read_with_lspci(calls):
    hop = {"lower_pci": "0009:01:00.0", "upper_pci": "0009:00:00.0"}
    assert "all|lspci|-vv -s 0009:00:00.0" in calls(
        "link-counters", [2], change={"host_link": "c2c"}, hop=hop
    )
