"""The forms of check's verdict, and the verdict at the end of a run."""

import hashlib
import shlex
import subprocess

import pytest
from support.fleet import faulty, nodes
from support.program import ROOT

NODES = '[[nodes]]\nnames = "n[01-08]"\npartition = "gpu"\ngpus = 2\n'
NARROW = '[[faults]]\nnodes = "n[02-03]"\ngpus = [1]\nkind = "link"\nlink = "gen5x8"\n'
BUSY = '[[faults]]\nnodes = "n05"\ngpus = [0]\nkind = "busy"\n'
REPLAYS = '[[faults]]\nnodes = "n07"\ngpus = [0]\nkind = "replays"\ncount = 60\n'
ONE_NODE = '[[nodes]]\nnames = "n02"\ngpus = 2\n'


@pytest.fixture
def mixed(linksurvey):
    return linksurvey.simulate(NODES + NARROW + BUSY + REPLAYS)


@pytest.mark.parametrize(("faults", "status"), [("", 0), (REPLAYS, 0), (BUSY, 3), (BUSY + NARROW, 1)])
def test_exit_status_follows_the_worst_node(linksurvey, faults, status):
    linksurvey("check", linksurvey.simulate(NODES + faults, "--profile", "quick"), status=status)


def test_text_accounts_for_every_node_and_folds_a_cause(linksurvey, mixed):
    lines = linksurvey("check", mixed, "--expect", "n[01-09]", status=1).stdout.splitlines()
    assert lines[0] == "9 nodes: 4 pass, 1 warn, 2 fail, 2 incomplete (SIMULATED)"
    assert lines[2] == "FAIL link-degraded, 2 nodes: n[02-03]"
    for part in (
        "n[02-03] GPU 1 (0000:",
        "to root port 0000:",
        "gen5x8",
        "gen5x16",
        "26.8 GB/s",
        "53.6 GB/s",
    ):
        assert part in lines[3]
    assert "Suspected: " in lines[4] and "Next: " in lines[4]
    assert "INCOMPLETE not-tested, 1 node: n09" in lines


def test_many_faults_fit_a_screen_and_all_prints_each(linksurvey):
    faults = "".join(
        f'[[faults]]\nnodes = "n{node}"\ngpus = [{node % 8}]\nkind = "link"\nlink = "gen{1 + node // 8}x8"\n'
        for node in range(1, 31)
    )
    survey = linksurvey.simulate('[[nodes]]\nnames = "n[1-30]"\n' + faults, "--profile", "quick")
    text = linksurvey("check", survey, status=1).stdout
    assert len(text.splitlines()) < 30 and "30 nodes: n[1-30]" in text
    assert linksurvey("check", survey, "--all", status=1).stdout.count("under load") == 30


def test_json_has_the_evidence(linksurvey, mixed):
    verdict = linksurvey.json("check", mixed, "--checksums", status=1)
    assert verdict["simulated"] is True and verdict["criteria"] is None
    assert verdict["counts"] == {"pass": 4, "warn": 1, "fail": 2, "incomplete": 1}
    assert verdict["inputs"] == [
        {"path": str(mixed), "sha256": hashlib.sha256(mixed.read_bytes()).hexdigest()}
    ]
    node = verdict["nodes"][1]
    assert (node["name"], node["partition"], node["status"], node["runs"]) == (
        "n02",
        "gpu",
        "fail",
        [node["job"]],
    )
    assert node["gpus"][1] == {"gpu": 1, "link_gb_per_s": 63.015, "floor_gb_per_s": 40.96}
    (finding,) = node["findings"]
    assert (finding["code"], finding["gpus"], finding["good_peer"]) == ("link-degraded", [1], "n01")
    assert finding["pci"] == [finding["hop"]["lower_pci"]]
    assert (finding["hop"]["trained"], finding["hop"]["expected"]) == ("gen5x8", "gen5x16")
    assert finding["measured"] == pytest.approx(finding["expected"] / 2, rel=0.01)
    assert all(finding[part] in finding["message"] for part in ("seen", "suspected", "next_step"))


def test_names_and_brief(linksurvey, mixed):
    assert linksurvey("check", mixed, "--names", "Fail,incomplete", status=1).stdout == "n[02-03,05]\n"
    lines = linksurvey("check", mixed, "--brief", status=1).stdout.splitlines()
    assert len(lines) == 8 and lines[0] == "n01 pass (SIMULATED)"
    assert lines[1].startswith("n02 fail: link-degraded GPU 1 (")
    assert linksurvey("check", linksurvey.simulate(ONE_NODE, name="good"), "--names", "fail").stdout == "\n"


