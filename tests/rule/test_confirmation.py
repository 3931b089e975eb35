"""Step 4 of the rule: a low rate fails only once it cannot have been a dip."""

import shutil

import numpy as np
import pytest
from support.checks import OPEN, explain, finding_of, floors, row_of, rows_with, set_column
from support.fleet import editing, faulty, nodes, not_passing, scale_rows, slowed, troubles
from support.program import ROOT

FLEET = nodes("n[1-6]")
ALONE = nodes("n3")
ONE_GPU = nodes("n1", sockets=1, gpus=1)
REAL_RUNS = ROOT / "tests" / "fixtures" / "h200" / "first.h5"
KERNEL_UPLOAD = {"test": "kernel-copy", "direction": "h2d", "gpu": 1}
NOISE = "scatter = 1\ndips = 0.002"


def names_with(verdict, *statuses):
    return {name for name, node in verdict.items() if node["status"] in statuses}


def as_real_run(survey, started):
    """Only a real run has a clock that tells how far apart two measurements were."""
    set_column(survey, "nodes", "simulated", 0)
    return set_column(survey, "nodes", "started_unix_seconds", 1.8e9 + started)


@pytest.mark.parametrize(("seconds", "status"), [(3, "incomplete"), (9, "incomplete"), (11, "fail")])
def test_two_low_measurements_count_only_if_they_are_ten_seconds_apart(jobs, seconds, status):
    runs = [
        as_real_run(scale_rows(jobs.run(FLEET, job=1), 0.8, node=2, **KERNEL_UPLOAD), started)
        for started in (0, seconds)
    ]
    assert not_passing(jobs.judge(*runs)) == {"n3": status}


@pytest.mark.parametrize(
    ("rows", "needed"),
    [
        (KERNEL_UPLOAD, 2),
        ({"test": "duplex", "gpu": 1, "scope": "solo", "placement": "near"}, 3),
        ({"test": "host-memory", "variant": "read", "numa": 0}, 3),
    ],
    ids=["copy", "duplex", "host memory"],
)
def test_a_rate_that_stays_low_fails_on_its_repeats(jobs, rows, needed):
    runs = [scale_rows(jobs.run(FLEET, job=1), 0.7, node=2, **rows) for _ in range(needed)]
    node = jobs.judge(*runs[:-1])["n3"]
    assert (node["status"], list(troubles(node))) == ("incomplete", ["unconfirmed"])
    assert not_passing(jobs.judge(*runs)) == {"n3": "fail"}


@pytest.mark.parametrize("gpus", [1, 2])
def test_slow_far_memory_is_measured_again_on_its_own_numa_node(linksurvey, gpus):
    scenario = nodes("n1", sockets=2, gpus=gpus) + faulty("n1", "memory", socket=1, factor=0.5)
    survey = linksurvey.simulate(scenario, "--profile", "full", "--tests", "host-memory")
    rows = linksurvey.rows(survey, variant="read", placement="far")
    attempts = {int(row["numa"]): int(row["attempts"]) for row in rows}
    assert len(rows) == 2
    assert attempts[0] == 1
    assert attempts[1] > 1


def test_three_low_rates_of_one_part_confirm_each_other(jobs):
    two = scale_rows(jobs.run(FLEET), 0.8, node=2, gpu=1, test="copy", direction="h2d", scope="solo")
    assert not_passing(jobs.judge(two)) == {"n3": "incomplete"}
    three = scale_rows(two, 0.8, node=2, **KERNEL_UPLOAD)
    assert len(rows_with(explain(jobs, "n3", three), "fail")) == 3


@pytest.mark.parametrize(("seconds", "status"), [(10, "incomplete"), (30, "fail")])
def test_a_low_soak_fails_at_once_if_it_outlasts_a_dip(jobs, seconds, status):
    survey = jobs.run(FLEET + slowed("n3", 0.6, tests=["soak"], gpus=[1]), "--soak", seconds)
    assert not_passing(jobs.judge(survey)) == {"n3": status}


def test_a_soak_that_replaces_a_shorter_one_counts_once_towards_confirming(jobs):
    first = jobs.run(FLEET, "--profile", "quick", "--soak", 10)
    dip = slowed("n3", 0.8, tests=["duplex", "soak"], gpus=[0])
    later = jobs.run(FLEET + dip, "--profile", "quick", "--soak", 20)
    node = explain(jobs, "n3", first, later)
    assert node["status"] == "incomplete"
    assert {("gpu 0", "duplex alone near"), ("gpu 0", "soak of 20 s")} <= rows_with(node, "incomplete")


