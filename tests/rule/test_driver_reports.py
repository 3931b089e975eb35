"""Step 5 of the rule for what only the driver reports: resets, failed memory and confidential modes."""

import pytest
from support.checks import explain, finding_of, floors, row_of, set_column
from support.fleet import faulty, nodes, not_passing, troubles, waiver

QUICK = ("--profile", "quick")
XIDS_THAT_NEED_A_RESET = (46, 48, 62, 64, 74, 79, 95, 109, 110, 119, 120, 136, 140, 143, 155, 156, 158)


def test_an_xid_fails_if_it_needs_a_reset_and_otherwise_warns(jobs):
    xids = (*XIDS_THAT_NEED_A_RESET, 13, 31, 43)
    scenario = nodes(",".join(f"xid{xid}" for xid in xids))
    scenario += "".join(faulty(f"xid{xid}", "health", event="xid", count=xid, gpus=[0]) for xid in xids)
    assert not_passing(jobs.judge(jobs.run(scenario, *QUICK))) == {
        f"xid{xid}": "fail" if xid in XIDS_THAT_NEED_A_RESET else "warn" for xid in xids
    }


@pytest.mark.parametrize(
    ("action", "status", "words"),
    [
        (1, "fail", "a reset of the GPU"),
        (2, "fail", "a reboot of the node"),
        (3, "warn", "traffic with other GPUs"),
        (4, "fail", "a reset of the GPU"),
        (99, "warn", "recovery action 99"),
    ],
)
def test_a_request_for_a_reset_or_reboot_fails(jobs, action, status, words):
    survey = set_column(jobs.run(nodes("n1"), *QUICK), "gpus", "recovery_action", action, gpu=1)
    node = explain(jobs, "n1", survey)
    assert node["status"] == row_of(node, "gpu 1", "recovery-action")["status"] == status
    assert words in finding_of(node, "gpu-health")["message"]


def test_a_request_for_a_reset_stands_until_the_driver_withdraws_it(jobs):
    def run(action):
        return set_column(jobs.run(nodes("n1"), *QUICK), "gpus", "recovery_action", action)

    first = run(1)
    assert not_passing(jobs.judge(first, criteria=waiver("n1", "gpu-health"))) == {"n1": "fail"}
    assert not_passing(jobs.judge(first, run(-1))) == {"n1": "fail"}
    assert not_passing(jobs.judge(first, run(0))) == {}


def test_memory_beyond_repair_fails(jobs):
    survey = set_column(jobs.run(nodes("n1"), *QUICK), "gpus", "unrepairable_memory", 1, gpu=0)
    node = jobs.judge(survey)["n1"]
    assert node["status"] == "fail" and "replace the GPU" in finding_of(node, "gpu-health")["next_step"]


def encrypted(jobs, mode, faults=""):
    survey = jobs.run(nodes("n1", copy=10, duplex=5) + faults, *QUICK)
    return set_column(survey, "gpus", "confidential", mode)


@pytest.mark.parametrize("mode", [1, 2], ids=["confidential", "protected PCIe"])
def test_encrypted_copies_neither_fail_nor_pass_a_node(jobs, mode):
    node = jobs.judge(encrypted(jobs, mode))["n1"]
    assert node["status"] == "incomplete" and troubles(node) == {"not-tested": [0, 1]}
    assert ("protected PCIe" in node["findings"][0]["seen"]) == (mode == 2)


def test_criteria_can_judge_encrypted_copies(jobs):
    survey, rest = encrypted(jobs, 1), waiver("n1", "not-tested", what="confidential")
    assert not_passing(jobs.judge(survey, criteria=floors('"copy h2d" = 9') + rest)) == {}
    assert not_passing(jobs.judge(survey, criteria=floors('"copy h2d" = 12') + rest)) == {"n1": "fail"}


@pytest.mark.parametrize("line", ['"copy h2d total" = 15', '"copy h2d together" = 7'])
def test_a_line_of_the_criteria_does_not_let_peers_fail_other_encrypted_totals(jobs, line):
    fleet = nodes("n1", copy=10, duplex=5) + nodes("n[2-4]")
    runs = [set_column(run, "gpus", "confidential", 1, node=0) for run in jobs.with_repeats(fleet, *QUICK)]
    assert not_passing(jobs.judge(*runs, criteria=floors(line))) == {"n1": "incomplete"}


def test_confidential_mode_does_not_hide_a_narrow_link(jobs):
    node = jobs.judge(encrypted(jobs, 1, faulty("n1", "link", link="gen5x8", gpus=[1])))["n1"]
    assert node["status"] == "fail" and troubles(node)["link-degraded"] == [1]
