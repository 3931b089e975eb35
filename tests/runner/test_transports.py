"""One suite for both transports: socket pairs to the program's own ranks, and MPI of either family.

Set LINKSURVEY_TEST_MPIRUNS to the paths of more launchers, with colons, to run it under those too.
"""

import os
import shutil
import signal

import pytest
from support.background_run import RUN, SOLO_COPIES, BackgroundRun
from support.faults import Outcome, fault, scenario
from support.program import Program

MORE_LAUNCHERS = [path for path in os.environ.get("LINKSURVEY_TEST_MPIRUNS", "").split(":") if path]


@pytest.fixture(params=["own-ranks", "mpirun", "mpirun.mpich", *MORE_LAUNCHERS])
def launcher(request):
    if request.param == "own-ranks":
        return None
    if not shutil.which(request.param):
        pytest.skip(f"{request.param} is not installed")
    return request.param


@pytest.fixture
def exercise(binary, tmp_path, launcher):
    program = Program(binary.parent / "tests" / "transport_exercise", tmp_path, launcher)

    def run(name, **options):
        return program(name, ranks=3 if launcher else None, **options).stdout.splitlines()

    return run


@pytest.fixture
def linksurvey(binary, tmp_path, launcher):
    return Program(binary, tmp_path, launcher)


@pytest.fixture
def ranks(launcher):
    """For a node with two GPUs."""
    return 2 if launcher else None


def test_each_message_arrives_once_on_its_topic(exercise):
    assert sorted(exercise("topics")) == [
        *(f"topic 1 rank {rank} 'from {rank}'" for rank in range(3)),
        *(f"topic 2 rank {rank} ''" for rank in range(3)),
    ]


def test_large_messages_cross_without_blocking(exercise):
    assert exercise("large") == ["whole"] * 4


def test_ranks_can_leave_with_messages_unread(exercise):
    assert exercise("unread", status=0) == []


def test_a_frozen_rank_holds_up_neither_messages_nor_the_end(exercise):
    assert "echo" in exercise("frozen", status=3)


def test_only_mpi_has_its_gpu_support_turned_off(exercise, launcher):
    site = {"MPIR_CVAR_ENABLE_GPU": "1", "MPICH_GPU_SUPPORT_ENABLED": "1"}
    _, *settings = exercise("settings", env=site)
    assert settings == (["0", "0"] if launcher else ["1", "1"])


def test_a_healthy_node_gives_the_rates_of_the_plain_loop(linksurvey, ranks, launcher):
    linksurvey.write("nodes.toml", "seed = 3\nnoise = 0.01\n" + scenario({"n1": 2}))
    linksurvey(*RUN, ranks=ranks)
    assert sorted(path.name for path in linksurvey.folder.iterdir()) == ["nodes.toml", "survey.h5"]
    linksurvey("simulate", "nodes.toml", "--profile", "quick", "-o", "loop.h5")
    measured, looped = (
        [row["gb_per_s"] for row in linksurvey.rows(survey)] for survey in ("survey.h5", "loop.h5")
    )
    assert measured == looped
    (node,) = Outcome(linksurvey, "survey.h5").contents["nodes"]
    assert bool(node["mpi_version"]) == bool(launcher)


@pytest.mark.parametrize(("kind", "code"), [("hang", "timeout"), ("error", "gpu-error")])
def test_a_bad_gpu_fails_and_the_other_is_measured(linksurvey, ranks, kind, code):
    linksurvey.write("nodes.toml", scenario({"n1": 2}, fault("n1", kind, gpus=[0])))
    linksurvey(*RUN, "--timeout", 2, ranks=ranks, status=1)
    outcome = Outcome(linksurvey, "survey.h5")
    assert outcome.findings("n1") == [(code, [0])]
    assert (1, "duplex", "solo", "h2d") in outcome.figures("n1")


def test_a_frozen_rank_is_named_and_the_run_ends_by_itself(linksurvey, ranks):
    linksurvey.write("nodes.toml", scenario({"n1": 2}, pace=1))
    with BackgroundRun(linksurvey, "--timeout", 2, "--soak", 5, ranks=ranks) as run:
        run.wait_for_copies("n1")
        run.signal_ranks(signal.SIGSTOP, 1)
        assert run.finish() != 0
    assert Outcome(linksurvey, "survey.h5").findings("n1") == [("timeout", [1])]


def test_a_stop_signal_to_one_rank_saves_what_there_is(linksurvey, ranks):
    linksurvey.write("nodes.toml", scenario({"n1": 2}, fault("n1", "hang", test="duplex")))
    with BackgroundRun(linksurvey, ranks=ranks) as run:
        run.wait_for_copies("n1")
        run.signal_ranks(signal.SIGTERM, 1)
        assert run.finish() == 3
    outcome = Outcome(linksurvey, "survey.h5")
    assert outcome.endings("n1") == ["interrupted"]
    assert outcome.figures("n1") >= SOLO_COPIES