def test_brief_quotes_the_value_that_decides_the_status(linksurvey):
    survey = linksurvey.simulate(
        nodes("n[1-8]", gpus=2, copy=55) + faulty("n1", "scale", gpus=[1], factor=0.93)
    )
    linksurvey.write("total.toml", '[[class]]\n[class.floors]\n"copy h2d total" = 108\n')
    arguments = ("check", survey, "--criteria", "total.toml", "--node", "n1")
    # The finding starts with the cause, which is a GPU whose own rate only warns.
    assert (
        "copy h2d alone near is 51.15 GB/s, under the warning limit"
        in linksurvey(*arguments, status=3).stdout
    )
    line = linksurvey(*arguments, "--brief", status=3).stdout
    assert "(copy h2d total near adds up to 106.15 GB/s, under the criteria's floor of 108.00)" in line


def test_a_loss_just_over_its_limit_is_not_rounded_to_that_limit(linksurvey):
    survey = linksurvey.simulate(nodes("n[1-8]") + faulty("n1", "scale", gpus=[1], factor=0.947))
    text = linksurvey("check", survey).stdout
    assert "so the loss is 5.3%, and over 5.0% warns" in text
    assert "Next: run this node again, because this may be a short dip. If the rate stays low: " in text


def test_a_warning_that_was_repeated_is_not_called_a_dip(linksurvey):
    survey = linksurvey.simulate(nodes("n[1-8]") + faulty("n1", "scale", gpus=[1], factor=0.8))
    linksurvey.write("lenient.toml", '[[class]]\npeers = "warn"\n')
    text = linksurvey("check", survey, "--criteria", "lenient.toml").stdout
    assert 'because the criteria say peers = "warn"' in text and "short dip" not in text


def drained_by(linksurvey, script):
    """The arguments that each scontrol of the script gets, from a stand-in for it."""
    stand_in = 'scontrol() { printf "%s|" "$@"; echo; }\n'
    done = subprocess.run(
        ["sh", "-ec", stand_in + script], cwd=linksurvey.folder, capture_output=True, text=True, check=True
    )
    return [line.split("|")[:-1] for line in done.stdout.splitlines()]


def test_drain_is_a_script_for_exactly_the_failed_nodes(linksurvey, mixed):
    script = linksurvey("check", mixed, "--drain", status=1).stdout
    reason = "Reason=linksurvey (simulated): link-degraded GPU 1"
    assert drained_by(linksurvey, script) == [
        ["update", f"NodeName={name}", "State=DRAIN", reason] for name in ("n02", "n03")
    ]
    assert "# Run again: n05\n" in script


@pytest.mark.parametrize(
    ("name", "drained"), [("it's$(id)", True), ("n1,n2", False), ("ALL", False), ("a\x1b[2J\nid", False)]
)
def test_an_odd_node_name_stays_text(linksurvey, name, drained):
    survey = linksurvey.simulate(
        ONE_NODE + '[[faults]]\nnodes = "n02"\nkind = "corrupt"\n', "--profile", "quick"
    )
    with pytest.importorskip("h5py").File(survey, "r+") as file:
        for table in ("nodes", "expected"):
            rows = file[table][:]
            rows["name"] = name.encode()
            file[table][:] = rows
    script = linksurvey("check", survey, "--drain", status=1).stdout
    assert [words[1] for words in drained_by(linksurvey, script)] == [f"NodeName={name}"] * drained
    assert len([line for line in script.splitlines() if shlex.split(line, comments=True)]) == drained
    for form in ([], ["--json"], ["--brief"], ["--names", "fail"]):
        assert "\x1b" not in linksurvey("check", survey, *form, status=1).stdout


def test_expect_reads_a_file_as_people_save_it(linksurvey):
    survey = linksurvey.simulate(ONE_NODE)
    linksurvey.write("nodes.txt", b"\xef\xbb\xbfNodeName\r\nn02\r\n\r\nn03, n04\r\n")
    assert (
        linksurvey("check", survey, "--expect", "@nodes.txt", "--names", "incomplete", status=3).stdout
        == "n[03-04]\n"
    )


def test_a_later_job_decides_in_any_order_of_files(linksurvey, mixed):
    repaired = linksurvey.simulate(ONE_NODE, name="repaired")
    for files in ((mixed, repaired), (repaired, mixed)):
        node = linksurvey.json("check", *files, status=1)["nodes"][1]
        assert (node["status"], node["earlier"][0]["codes"]) == ("pass", ["link-degraded"])
    assert "n02: link-degraded in job" in linksurvey("check", mixed, repaired, status=1).stdout


