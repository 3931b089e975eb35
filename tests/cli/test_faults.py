"""`linksurvey run` under real mpirun, with ranks and GPUs that hang, die and are stopped."""

import contextlib
import random
import resource
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.background_run import RUN, SOLO_COPIES, BackgroundRun
from support.faults import Outcome, fault, quick_figures, scenario
from support.program import RANK, Program, is_open_mpi
from support.waiting import wait_for

NODES = {"n1": 2, "n2": 2}


def run(linksurvey, *faults, status, options=()):
    linksurvey.write("nodes.toml", scenario(NODES, *faults))
    return linksurvey(*RUN, *options, ranks=4, status=status)


def merged(linksurvey):
    linksurvey("merge", ".", "-o", "merged.h5", "--expect", ",".join(NODES))
    return Outcome(linksurvey, "merged.h5")


def test_a_healthy_run_gathers_one_file_and_leaves_nothing_else(linksurvey, tmp_path):
    run(linksurvey, status=0)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["nodes.toml", "survey.h5"]
    outcome = Outcome(linksurvey, "survey.h5")
    assert all(outcome.is_complete(node, 2) for node in NODES)


@pytest.mark.parametrize(
    ("kind", "code"), [("hang", "timeout"), ("error", "gpu-error"), ("corrupt", "data-corrupt")]
)
def test_a_bad_gpu_costs_only_its_own_result(linksurvey, kind, code):
    """GPU 0 of n1 belongs to rank 0, which also leads its node and gathers."""
    run(linksurvey, fault("n1", kind, gpus=[0]), status=1, options=["--timeout", "2"])
    outcome = Outcome(linksurvey, "survey.h5")
    assert outcome.findings("n1") == [(code, [0])]
    assert outcome.endings("n1") == ["finished"]
    assert outcome.figures("n1") >= {figure for figure in quick_figures(2, scopes=["solo"]) if figure[0] == 1}
    assert outcome.statuses["n2"] == "pass"
    assert outcome.is_complete("n2", 2)


@pytest.mark.parametrize(
    ("node", "gpu"), [("n1", 0), ("n2", 0), ("n2", 1)], ids=["rank 0", "leader", "follower"]
)
def test_a_rank_that_dies_is_named_and_those_killed_with_it_are_not(linksurvey, node, gpu):
    if not is_open_mpi():
        pytest.skip("MPICH's launcher kills the other ranks before they can name it")
    done = run(linksurvey, fault(node, "crash", gpus=[gpu], test="duplex"), status=None)
    assert f"{node}: the rank of GPU {gpu}" in done.stderr
    outcome = merged(linksurvey)
    assert outcome.findings(node) == [("gpu-error", [gpu])]
    assert outcome.figures(node) >= SOLO_COPIES
    assert [name for name, status in outcome.statuses.items() if status == "fail"] == [node]


def freeze_one_rank(linksurvey, rank):
    linksurvey.write("nodes.toml", scenario(NODES, pace=1))
    with BackgroundRun(linksurvey, "--timeout", "2", "--soak", "5") as job:
        job.wait_for_copies(*NODES)
        job.signal_ranks(signal.SIGSTOP, rank)
        return job.finish(), merged(linksurvey)


def stall_before_mpi(linksurvey):
    linksurvey.write("nodes.toml", scenario(NODES))
    stalling = linksurvey.write(
        "stalling",
        f'#!/bin/sh\n[ "{RANK}" = 2 ] && exec sleep 600\nexec "{linksurvey.binary}" "$@"\n',
    )
    stalling.chmod(0o755)
    return Program(stalling, linksurvey.folder)(*RUN, "--timeout", "2", ranks=4, status=None)


def freeze_a_finished_rank(linksurvey):
    """n1's hang holds the job open meanwhile."""
    linksurvey.write("nodes.toml", scenario(NODES, fault("n1", "hang", gpus=[1])))
    with BackgroundRun(linksurvey, "--timeout", "8") as job:
        part = wait_for(lambda: next(linksurvey.folder.rglob("n2.*.part"), None), "a part")
        wait_for(lambda: linksurvey("check", part, status=None).returncode == 0, "the end of n2")
        job.signal_ranks(signal.SIGSTOP, 3)
        return job.finish(), Outcome(linksurvey, "survey.h5")


def suspend_every_rank(linksurvey):
    linksurvey.write("nodes.toml", scenario(NODES, pace=1))
    with BackgroundRun(linksurvey, "--timeout", "2", "--soak", "5") as job:
        job.wait_for_copies(*NODES)
        job.signal_ranks(signal.SIGSTOP)
        time.sleep(12)
        job.signal_ranks(signal.SIGCONT)
        return job.finish(), merged(linksurvey)


