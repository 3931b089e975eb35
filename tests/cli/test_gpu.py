"""The whole program on a real GPU. Only ratios within one machine are asserted, never a speed."""

import contextlib
import os
import subprocess

import h5py
import pytest

FIRST_GPU = {"CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]}


@pytest.fixture
def verdict_status(linksurvey):
    """What a healthy run exits with: 3 where the machine's other GPUs are left out."""
    plan = linksurvey("run", "--dry-run", status=None, env=FIRST_GPU)
    if plan.returncode != 0:
        pytest.skip(plan.stderr.strip())
    return 0 if "1 of 1 GPUs" in plan.stdout else 3


def copy_rates(linksurvey, survey, scope):
    rows = linksurvey.rows(survey, test="copy", scope=scope, placement="near", direction="d2h", status="ok")
    return [float(row["gb_per_s"]) for row in rows]


def findings(linksurvey, survey, status):
    (node,) = linksurvey.json("check", survey, status=status)["nodes"]
    return [finding for finding in node["findings"] if finding["severity"] in ("fail", "incomplete")]


@contextlib.contextmanager
def other_process(binary, line):
    """Keeps the GPU busy with the benchmarks' workload program."""
    program = binary.parent / "benchmarks" / "workload"
    if not program.exists():
        pytest.skip(f"{program} is not built")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([program], text=True, env={**os.environ, **FIRST_GPU}, **pipes) as process:
        process.stdin.write(f"{line}\n" * 1000)
        process.stdin.flush()
        assert process.stdout.readline()
        try:
            yield
        finally:
            process.kill()


def test_the_full_profile_measures_every_test(linksurvey, verdict_status):
    linksurvey("run", "--profile", "full", "--soak", 1, "-o", "out.h5", env=FIRST_GPU, status=verdict_status)
    assert len({row["test"] for row in linksurvey.rows("out.h5", status="ok")}) == 12
    assert not linksurvey.rows("out.h5", status="failed")
    for row in linksurvey.rows("out.h5", test="pipeline", status="ok"):
        assert float(row["kernel_seconds"]) == pytest.approx(float(row["upload_seconds"]), rel=0.05)
    with h5py.File(linksurvey.folder / "out.h5") as survey:
        assert not survey["nodes"][0]["simulated"]
        assert len(survey["samples"]) > len(survey["measurements"])


def test_heat_draws_more_power_and_leaves_the_copies_running(linksurvey, verdict_status):
    def last_step(*options):
        soak = ("run", "--tests", "soak", "--soak", 3, "--force", "-o", "out.h5")
        linksurvey(*soak, *options, env=FIRST_GPU, status=verdict_status)
        row = linksurvey.rows("out.h5", test="soak", direction="d2h", status="ok")[-1]
        return float(row["power_watts"]), float(row["gb_per_s"])

    (cool_watts, cool_rate), (hot_watts, hot_rate) = last_step(), last_step("--heat")
    assert hot_watts > 1.5 * cool_watts
    assert hot_rate > 0.8 * cool_rate


def test_two_ranks_split_one_link_and_the_map_finds_it(linksurvey, verdict_status):
    options = ["run", "--share-gpu", "--tests", "copy", "-o", "out.h5"]
    done = linksurvey(*options, ranks=2, env=FIRST_GPU, status=verdict_status)
    alone = max(copy_rates(linksurvey, "out.h5", "solo"))
    assert copy_rates(linksurvey, "out.h5", "node") == pytest.approx([alone / 2] * 2, rel=0.15)
    assert "share a link" in done.stdout


def test_a_rank_may_be_given_its_gpu_by_uuid(linksurvey, verdict_status):
    linksurvey("run", "--profile", "quick", "-o", "index.h5", env=FIRST_GPU, status=verdict_status)
    uuid = linksurvey.rows("index.h5", status="ok")[0]["uuid"]
    by_uuid = {"CUDA_VISIBLE_DEVICES": uuid}
    linksurvey("run", "--profile", "quick", "-o", "uuid.h5", ranks=1, env=by_uuid, status=verdict_status)
    assert {row["uuid"] for row in linksurvey.rows("uuid.h5", status="ok")} == {uuid}


@pytest.mark.usefixtures("verdict_status")
@pytest.mark.parametrize(
    ("variable", "cause"),
    [("CUDA_LAUNCH_BLOCKING", "CUDA_LAUNCH_BLOCKING"), ("NV_SANITIZER_INJECTION_PORT_BASE", "sanitizer")],
)
def test_a_distorting_setting_is_a_disturbance(linksurvey, variable, cause):
    linksurvey("run", "-o", "out.h5", env={**FIRST_GPU, variable: "1"}, status=3)
    found = findings(linksurvey, "out.h5", 3)
    assert any(f["code"] == "disturbed" and cause in f["message"] for f in found)


@pytest.mark.usefixtures("verdict_status")
@pytest.mark.parametrize("load", ["268435456 0 268435456 4", "0 0.02 0 1"], ids=["copying", "computing"])
def test_another_process_is_a_disturbance(linksurvey, load):
    with other_process(linksurvey.binary, load):
        linksurvey("run", "-o", "out.h5", env=FIRST_GPU, status=3)
    assert any(
        f["code"] == "disturbed" and "process" in f["message"] for f in findings(linksurvey, "out.h5", 3)
    )
