"""One submission goes on by itself until every node has a result or a named cause."""

import re
from pathlib import Path

import pytest
from slurm.own_cluster import on_own_cluster
from slurm.site import JOBSCRIPTS, assert_only_bad
from support.faults import fault
from support.waiting import wait_for

SIX_NODES = {"alpha": {f"a{index}": 2 for index in range(1, 7)}}


def cause(outcome, node):
    return outcome.verdicts[node]["findings"][0]["message"]


@pytest.mark.parametrize(("read_only", "bad_prolog"), [("a1", "a2"), ("a5", "a1")])
@on_own_cluster(partitions=SIX_NODES)
def test_a_bad_prolog_a_read_only_folder_and_a_dying_rank_are_all_named(site, read_only, bad_prolog):
    """The first node runs the batch script, and is also where Slurm first tries the merge job."""
    site.results.mkdir()
    site.slurm.make_read_only(read_only, site.results)
    site.slurm.set_script("prolog", f"[[ $SLURMD_NODENAME != {bad_prolog} ]]")
    site.simulate(fault("a4", "crash", gpus=[1], test="duplex"))
    site.submit("-p", "alpha")
    outcome = site.outcome()
    bad = {read_only: "incomplete", bad_prolog: "incomplete", "a4": "fail"}
    assert outcome.statuses == {node: bad.get(node, "pass") for node in site.slurm.gpus}
    assert all(outcome.is_complete(node, 2) for node in site.slurm.gpus if node not in bad)
    assert "Prolog" in cause(outcome, bad_prolog)
    assert "cannot write" in cause(outcome, read_only)
    assert outcome.findings("a4") == [("gpu-error", [1])]
    assert all(node in (site.results / "verdict.txt").read_text() for node in bad)
    assert "has no GPUs" not in site.logs()


@on_own_cluster(partitions=SIX_NODES)
def test_a_suspect_is_repeated_against_the_peers_of_later_jobs_and_verdicts_agree(site):
    """Alone, a1 is above every floor. It runs before its peers do."""
    site.simulate(fault("a1", "scale", factor=0.85))
    site("scontrol", "update", "PartitionName=alpha", "MaxNodes=5")
    site("sbatch", "-p", "alpha", "-w", "a[2-6]", "-N5", "--exclusive", "-J", "user", "--wrap=sleep 300")
    wait_for(lambda: site.slurm.states()["a6"] == "allocated", "the user's job", interval=0.2)
    assert "its nodes are busy" in site.submit("-p", "alpha").stderr
    first = wait_for(lambda: list(site.results.glob("job-*/verdict.txt")), "a1's job", interval=0.2)[0]
    assert "1 pass" in first.read_text()
    site("scancel", "--name=user")
    outcome = site.outcome()
    assert outcome.statuses == {node: "fail" if node == "a1" else "pass" for node in site.slurm.gpus}
    assert len(outcome.verdicts["a1"]["runs"]) > 1
    assert "surveys a1 in alpha: suspect against all of their class" in site.logs()

    job = site.submit("--again", site.results).stdout.split()[1]
    assert site.outcome().statuses["a1"] == "fail"
    assert "0 pass, 0 warn, 1 fail" in (site.results / f"job-{job}/verdict.txt").read_text()


@on_own_cluster()
def test_waiting_can_be_interrupted_and_frees_a_job_whose_node_was_drained(site):
    site.simulate(fault("b1", "link", gpus=[0], link="gen5x4"))
    site("sbatch", "-p", "alpha", "-N2", "--exclusive", "-J", "user", "--wrap=sleep 300")
    interrupt = """set -m; "$@" 2> said & until grep -q '2 pending' said; do sleep 0.2; done
                   kill -INT -- -$!; wait $!"""
    # A test run that was started in the background ignores SIGINT, and so would its children.
    site(
        "env",
        "--default-signal=INT",
        "bash",
        "-c",
        interrupt,
        "-",
        *site.submit_command("-p", "alpha,beta", "--wait"),
        status=130,
    )
    assert "--wait -o" in (site.folder / "said").read_text()

    site.slurm.set_state("a2", "drain")
    site("scancel", "--name=user")
    done = site.submit("--wait", status=1)
    assert "a2 is drained: set by a test" in done.stderr
    assert done.stdout == (site.results / "verdict.txt").read_text()
    assert_only_bad(site.outcome(), a2="incomplete", b1="fail")


@on_own_cluster()
def test_waiting_merges_by_itself_where_the_merge_job_is_gone(site):
    site.simulate(pace=1)
    site.submit("-p", "alpha")
    site("scancel", "--name=linksurvey-merge")
    assert "2 pass" in site.submit("--wait").stdout


@on_own_cluster()
def test_a_repaired_node_is_proven_before_users_can_have_it(site):
    site.simulate(fault("a2", "link", gpus=[0], link="gen5x4"))
    site.submit("-p", "alpha", "--wait", status=1)
    survey = site.results / "survey.h5"
    site("bash", "-ec", site.linksurvey("check", survey, "--drain", status=1).stdout)
    site.simulate()
    assert "inside a reservation" in site.submit("--again", site.results, status=2).stderr

    site.slurm.reserve("repair", "a2")
    site("scontrol", "update", "NodeName=a2", "State=resume")
    wait_for(lambda: site.slurm.states()["a2"] == "reserved", "a2 to answer", interval=0.2)
    user = site("sbatch", "--parsable", "-p", "alpha", "-w", "a2", "--wrap=true").stdout.strip()
    assert "2 pass" in site.submit("--again", site.results, "--reservation", "repair", "--wait").stdout
    assert site.slurm.jobs()[user] == "PENDING"


@on_own_cluster()
def test_a_drained_node_that_passes_a_run_by_hand_is_resumed_by_the_lines_of_check(site):
    site.simulate(fault("a[1-2]", "link", gpus=[0], link="gen5x4"))
    site.submit("-p", "alpha", "--wait", status=1)
    survey = site.results / "survey.h5"
    site("bash", "-ec", site.linksurvey("check", survey, "--drain", status=1).stdout)
    site.simulate()
    run = ["run", "--profile=quick", "--simulate=nodes.toml", "-o", site.results / "a2-repaired.h5"]
    site.slurm.on_node("a2", site.linksurvey.binary, *run, cwd=site.folder, env={"SLURMD_NODENAME": "a2"})
    site(JOBSCRIPTS / "merge.sbatch", site.results, status=1)
    site("bash", "-ec", site.linksurvey("check", survey, "--resume", status=1).stdout)
    assert [site.slurm.states()[node].rstrip("*") for node in ("a1", "a2")] == ["drained", "idle"]


@on_own_cluster(configuration="FirstJobId=100")
def test_a_results_folder_of_release_1_0_0_can_be_submitted_again(site):
    """There a2 has a narrow link and b1 was drained. The profile is quick, and the label is "rack 7"."""
    site.results.mkdir()
    site("tar", "-xf", Path(__file__).with_name("results-1.0.0.tar.gz"), "-C", site.results)
    del site.settings["LINKSURVEY_PROFILE"]
    done = site.submit("--again", site.results, "--simulate=nodes.toml", "--wait")
    assert re.findall(r"surveys (\S+)", done.stdout) == ["a2", "b1"]
    outcome = site.outcome()
    assert_only_bad(outcome)
    assert [job["status"] for job in outcome.verdicts["a2"]["earlier"]] == ["fail"]
    assert {(run["profile"], run["label"]) for run in outcome.contents["nodes"]} == {("quick", "rack 7")}
