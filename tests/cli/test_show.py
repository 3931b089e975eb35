"""`linksurvey show`, on simulated surveys."""

import os
import pty
import re
import statistics
import subprocess

import h5py
import pytest
from support.faults import fault
from support.fleet import editing, matching
from support.program import ROOT

QUICK = ("--profile", "quick")


def nodes(names, keys="", gpus=4):
    return f'[[nodes]]\nnames = "{names}"\ngpus = {gpus}\ncopy = [50, 48]\nfar = 0.8\n{keys}\n'


def groups(linksurvey, scenario, *options):
    return linksurvey.json("show", linksurvey.simulate(scenario, *options))["groups"]


def test_a_fleet_that_loses_three_quarters_together_says_so(linksurvey):
    survey = linksurvey.simulate("noise = 0.005\n" + nodes("n[1-3]", "gpus_per_uplink = 4", gpus=8))
    (group,) = linksurvey.json("show", survey)["groups"]
    rows = linksurvey.rows(survey, test="copy", scope="solo", placement="near", direction="h2d")
    assert group["alone"]["h2d"] == pytest.approx(statistics.median(float(row["gb_per_s"]) for row in rows))
    assert (group["nodes"], group["gpus_per_node"], group["limited_by"]) == (3, 8, "uplink")
    assert group["shared"] == [[0, 1, 2, 3], [4, 5, 6, 7]]
    assert group["together"] == pytest.approx({"h2d": 12.5, "d2h": 12.5}, rel=0.01)
    assert group["far"] == pytest.approx({"h2d": 40, "d2h": 38.4}, rel=0.01)
    assert group["node_total"] == pytest.approx({"h2d": 100, "d2h": 100}, rel=0.01)
    text = " ".join(linksurvey("show", survey).stdout.split())
    assert text.startswith("SIMULATED")
    assert "together, the average GPU loses 74%" in text and "GPUs share an uplink: 0-3; 4-7" in text


@pytest.mark.parametrize(
    ("keys", "options", "limit", "shared"),
    [
        ("", (), "link", []),
        ("gpus_per_uplink = 2", QUICK, "uplink", [[0, 1], [2, 3]]),
        ("gpus_per_uplink = 2\nuplink = 200", (), "link", []),
        ("gpus_per_uplink = 2\nuplink = 75", (), "uplink", [[0, 1], [2, 3]]),
        ("hidden_uplinks = [[0, 1]]", (), "uplink", [[0, 1]]),
        ("memory = 55", (), "memory", []),
        ("memory = 75", (), "memory", []),
        ("memory = 75", QUICK, "unknown", []),
        ("socket_link = 60\n" + fault("n1", "swapped-locality"), (), "socket-link", []),
        (fault("n1", "scale", factor=0.5), (), "unknown", []),
    ],
)
def test_it_names_the_limit(linksurvey, keys, options, limit, shared):
    (group,) = groups(linksurvey, nodes("n1", keys), *options)
    assert (group["limited_by"], group["shared"]) == (limit, shared)


def test_what_was_not_measured_is_null(linksurvey):
    (group,) = groups(linksurvey, nodes("n1", "sockets = 1", gpus=1))
    assert group["far"] == {"h2d": None, "d2h": None}
    assert group["together"] == group["node_total"] == group["alone"], "a lone GPU is all of its node"
    assert group["limited_by"] == "link"


def test_a_row_for_each_partition_and_class_and_the_fastest_is_named(linksurvey):
    scenario = (
        nodes("a[1-3]", 'partition = "wide"')
        + nodes("b1", 'partition = "mixed"\ngpus_per_uplink = 2')
        + nodes("c1", 'partition = "mixed"\nmodel = "Other"\ngpus_per_uplink = 4\nsockets = 1')
        + fault("a1", "missing", gpus=[0])
    )
    survey = linksurvey.simulate(scenario, *QUICK)
    rows = linksurvey.json("show", survey)["groups"]
    assert sorted((row["partition"], row["nodes"]) for row in rows) == [
        ("mixed", 1),
        ("mixed", 1),
        ("wide", 3),
    ]
    assert rows[-1]["node_total"]["h2d"] == pytest.approx(200)
    text = linksurvey("show", survey).stdout
    assert "Fastest alone: all equal; together: wide; node total: wide" in text
    assert "mixed #2" in text
    assert linksurvey("compare", survey).stdout.startswith(text)


def test_only_the_latest_job_counts_and_a_node_has_its_history(linksurvey):
    narrow = fault("n1", "link", link="gen5x8", gpus=[1])
    before = linksurvey.simulate(
        nodes("n[1-2]", 'gpus_per_uplink = 2\ndriver = "550"') + narrow, name="before"
    )
    after = linksurvey.simulate(nodes("n1", 'gpus_per_uplink = 2\ndriver = "570"'), name="after")
    shown = linksurvey.json("show", after, before, "--node", "N1.site.example")
    (node,) = shown["nodes"]
    assert [group["hostlist"] for group in shown["groups"]] == ["n1"]
    assert [gpu["alone"]["h2d"] for gpu in node["gpus"]] == pytest.approx([50] * 4)
    assert [job["driver"] for job in node["history"]] == ["550", "570"]
    text = " ".join(linksurvey("show", after, before, "--node", "n1").stdout.split())
    for words in (
        "GPU 1 25.0 - - - GPU 2 - - - 25.0",
        "socket 1, near memory NUMA 1 root port",
        "fail (link-degraded)",
        "driver 550 -> 570",
    ):
        assert words in text
    assert "no results of n9" in linksurvey.refuses("show", after, "--node", "n9")
    assert linksurvey("show", after, "--node", "n1,N1").stderr == ""


