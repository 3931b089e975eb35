"""Step 5 of the rule: what the hardware reports of itself fails or warns at once."""

import pytest
from support.checks import decision, explain, row_of, rows_with, set_column
from support.fleet import faulty, nodes, not_passing, troubles

FLEET = nodes("n[1-4]")
ALONE = nodes("n3")
QUICK = ("--profile", "quick")
CORRUPT = faulty("n3", "corrupt", gpus=[1])
ONE_CHASSIS = {"system": "Chassis", "memory": 600}


@pytest.mark.parametrize(
    ("keys", "quantity", "status"),
    [
        ({"kind": "corrupt"}, "wrong-data", "fail"),
        ({"kind": "hang"}, "hang", "fail"),
        ({"kind": "error"}, "error", "fail"),
        ({"kind": "missing"}, "missing", "fail"),
        ({"kind": "link", "link": "gen3x16"}, "hop", "fail"),
        ({"kind": "replays", "count": 100}, "replays", "warn"),
        ({"kind": "replays", "count": 10_000}, "replays", "fail"),
        ({"kind": "health", "event": "xid", "count": 13}, "xid", "warn"),
        ({"kind": "health", "event": "xid", "count": 79}, "xid", "fail"),
        ({"kind": "health", "event": "ecc"}, "ecc", "fail"),
        ({"kind": "health", "event": "remap-failed"}, "remap-failed", "fail"),
        ({"kind": "health", "event": "slowdown"}, "slowdown", "warn"),
    ],
)
def test_a_fact_counts_even_if_the_repeat_in_its_job_is_clean(jobs, keys, quantity, status):
    runs = jobs.run(FLEET + faulty("n3", gpus=[1], **keys), *QUICK, job=1), jobs.run(ALONE, *QUICK, job=1)
    node = explain(jobs, "n3", *runs)
    assert node["status"] == row_of(node, "gpu 1", quantity)["status"] == status


@pytest.mark.parametrize("options", [QUICK, ()], ids=["quick", "standard"])
def test_wrong_data_is_not_cleared_on_the_same_boot(jobs, options):
    surveys = jobs.run(FLEET + CORRUPT), jobs.run(ALONE, *options)
    assert troubles(jobs.judge(*surveys)["n3"]) == {"data-corrupt": [1]}
    assert "RESUME" not in jobs.text(*surveys, "--resume")


@pytest.mark.parametrize("change", ["boot = 2\n", 'cards = { 1 = "spare:0" }\n'], ids=["reboot", "new card"])
def test_wrong_data_is_cleared_after_a_reboot_or_on_another_card(jobs, change):
    assert not_passing(jobs.judge(jobs.run(FLEET + CORRUPT), jobs.run(ALONE + change))) == {}


def test_link_errors_are_cleared_only_by_a_run_that_moves_enough_bytes(jobs):
    first = jobs.run(FLEET + faulty("n3", "replays", count=10**6, gpus=[0]), "--soak", 200)
    assert not_passing(jobs.judge(first, jobs.run(ALONE, "--soak", 20))) == {"n3": "fail"}
    assert not_passing(jobs.judge(first, jobs.run(ALONE, "--soak", 60))) == {}


def test_a_counter_that_stopped_answering_leaves_the_node_incomplete(jobs):
    survey = set_column(jobs.run(FLEET, *QUICK), "gpus", "replays_after", -1, node=2, gpu=1)
    assert rows_with(explain(jobs, "n3", survey), "incomplete") == {("gpu 1", "counters")}


def test_a_missing_gpu_is_noticed_beside_a_partition_of_smaller_nodes(jobs):
    large = nodes("a[1-3]", gpus=4, partition="large", **ONE_CHASSIS)
    large += nodes("a4", gpus=3, partition="large", **ONE_CHASSIS)
    survey = jobs.run(large + nodes("b[1-6]", partition="small", **ONE_CHASSIS), *QUICK)
    verdict = jobs.judge(survey, "--explain", "a4")
    assert not_passing(verdict) == {"a4": "fail"}
    assert decision(row_of(verdict["a4"], "node", "gpus")) == ("fail", "peers")


def test_a_lone_node_fails_with_fewer_gpus_than_it_had(jobs):
    surveys = [jobs.run(nodes("n1", gpus=count, **ONE_CHASSIS), *QUICK) for count in (4, 3, 3)]
    row = row_of(explain(jobs, "n1", *surveys), "node", "gpus")
    assert decision(row) == ("fail", "past") and (row["value"], row["limit"]) == (3, 4)


def test_slots_that_are_narrower_than_those_of_the_class_fail(jobs):
    narrow = nodes("n1", slot="gen5x8", copy=27.5, duplex=25, **ONE_CHASSIS)
    node = explain(jobs, "n1", jobs.run(narrow + nodes("n[2-4]", **ONE_CHASSIS), *QUICK))
    assert decision(row_of(node, "gpu 0", "link")) == ("fail", "peers")


@pytest.mark.parametrize(
    ("link", "slot", "rate", "status"),
    [
        ("gen5x16", "gen4x16", 27, "warn"),
        ("gen5x16", "gen5x2", 7, "fail"),
        ("gen6x16", "gen5x16", 55, "pass"),
        ("gen6x16", "gen6x2", 13, "warn"),
        ("gen6x16", "gen5x2", 7, "fail"),
    ],
)
def test_a_slot_under_the_maximum_of_its_gpu_is_judged_by_how_far(jobs, link, slot, rate, status):
    node = explain(jobs, "n1", jobs.run(nodes("n1", link=link, slot=slot, copy=rate, duplex=rate), *QUICK))
    assert node["status"] == row_of(node, "gpu 0", "slot")["status"] == status


def test_a_link_that_is_as_declared_passes_and_a_slower_one_fails(jobs):
    links = faulty("n[1-3]", "link", link="gen4x16") + faulty("n4", "link", link="gen4x8")
    verdict = jobs.judge(jobs.run(FLEET + links, *QUICK), criteria='[[class]]\nlink = "gen4x16"\n')
    assert not_passing(verdict) == {"n4": "fail"}


def test_a_rate_that_the_link_cannot_carry_is_incomplete_and_sets_no_level(jobs):
    survey = set_column(
        jobs.run(FLEET, *QUICK), "measurements", "bytes_per_second", 90e9, node=2, test="copy"
    )
    verdict = jobs.judge(survey, "--explain", "n3")
    assert not_passing(verdict) == {"n3": "incomplete"}
    assert ("gpu 0", "fastest-rate") in rows_with(verdict["n3"], "incomplete")


def test_a_card_of_another_model_warns(jobs):
    survey = set_column(jobs.run(nodes("n[1-4]", gpus=4), *QUICK), "gpus", "model", b"Other", node=2, gpu=1)
    assert troubles(jobs.judge(survey)["n3"]) == {"config-differs": [1]}
