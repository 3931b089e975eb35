"""A bad node costs only its own result. Each partition has its own job, and so can have its own fault."""

import pytest
from slurm.own_cluster import on_own_cluster
from slurm.private_slurm import GPUS
from slurm.site import SHORT_TIMEOUT, assert_only_bad, blamed
from support.faults import Outcome, fault, saved_figures
from support.waiting import wait_for

both_launchers = pytest.mark.parametrize("launcher", ["srun", "mpirun"])


def submit(site, launcher, *options):
    site.submit("-p", "alpha,beta", "--launcher", launcher, *options)


def wait_for_verdicts(site):
    """A job with a dead node stays in the queue until Slurm gives the node up, which takes minutes."""
    wait_for(lambda: len(list(site.results.glob("job-*/verdict.txt"))) == 2, "both verdicts", 300, 0.2)


@pytest.mark.parametrize(("launcher", "sigterm_first"), [("srun", 0), ("srun", 1), ("mpirun", 0)])
@on_own_cluster()
def test_a_rank_killed_mid_test_and_rank_0_killed(site, launcher, sigterm_first):
    site.settings["SLURM_KILL_BAD_EXIT"] = sigterm_first
    site.simulate(
        fault("a2", "crash", gpus=[1], test="duplex"), fault("b1", "crash", gpus=[0], test="duplex"), pace=2
    )
    submit(site, launcher)
    outcome = site.outcome()
    assert_only_bad(outcome, a2="fail", b1="fail")
    assert blamed(outcome, "a2") == {("gpu-error", 1)}
    assert blamed(outcome, "b1") == {("gpu-error", 0)}
    assert len(outcome.endings("a2")) == len(outcome.endings("b1")) == 2


@both_launchers
@on_own_cluster()
def test_a_hung_rank_and_a_failure_that_does_not_repeat(site, launcher):
    site.simulate(fault("a2", "hang", gpus=[0]), fault("b1", "error", gpus=[1], once="spent"))
    submit(site, launcher, "--parallel=1", SHORT_TIMEOUT)
    outcome = site.outcome()
    assert_only_bad(outcome, a2="fail", b1="fail")
    assert blamed(outcome, "a2") == {("timeout", 0)}
    assert blamed(outcome, "b1") == {("gpu-error", 1)}
    assert [len(outcome.endings(node)) for node in GPUS] == [1, 2, 2, 1]


@both_launchers
@on_own_cluster()
def test_a_rank_dead_before_mpi_init_and_one_that_never_ends(site, launcher):
    site.wrap_program(
        """if [[ $1 == run && $* != *--dry-run* ]]; then
             [[ $SLURMD_NODENAME != a2 ]] || kill -KILL $$
             [[ $SLURMD_NODENAME != b2 ]] || { trap '' TERM; exec sleep 600; }
           fi"""
    )
    site.settings["LINKSURVEY_STEP_SECONDS"] = 30
    submit(site, launcher, SHORT_TIMEOUT)
    assert_only_bad(site.outcome(), a2="incomplete", b2="incomplete")


@both_launchers
@on_own_cluster()
def test_a_node_dead_at_launch(site, launcher):
    site.slurm.kill_node("a2")
    submit(site, launcher)
    wait_for_verdicts(site)
    site.slurm.set_state("a2", "down")
    assert_only_bad(site.outcome(), a2="incomplete")


@both_launchers
@on_own_cluster()
def test_a_node_dead_mid_run(site, launcher):
    """Slurm notices the loss of b2 at once, and that of a2 only after the job."""
    site.simulate(pace=1)
    # These two soak for longer than the test can take, so they are sure to be in their run when they die.
    site.wrap_program('[[ $1 != run || $SLURMD_NODENAME != [ab]2 ]] || set -- "$@" --soak 3000')
    submit(site, launcher, SHORT_TIMEOUT)
    site.wait_for_copies("a2", "b2")
    site.slurm.kill_node("a2")
    site.slurm.kill_node("b2")
    site.slurm.set_state("b2", "down")
    wait_for_verdicts(site)
    site.slurm.set_state("a2", "down")
    outcome = site.outcome()
    assert_only_bad(outcome, a2="incomplete", b2="incomplete")
    assert outcome.figures("a2")
    assert outcome.figures("b2")
    if launcher == "srun":
        assert outcome.endings("a1") == outcome.endings("b1") == ["finished"]


@both_launchers
@on_own_cluster()
def test_every_finished_round_survives_scancel_and_the_death_of_the_batch_node(site, launcher):
    site.simulate(fault("a[1-2],b[1-2]", "hang", test="duplex"))
    submit(site, launcher, "--timeout=600")
    site.wait_for_copies(*GPUS)
    saved = {node: saved_figures(site.linksurvey, site.results, node) for node in GPUS}
    site("scancel", "--name=linksurvey", "--partition=alpha")
    site.slurm.kill_node("b1")
    site.slurm.set_state("b1", "down")
    site.merge(status=3)
    by_hand = Outcome(site.linksurvey, site.results / "survey.h5")
    # Slurm keeps a --no-kill job that has lost its script until its time limit.
    site.simulate()
    site("scancel", "--name=linksurvey", "--partition=beta")
    assert by_hand.statuses == dict.fromkeys(GPUS, "incomplete")
    assert_only_bad(site.outcome(), a1="incomplete", a2="incomplete", b1="incomplete")
    for outcome in by_hand, site.outcome():
        assert all(outcome.figures(node) >= saved[node] for node in GPUS)


@both_launchers
@on_own_cluster()
def test_the_warning_of_the_time_limit_ends_the_job_with_a_verdict(site, launcher):
    site.simulate(fault("a[1-2]", "hang", test="duplex"))
    site.submit("-p", "alpha", "--launcher", launcher, "--timeout=600")
    site.wait_for_copies("a1", "a2")
    site("scancel", "--batch", "--signal=USR1", "--name=linksurvey")
    outcome = site.outcome()
    assert outcome.endings("a1") == outcome.endings("a2") == ["interrupted"]
    assert outcome.statuses == {"a1": "incomplete", "a2": "incomplete"}
    assert len(list(site.results.glob("job-*/verdict.txt"))) == 1


@on_own_cluster()
def test_the_lines_of_check_drain_drain_exactly_the_failed_nodes(site):
    site.simulate(
        fault("a1", "link", gpus=[0], link="gen5x4"), fault("b1", "corrupt", gpus=[1]), fault("b2", "busy")
    )
    submit(site, "srun")
    assert_only_bad(site.outcome(), a1="fail", b1="fail", b2="incomplete")
    site("bash", "-ec", site.linksurvey("check", site.results / "survey.h5", "--drain", status=1).stdout)
    assert site.slurm.states() == {"a1": "drained", "a2": "idle", "b1": "drained", "b2": "idle"}
    assert "link-degraded" in site("sinfo", "-h", "-n", "a1", "-o", "%E").stdout