def test_text_fits_a_terminal_and_names_stay_text(linksurvey):
    keys = f'partition = "\\u001b[2J{"p" * 100}"\nmodel = "{"long " * 15}"\nlink = "c2c"'
    odd = ",".join(f"rack{number}node" for number in range(40))
    scenario = f'[[nodes]]\nnames = "{odd}"\ngpus = 1\n[[nodes]]\nnames = "big"\ngpus = 16\n{keys}\n'
    survey = linksurvey.simulate(scenario, "--tests", "copy,duplex")
    for command in (
        ["show"],
        ["show", "--node", "big"],
        ["compare", "--all"],
        ["compare", "--by", "run", "--all"],
    ):
        text = linksurvey(*command, survey).stdout
        assert max(map(len, text.splitlines())) <= 100, text
        assert "\x1b" not in text


@pytest.mark.parametrize(("variables", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_is_for_a_terminal(linksurvey, variables, coloured):
    command = linksurvey.command("show", linksurvey.simulate(nodes("n1"), *QUICK))
    screen, terminal = pty.openpty()
    subprocess.run(command, stdout=terminal, env={"TERM": "xterm", **variables}, check=True)
    assert (b"\x1b[7mSIMULATED" in os.read(screen, 4096)) == coloured
    os.close(screen)
    os.close(terminal)


def test_one_slow_gpu_is_not_called_a_loss_together(linksurvey):
    survey = linksurvey.simulate((ROOT / "examples" / "one-machine.toml").read_text())
    (group,) = linksurvey.json("check", survey, status=1)["groups"]
    assert group["together_cost_percent"] == pytest.approx({"h2d": 0, "d2h": 0}, abs=0.5)
    printed = linksurvey("show", survey).stdout
    assert "With far memory" in printed and "When all copy together" not in printed


def beside_nics(linksurvey, survey):
    """Returns the state and the reason of each GPU's rate beside its NIC."""
    (node,) = linksurvey.json("show", survey, "--node", "n1")["nodes"]
    return [(gpu["beside"]["nic"]["state"], gpu["beside"]["nic"]["reason"]) for gpu in node["gpus"]]


def skip_beside(survey, gpu, cause, reason):
    """Takes the rates from the GPU's `beside` rows, which no scenario can do."""
    with h5py.File(survey, "r+") as file:
        reason_row = len(file["reasons"])
        file["reasons"].resize((reason_row + 1,))
        file["reasons"][reason_row] = (0, reason.encode())
    with editing(survey, "measurements") as rows:
        skipped = matching(rows, test="beside", gpu=gpu)
        rows["status"][skipped] = h5py.check_enum_dtype(rows.dtype["status"])["skipped"]
        rows["cause"][skipped] = h5py.check_enum_dtype(rows.dtype["cause"])[cause]
        rows["reason_row"][skipped] = reason_row
        rows["bytes_per_second"][skipped] = float("nan")


def test_each_gpu_gives_the_reason_of_its_own_nic(linksurvey):
    """The NICs of GPUs 0 and 1 fail alike, that of GPU 2 fails in another way, and GPU 3 has none."""
    survey = linksurvey.simulate(nodes("n1", "nic = 48"))
    for gpu, reason in enumerate(["no answer", "no answer", "wrong data"]):
        skip_beside(survey, gpu, "no-load", reason)
    skip_beside(survey, 3, "not-applicable", "no NIC")
    with editing(survey, "gpus") as gpus:
        gpus["root_port"][3] = b"0000:ff:00.0"
    assert beside_nics(linksurvey, survey) == [
        ("not-measured", "no answer"),
        ("not-measured", "no answer, or wrong data"),
        ("not-measured", "wrong data"),
        ("absent", ""),
    ]


@pytest.mark.parametrize(
    ("trouble", "reason"),
    [
        (fault("n1", "busy", gpus=[0]), "another process or a setting disturbed the GPU"),
        (fault("n1", "hang", gpus=[0]), "the GPU failed or could not be tested"),
        (fault("n1", "missing", gpus=[0]), "the GPU failed or could not be tested"),
    ],
    ids=["busy", "hang", "missing"],
)
def test_a_working_nic_is_not_blamed_for_its_gpu(linksurvey, trouble, reason):
    survey = linksurvey.simulate(nodes("n1", "nic = 48", gpus=2) + trouble)
    assert beside_nics(linksurvey, survey) == [("not-measured", reason), ("measured", "")]


def test_a_run_that_ended_early_is_not_told_to_use_another_profile(linksurvey):
    survey = linksurvey.simulate(nodes("n1", "nic = 48", gpus=1), "--tests", "copy")
    with editing(survey, "nodes") as runs:
        runs["ending"] = h5py.check_enum_dtype(runs.dtype["ending"])["interrupted"]
    assert beside_nics(linksurvey, survey) == [("not-measured", "the run did not get that far")]


def test_the_summary_gives_each_pipeline_under_the_gpu_that_ran_it(linksurvey):
    """GPU 0 fails after the pipelines with near memory, and before those with far memory."""
    scenario = linksurvey.write("node.toml", nodes("n1") + fault("n1", "error", gpus=[0], test="pageable"))
    text = linksurvey("simulate", scenario, "-o", "survey.h5").stdout
    labels = re.findall(r"pipeline of GPU \d|(?:alone|together) (?:near|far)(?=,)", text)
    assert labels[:5] == [
        "pipeline of GPU 0",
        "alone near",
        "together near",
        "pipeline of GPU 1",
        "alone far",
    ]
