"""`run` without a launcher, where the program starts a process for each GPU and needs no MPI."""

import signal
from pathlib import Path

import pytest
from support.background_run import RUN, BackgroundRun, descendants
from support.faults import Outcome, fault, scenario
from support.program import without_mpi
from support.waiting import wait_for

HELD_OPEN = scenario({"n1": 2}, fault("n1", "hang", test="duplex"))


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_every_command_works_where_mpi_does_not(linksurvey):
    linksurvey.write("nodes.toml", scenario({"n1": 4}))
    broken = without_mpi(linksurvey.folder)
    linksurvey(*RUN, env=broken)
    for command in ("check", "show", "export"):
        assert linksurvey(command, "survey.h5", env=broken).stdout
    assert Outcome(linksurvey, "survey.h5").is_complete("n1", 4)


def test_it_starts_no_other_program_that_could_take_it_to_another_node(linksurvey):
    linksurvey.write("nodes.toml", HELD_OPEN)
    with BackgroundRun(linksurvey, ranks=None) as run:
        run.wait_for_copies("n1")
        processes = [run.process.pid, *descendants(run.process.pid)]
        assert [Path(f"/proc/{pid}/exe").resolve() for pid in processes] == [linksurvey.binary] * 3
        assert not any("libmpi" in Path(f"/proc/{pid}/maps").read_text() for pid in processes)


@pytest.mark.parametrize("gpu", [0, 1])
def test_a_rank_that_crashes_fails_its_gpu_and_the_survey_goes_on(linksurvey, gpu):
    linksurvey.write("nodes.toml", scenario({"n1": 2}, fault("n1", "crash", gpus=[gpu], test="duplex")))
    linksurvey.write("survey.h5", "earlier")
    done = linksurvey(*RUN, "--force", status=1)
    assert f"n1: the rank of GPU {gpu} died\n" in done.stderr
    outcome = Outcome(linksurvey, "survey.h5")
    assert outcome.findings("n1") == [("gpu-error", [gpu])]
    assert outcome.endings("n1") == ["finished"]
    assert (1 - gpu, "duplex", "solo", "h2d") in outcome.figures("n1")


def test_a_crash_of_the_only_gpu_still_gives_a_verdict(linksurvey):
    linksurvey.write("nodes.toml", scenario({"n1": 1}, fault("n1", "crash", test="duplex")))
    assert "gpu-error" in linksurvey(*RUN, status=1).stdout


@pytest.mark.parametrize("to_all", [False, True], ids=["kill", "Ctrl-C"])
def test_a_stop_signal_saves_what_there_is_and_blames_no_gpu(linksurvey, to_all):
    linksurvey.write("nodes.toml", HELD_OPEN)
    with BackgroundRun(linksurvey, ranks=None) as run:
        run.wait_for_copies("n1")
        ranks = list(descendants(run.process.pid))
        if to_all:
            run.signal_ranks(signal.SIGINT)
        run.process.send_signal(signal.SIGINT if to_all else signal.SIGTERM)
        assert run.process.wait(150) == 3
        assert not any(map(is_running, ranks)), "the GPUs must be free when the program ends"
    outcome = Outcome(linksurvey, "survey.h5")
    assert (outcome.endings("n1"), outcome.findings("n1")) == (["interrupted"], [])


def test_no_rank_outlives_a_leader_that_is_killed(linksurvey):
    linksurvey.write("nodes.toml", HELD_OPEN)
    with BackgroundRun(linksurvey, ranks=None) as run:
        run.wait_for_copies("n1")
        ranks = list(descendants(run.process.pid))
        run.process.kill()
        wait_for(lambda: not any(map(is_running, ranks)), "the end of the ranks")
    assert len(ranks) == 2
