"""Step 2 of the rule: a check's value comes from the latest job that measured it."""

import pytest
from support.checks import explain, row_of, rows_with
from support.fleet import editing, faulty, nodes, not_passing, scale_rows, slowed, troubles

FLEET = nodes("n[1-6]")
ALONE = nodes("n3")
QUICK = ("--profile", "quick")
HOT = slowed("n3", 0.6, tests=["soak"], gpus=[1])
KERNEL_UPLOAD = {"test": "kernel-copy", "direction": "h2d", "gpu": 1}


def test_each_check_comes_from_the_latest_job_that_measured_it(jobs):
    surveys = jobs.run(FLEET + slowed("n3", 0.8, gpus=[1]), job=10), jobs.run(ALONE, *QUICK, job=11)
    node = explain(jobs, "n3", *surveys)
    near, far = (row_of(node, "gpu 1", f"copy h2d alone {placement}") for placement in ("near", "far"))
    assert (near["job"], near["status"]) == ("11", "pass")
    assert (far["job"], far["status"]) == ("10", "fail")


@pytest.mark.parametrize(
    ("fault", "options"), [(slowed("n3", 0.8), ()), (HOT, ("--soak", 120))], ids=["copies", "soak"]
)
def test_a_repaired_node_passes_when_it_runs_the_same_tests_alone(jobs, fault, options):
    first = jobs.run(FLEET + fault, *options)
    assert not_passing(jobs.judge(first)) == {"n3": "fail"}
    assert not_passing(jobs.judge(first, jobs.run(ALONE, *options))) == {}


def test_a_survey_of_near_memory_leaves_a_far_fault_open(jobs):
    first = jobs.run(FLEET + faulty("n3", "socket-link", factor=0.5))
    node = explain(jobs, "n3", first, jobs.run(FLEET, "--placement", "near"))
    assert ("gpu 0", "copy h2d alone far") in rows_with(node, "fail")


@pytest.mark.parametrize("dipped_run", [0, 1])
def test_within_a_job_the_best_run_counts(jobs, dipped_run):
    runs = [jobs.run(FLEET, job=1), jobs.run(FLEET, job=1)]
    scale_rows(runs[dipped_run], 0.7, node=2, **KERNEL_UPLOAD)
    row = row_of(explain(jobs, "n3", *runs), "gpu 1", "kernel-copy h2d alone near")
    assert row["status"] == "pass" and row["value"] == max(row["attempts"])
    assert min(row["attempts"]) < row["limit"]


def test_rates_that_run_at_once_are_added_up(jobs):
    node = explain(jobs, "n1", jobs.run(nodes("n1", gpus=4, duplex=[50, 40], memory=600), noise=""))
    assert row_of(node, "gpu 0", "duplex alone near")["value"] == pytest.approx(90, rel=0.01)
    assert row_of(node, "pair 0,1", "copy h2d pair near")["value"] == pytest.approx(110, rel=0.01)
    assert row_of(node, "socket 1", "copy h2d together near")["value"] == pytest.approx(110, rel=0.01)


def test_gpus_that_share_a_link_unfairly_pass(jobs):
    survey = jobs.run(nodes("n[1-6]", gpus=4, gpus_per_uplink=2))
    for gpu, factor in ((0, 0.5), (1, 1.5)):
        scale_rows(survey, factor, node=2, gpu=gpu, test="copy", scope="node")
    assert not_passing(jobs.judge(survey)) == {}


@pytest.mark.parametrize(
    "later", [(), ("--soak", 40, "--heat"), ("--soak", 300)], ids=["no soak", "shorter", "cooler"]
)
def test_a_shorter_or_cooler_soak_does_not_replace_a_harder_one(jobs, later):
    first = jobs.run(FLEET + HOT, "--soak", 120, "--heat")
    node = explain(jobs, "n3", first, jobs.run(ALONE, *later))
    assert rows_with(node, "fail") == {("gpu 1", "heated soak of 120 s")}


def test_a_longer_and_hotter_soak_replaces_an_easier_one(jobs):
    surveys = jobs.run(FLEET + HOT, "--soak", 60), jobs.run(ALONE, "--soak", 120, "--heat")
    assert not_passing(jobs.judge(*surveys)) == {}


def test_of_the_soaks_in_one_job_the_worst_counts(jobs):
    runs = jobs.run(FLEET + HOT, "--soak", 120, job=1), jobs.run(ALONE, "--soak", 120, job=1)
    assert rows_with(explain(jobs, "n3", *runs), "fail") == {("gpu 1", "soak of 120 s")}


def test_one_slow_clock_does_not_make_an_older_job_the_latest(jobs):
    first = jobs.run(FLEET, job=500)
    second = jobs.run(FLEET + faulty("n3", "corrupt", gpus=[1]), job=501, shift=1800)
    with editing(second, "nodes") as runs:
        runs["started_unix_seconds"][2] -= 3600
    node = jobs.judge(first, second)["n3"]
    assert (node["job"], troubles(node)) == ("501", {"data-corrupt": [1]})


@pytest.mark.parametrize("before", [{"copy": 48, "duplex": 43}, {"bios": "1.0"}], ids=["rates", "version"])
def test_an_upgrade_of_the_fleet_does_not_rewrite_its_past(jobs, before):
    verdict = jobs.judge(jobs.run(nodes("n[1-6]", **before)), jobs.run(FLEET))
    assert [job["status"] for job in verdict["n1"]["earlier"]] == ["pass"]