@pytest.fixture(scope="module")
def slow_cases(binary, tmp_path_factory):
    """These do little but wait for deadlines, so they wait side by side."""
    cases = {rank: (freeze_one_rank, rank) for rank in (0, 2, 3)}
    cases |= {"stalled": (stall_before_mpi,), "suspended": (suspend_every_rank,)}
    cases |= {"finished": (freeze_a_finished_rank,)}
    with ThreadPoolExecutor(len(cases)) as pool:
        yield {
            name: pool.submit(case, Program(binary, tmp_path_factory.mktemp("slow")), *arguments)
            for name, (case, *arguments) in cases.items()
        }


@pytest.mark.parametrize(("rank", "node", "other"), [(0, "n1", "n2"), (2, "n2", "n1"), (3, "n2", "n1")])
def test_a_frozen_rank_is_named_and_the_job_ends_by_itself(slow_cases, rank, node, other):
    status, outcome = slow_cases[rank].result()
    assert status == (3 if rank == 0 else 1)
    assert outcome.findings(node) == [("timeout", [rank % 2])]
    assert outcome.statuses[other] == "pass"
    assert outcome.is_complete(other, 2)


def test_mpi_start_has_a_deadline(slow_cases):
    done = slow_cases["stalled"].result()
    assert done.returncode == 3
    assert "MPI did not start within 20 s" in done.stderr


def test_mpi_finalize_has_a_deadline(slow_cases):
    status, outcome = slow_cases["finished"].result()
    assert outcome.statuses == {"n1": "fail", "n2": "pass"}
    # MPICH's launcher reports the signal with which it killed the frozen rank.
    assert status == 1 or (status == signal.SIGKILL and not is_open_mpi())


def test_time_spent_suspended_is_held_against_no_gpu(slow_cases):
    status, outcome = slow_cases["suspended"].result()
    assert (status, outcome.statuses) == (0, {"n1": "pass", "n2": "pass"})


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1, signal.SIGINT])
def test_a_stop_signal_saves_what_there_is(linksurvey, number):
    """The hangs hold the run open. One rank of each node gets the signal, and passes it on."""
    linksurvey.write("nodes.toml", scenario(NODES, fault("n[1-2]", "hang", test="duplex")))
    with BackgroundRun(linksurvey) as job:
        job.wait_for_copies(*NODES)
        job.signal_ranks(number, 0, 3)
        assert job.finish() == 3
    outcome = Outcome(linksurvey, "survey.h5")
    for node in NODES:
        assert (outcome.endings(node), outcome.statuses[node]) == (["interrupted"], "incomplete")
        assert outcome.figures(node) >= SOLO_COPIES


@pytest.mark.parametrize("room", [100, 20_000], ids=["for nothing", "for the part"])
def test_a_full_disk_is_a_clear_error_and_damages_nothing(linksurvey, tmp_path, room):
    linksurvey.write("nodes.toml", scenario({"n1": 1}))
    earlier = linksurvey.write("survey.h5", "earlier")
    done = subprocess.run(
        linksurvey.command(*RUN, "--force"),
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2
    assert "cannot write survey.h5: File too large" in done.stderr.splitlines()[-1]
    assert earlier.read_text() == "earlier"
    assert not list(tmp_path.glob("*.tmp"))
    assert ("goes on without a part file" in done.stderr) == (room == 100)
    assert merged(linksurvey).is_complete("n1", 1) == (room > 100)


def kill_after_first_save(linksurvey, seconds):
    """Returns how long the run lived from its first save."""
    linksurvey.write("nodes.toml", scenario({"n1": 1}, pace=0.2))
    with BackgroundRun(linksurvey, ranks=None) as job:
        parts = linksurvey.folder / "survey.h5.parts"
        wait_for(lambda: parts.exists() or job.process.poll() is not None, "a part", interval=0.0005)
        began = time.monotonic()
        with contextlib.suppress(subprocess.TimeoutExpired):
            job.process.wait(seconds)
        job.process.kill()
        job.finish()
    return time.monotonic() - began


def test_a_kill_at_any_moment_leaves_nothing_that_wrongly_reads_as_complete(binary, tmp_path_factory):
    whole = Program(binary, tmp_path_factory.mktemp("whole"))
    lifetime = min(
        kill_after_first_save(Program(binary, tmp_path_factory.mktemp("timed")), 60) for _ in range(3)
    )
    kill_after_first_save(whole, 60)
    wanted = [row["gb_per_s"] for row in whole.rows("survey.h5")]
    moments = random.Random(5)
    rows_left = set()
    for _ in range(100):
        linksurvey = Program(binary, tmp_path_factory.mktemp("killed"))
        kill_after_first_save(linksurvey, moments.uniform(0, lifetime))
        for file in filter(Path.is_file, linksurvey.folder.rglob("*")):
            if file.name == "nodes.toml":
                continue
            verdict = linksurvey("check", file, status=None).returncode
            assert verdict in {".h5": (0,), ".part": (0, 2, 3), ".tmp": (0, 2)}[file.suffix], file
            rates = [row["gb_per_s"] for row in linksurvey.rows(file)] if verdict != 2 else []
            assert rates == (wanted if verdict == 0 else wanted[: len(rates)]), file
            rows_left.add(len(rates))
    assert len(rows_left) >= 3, "the kills did not fall in different rounds"