def test_what_was_not_tested_is_said(linksurvey):
    verdict = linksurvey.json("check", linksurvey.simulate(ONE_NODE, "--tests", "pipeline"))
    assert any("No GPU copied alone from near memory" in sentence for sentence in verdict["not_covered"])


def test_criteria_as_people_save_them_and_their_checksum(linksurvey):
    survey = linksurvey.simulate(ONE_NODE + 'slot = "gen5x8"\n')
    text = '[[class]]\nlink = "Gen5 X8"\nbuffer = "512M"\n[class.floors]\n"Copy H2D" = [20, 30]\n'
    saved = b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()
    verdict = linksurvey.json("check", survey, "--criteria", linksurvey.write("c.toml", saved), status=3)
    assert verdict["criteria"]["sha256"] == hashlib.sha256(saved).hexdigest()
    assert [(found["code"], found["gpus"]) for found in verdict["nodes"][0]["findings"]] == [
        ("unconfirmed", [1])
    ]


def test_a_waiver_passes_the_node_and_stays_visible(linksurvey):
    survey = linksurvey.simulate(NODES + NARROW)
    criteria = linksurvey.write(
        "c.toml", '[[waiver]]\nnodes = "n[02-03]"\ncode = "link-degraded"\nreason = "ticket 7"\n'
    )
    text = linksurvey("check", survey, "--criteria", criteria).stdout
    assert "WAIVED link-degraded, 2 nodes: n[02-03]" in text and "ticket 7" in text
    (finding,) = linksurvey.json("check", survey, "--criteria", criteria)["nodes"][1]["findings"]
    assert (finding["severity"], finding["waiver"], finding["waived_severity"]) == (
        "info",
        "ticket 7",
        "fail",
    )


def test_the_example_criteria_pass_the_example_cluster(linksurvey):
    linksurvey("simulate", ROOT / "examples" / "cluster.toml", "-o", "s.h5")
    assert (
        linksurvey.json("check", "s.h5", "--criteria", ROOT / "examples" / "criteria.toml")["counts"]["pass"]
        == 4
    )


def test_bad_input_gets_one_line(linksurvey):
    survey = linksurvey.simulate(ONE_NODE, "--profile", "quick")
    assert "one of" in linksurvey.refuses("check", survey, "--json", "--drain")
    assert "incomplete" in linksurvey.refuses("check", survey, "--names", "broken")
    assert "c.toml:2" in linksurvey.refuses(
        "check", survey, "--criteria", linksurvey.write("c.toml", "[[class]]\ngups = 8")
    )
    assert "cut.h5" in linksurvey.refuses("check", linksurvey.write("cut.h5", survey.read_bytes()[:3000]))


def test_a_run_ends_with_the_verdict_of_check(linksurvey):
    scenario = linksurvey.write("s.toml", ONE_NODE)
    criteria = linksurvey.write("c.toml", '[class.floors]\n"copy h2d" = 60\n')
    ran = linksurvey(
        "run",
        "--simulate",
        scenario,
        "--profile",
        "quick",
        "--criteria",
        criteria,
        "-o",
        "r.h5",
        ranks=2,
        status=1,
    )
    checked = linksurvey("check", "r.h5", "--criteria", criteria, status=1)
    assert "below-criteria" in checked.stdout and ran.stdout.endswith(checked.stdout)


def test_a_run_reads_its_criteria_before_it_measures(linksurvey):
    scenario, criteria = (
        linksurvey.write("s.toml", ONE_NODE),
        linksurvey.write("c.toml", "[[class]]\ngups = 8"),
    )
    assert "c.toml:2" in linksurvey.refuses(
        "run", "--simulate", scenario, "--criteria", criteria, "-o", "r.h5", ranks=2
    )
    assert not list(linksurvey.folder.glob("r.h5*"))


def test_an_expected_name_is_matched_in_any_letter_case(linksurvey):
    survey = linksurvey.simulate('[[nodes]]\nnames = "gpu1"\ngpus = 1\n')
    assert linksurvey("check", survey, "--brief", "--expect", "GPU1").stdout == "gpu1 pass (SIMULATED)\n"


def test_a_heading_says_which_of_its_nodes_are_counted_as_failed(jobs):
    scenario = nodes("n[1-4]") + faulty("n[1-2]", "busy", gpus=[0]) + faulty("n2", "corrupt", gpus=[1])
    text = jobs.text(jobs.run(scenario))
    assert "1 fail, 1 incomplete" in text
    assert "INCOMPLETE disturbed, 2 nodes: n[1-2] (also listed under FAIL: n2)\n" in text