def test_a_run_confirms_a_rate_under_its_criteria_by_itself(jobs, linksurvey):
    options = jobs.options(floors('"copy h2d" = 60'))
    linksurvey("run", "--simulate", linksurvey.write("node.toml", ONE_GPU), *options, "-o", "r.h5", status=1)
    row = row_of(explain(jobs, "n1", "r.h5", *options), "gpu 0", "copy h2d alone near")
    assert row["status"] == "fail" and len(row["attempts"]) > 1


def test_criteria_do_not_turn_a_dip_into_a_failure(jobs):
    survey = scale_rows(jobs.run(FLEET), 0.8, node=2, **KERNEL_UPLOAD)
    node = jobs.judge(survey, criteria=floors('"kernel-copy h2d" = 48'))["n3"]
    assert node["status"] == "incomplete"
    assert "the criteria's floor of 48.0" in finding_of(node, "unconfirmed")["message"]


def test_no_real_run_of_a_healthy_card_fails_without_a_repeat(jobs):
    verdict = jobs.judge(REAL_RUNS)
    assert len(verdict) == 40 and names_with(verdict, "fail") == set()


def test_a_card_that_is_15_percent_slow_fails_among_real_runs(jobs, tmp_path):
    survey = shutil.copy(REAL_RUNS, tmp_path)
    for test in ("copy", "duplex", "kernel-copy"):
        scale_rows(survey, 0.85, node=9, test=test)
    assert names_with(jobs.judge(survey), "fail") == {"run10"}


def test_dips_fail_no_healthy_node_under_criteria(jobs):
    criteria = '[[class]]\n[class.expected]\n"copy h2d" = 55\n"copy d2h" = 55\nduplex = 100\n'
    verdict = jobs.judge(jobs.run(nodes("n[1-100]"), noise=NOISE), criteria=criteria)
    assert names_with(verdict, "fail") == set()


def test_dips_that_the_run_did_not_notice_fail_nobody_and_hide_nothing(jobs):
    def with_dips(survey, seed):
        generator = np.random.default_rng(seed)
        with editing(survey, "measurements") as rows:
            dipped = generator.random(len(rows)) < 0.002
            rows["bytes_per_second"][dipped] *= generator.uniform(0.7, 0.9, dipped.sum())
        return survey

    scenario = nodes("n[1-100]") + slowed("n[17,71]", 0.85, gpus=[1])
    first = with_dips(jobs.run(scenario, job=1), seed=1)
    verdict = jobs.judge(first)
    assert names_with(verdict, "fail") == {"n17", "n71"} and names_with(verdict, "incomplete")
    repeat = with_dips(jobs.run(scenario, "--node", ",".join(names_with(verdict, *OPEN)), job=1), seed=2)
    assert names_with(jobs.judge(first, repeat), *OPEN) == {"n17", "n71"}


def test_a_low_rate_on_a_busy_host_counts_as_not_measured(jobs):
    busy = faulty("n3", "busy-host", socket=0, count=14, factor=0.6)
    first = jobs.run(FLEET + busy)
    node = jobs.judge(first, jobs.run(ALONE + busy))["n3"]
    assert (node["status"], list(troubles(node))) == ("incomplete", ["disturbed"])
    assert not_passing(jobs.judge(first, jobs.run(ALONE))) == {}


def test_busy_cores_do_not_excuse_a_gpu_whose_neighbour_gets_its_rate(jobs):
    polling = "".join(faulty("n[1-6]", "busy-host", socket=socket, count=4, factor=1) for socket in (0, 1))
    verdict = jobs.judge(jobs.run(nodes("n[1-6]", gpus=4) + polling + slowed("n3", 0.4, gpus=[1])))
    assert not_passing(verdict) == {"n3": "fail"}


def test_a_disturbed_run_does_not_clear_a_failure(jobs):
    first = jobs.run(FLEET + slowed("n3", 0.7, gpus=[1]))
    later = jobs.run(ALONE + faulty("n3", "busy", gpus=[1]))
    assert not_passing(jobs.judge(first, later)) == {"n3": "fail"}


def test_dips_of_up_to_ten_seconds_do_not_fail_a_long_soak(jobs):
    fleet = nodes("n[1-12]", sockets=1, gpus=1)
    survey = jobs.run(fleet, "--tests", "soak", "--soak", 7200, noise="dips = 0.002")
    assert not_passing(jobs.judge(survey)) == {}
