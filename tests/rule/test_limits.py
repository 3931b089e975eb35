"""Step 3 of the rule: a rate is held against the highest limit that any reference gives."""

import pytest
from support.checks import (
    GRACE,
    OPEN,
    decision,
    explain,
    floors,
    row_of,
    rows_with,
    set_column,
    with_repeat,
)
from support.fleet import DAY, faulty, nodes, not_passing, scale_rows, slowed, troubles

FLEET = nodes("n[1-8]")
QUICK = ("--profile", "quick")
UPLOAD = "copy h2d alone near"
DOWNLOAD = "copy d2h alone near"
LADDER = FLEET + slowed("n1", 0.96) + slowed("n2", 0.92) + slowed("n3", 0.87) + slowed("n4", 0.8)


def busy_hosts(names, factor):
    return "".join(faulty(names, "busy-host", socket=socket, count=14, factor=factor) for socket in (0, 1))


def test_the_limit_is_ten_percent_under_the_upper_quartile_of_a_quiet_class(jobs):
    survey = jobs.run(nodes("n[1-5]", copy=54) + nodes("n[6-8]", copy=55), *QUICK, noise="")
    row = row_of(explain(jobs, "n1", survey), "gpu 0", UPLOAD)
    assert decision(row) == ("pass", "peers")
    assert (row["reference"], row["limit"]) == pytest.approx((55, 49.5), abs=0.01)


def test_slow_nodes_do_not_widen_their_own_limit(jobs):
    surveys = with_repeat(jobs, LADDER, noise="scatter = 1")
    verdict = jobs.judge(*surveys)
    assert [name for name, node in verdict.items() if node["status"] in OPEN] == ["n3", "n4"]
    assert verdict["n3"]["status"] == verdict["n4"]["status"] == "fail"


def test_the_gap_of_a_class_that_scatters_widely_stops_at_twelve_percent(jobs):
    steps = "".join(slowed(f"n{number}", 1.02 - 0.02 * number) for number in range(1, 9))
    row = row_of(explain(jobs, "n1", jobs.run(FLEET + steps, *QUICK)), "gpu 0", UPLOAD)
    assert row["limit"] == pytest.approx(0.88 * row["reference"], abs=0.01)


def test_a_slow_majority_fails_against_the_faster_batch(jobs):
    verdict = jobs.judge(jobs.run(FLEET + slowed("n[1-5]", 0.85)))
    assert not_passing(verdict) == {f"n{number}": "fail" for number in range(1, 6)}


def test_batches_that_are_three_percent_apart_pass(jobs):
    assert not_passing(jobs.judge(jobs.run(FLEET + slowed("n[1-5]", 0.97), noise="noise = 0.002"))) == {}


def test_a_loss_of_seven_percent_warns(jobs):
    assert not_passing(jobs.judge(jobs.run(FLEET + slowed("n3", 0.93), *QUICK))) == {"n3": "warn"}


@pytest.mark.parametrize("size", [2, 4])
@pytest.mark.parametrize(
    ("shape", "fault"),
    [
        ({}, slowed("n1", 0.85)),
        (GRACE, slowed("n1", 0.5)),
        ({"memory": 600}, faulty("n1", "memory", socket=0, factor=0.35)),
    ],
    ids=["copies", "C2C", "host memory"],
)
def test_a_small_class_is_no_excuse(jobs, size, shape, fault):
    assert not_passing(jobs.judge(jobs.run(nodes(f"n[1-{size}]", **shape) + fault))) == {"n1": "fail"}


def test_nodes_that_came_first_are_held_against_the_rest_of_the_delivery(jobs):
    early = jobs.run(nodes("n[1-2]") + slowed("n[1-2]", 0.87), shift=-2 * DAY)
    assert not_passing(jobs.judge(early)) == {}
    assert not_passing(jobs.judge(early, jobs.run(nodes("n[3-8]")))) == {"n1": "fail", "n2": "fail"}


def test_a_quick_run_is_held_against_the_standard_runs_of_its_class(jobs):
    node = explain(jobs, "n3", jobs.run(FLEET), jobs.run(nodes("n3") + slowed("n3", 0.8), *QUICK))
    assert decision(row_of(node, "gpu 0", UPLOAD)) == ("fail", "peers")


def test_failed_nodes_that_run_again_together_keep_their_healthy_peers(jobs):
    slow = slowed("n[1-3]", 0.8)
    verdict = jobs.judge(jobs.run(FLEET + slow), jobs.run(nodes("n[1-3]") + slow))
    assert not_passing(verdict) == {"n1": "fail", "n2": "fail", "n3": "fail"}


def test_a_short_survey_of_the_class_keeps_the_levels_that_it_did_not_measure(jobs):
    surveys = jobs.run(FLEET), jobs.run(FLEET, "--tests", "copy", "--placement", "near")
    node = explain(jobs, "n3", *surveys, jobs.run(nodes("n3") + faulty("n3", "socket-link", factor=0.3)))
    assert decision(row_of(node, "gpu 0", "copy h2d alone far")) == ("fail", "peers")


@pytest.mark.parametrize("gpus", [[1], [1, 2, 3]])
def test_the_gpus_of_a_lone_node_are_held_against_each_other(jobs, gpus):
    node = explain(jobs, "n1", jobs.run(nodes("n1", gpus=4) + slowed("n1", 0.8, gpus=gpus), *QUICK))
    for gpu in gpus:
        assert decision(row_of(node, f"gpu {gpu}", UPLOAD)) == ("fail", "siblings")


def test_slightly_slow_uploads_do_not_excuse_slow_downloads(jobs):
    faults = slowed("n1", 0.76, gpus=[1], direction="d2h") + slowed("n1", 0.97, gpus=[1], direction="h2d")
    node = explain(jobs, "n1", jobs.run(nodes("n1", sockets=1) + faults))
    assert rows_with(node, "fail") == {("gpu 1", DOWNLOAD)}


@pytest.mark.parametrize("size", [2, 4, 5])
def test_a_slow_position_that_the_whole_class_has_warns(jobs, size):
    names = f"n[1-{size}]"
    node = explain(jobs, "n1", jobs.run(nodes(names, gpus=4) + slowed(names, 0.8, gpus=[2]), *QUICK))
    assert node["status"] == "warn"
    assert decision(row_of(node, "gpu 2", UPLOAD)) == ("warn", "siblings")


def test_a_lone_node_that_lost_since_its_last_job_warns(jobs):
    surveys = jobs.run(nodes("n1")), jobs.run(nodes("n1") + slowed("n1", 0.87))
    assert decision(row_of(explain(jobs, "n1", *surveys), "gpu 0", UPLOAD)) == ("warn", "past")


def test_a_class_that_slowed_is_not_cleared_by_running_again(jobs):
    slower = nodes("n[1-4]", bios="2.0") + slowed("n[1-4]", 0.87)
    node = explain(jobs, "n1", jobs.run(nodes("n[1-4]")), jobs.run(slower), jobs.run(slower))
    assert decision(row_of(node, "gpu 0", UPLOAD)) == ("warn", "past")
    assert "2.0" in node["findings"][0]["suspected"]


def test_a_rate_that_the_first_survey_lacked_is_still_held_against_its_past(jobs):
    healthy = nodes("n[1-4]")
    slower = healthy + slowed("n[1-4]", 0.85, tests=["kernel-copy"])
    node = explain(jobs, "n1", jobs.run(healthy, "--profile", "quick"), jobs.run(healthy), jobs.run(slower))
    assert decision(row_of(node, "gpu 0", "kernel-copy h2d alone near")) == ("warn", "past")


@pytest.mark.parametrize(
    ("shape", "status", "limit"),
    [
        ({"copy": 44, "duplex": 40}, "warn", 46.9),
        ({"copy": 39, "duplex": 35}, "fail", 41.0),
        ({**GRACE, "copy": 20}, "fail", 180),
    ],
)
def test_a_lone_gpu_is_held_against_its_link(jobs, shape, status, limit):
    node = explain(jobs, "n1", jobs.run(nodes("n1", **{"sockets": 1, "gpus": 1, **shape}), *QUICK))
    row = row_of(node, "gpu 0", UPLOAD)
    assert decision(row) == (status, "floor") and row["limit"] == pytest.approx(limit, abs=0.1)


def test_slower_downloads_do_not_lower_the_floor_of_duplex(jobs):
    def duplex_row(download):
        runs = with_repeat(jobs, nodes("n1", **{**GRACE, "copy": [350, download], "duplex": 85}), noise="")
        return row_of(explain(jobs, "n1", *runs), "gpu 0", "duplex alone near")

    faster, slower = duplex_row(270), duplex_row(200)
    assert faster["status"] in OPEN and faster["limit"] == 180
    assert (slower["status"], slower["limit"]) == (faster["status"], faster["limit"])


@pytest.mark.parametrize(("variant", "expected"), [("memcpy", {}), ("kernel", {"n1": "incomplete"})])
def test_only_the_kernel_copy_inside_the_gpu_has_a_floor(jobs, variant, expected):
    """An H20 copies at under half of its memory's rate by cudaMemcpy, and at 80% by a kernel."""
    survey = scale_rows(jobs.run(nodes("n1")), 0.54, test="device-copy", variant=variant)
    assert not_passing(jobs.judge(survey)) == expected


def test_a_soak_is_held_against_the_duplex_rate_before_it(jobs):
    collapsing = nodes("n3") + slowed("n3", 0.7, tests=["soak"], gpus=[1])
    node = explain(jobs, "n3", jobs.run(FLEET), jobs.run(collapsing, "--soak", 60, "--heat"))
    row = row_of(node, "gpu 1", "heated soak of 60 s")
    assert decision(row) == ("fail", "past") and row["limit"] == pytest.approx(75, rel=0.02)


@pytest.mark.parametrize(
    ("test", "factor", "quantity"),
    [("pageable", 0.5, "pageable h2d alone near"), ("latency", 0.1, "latency alone near")],
)
def test_rates_that_depend_on_the_host_warn_and_never_fail_by_their_peers(jobs, test, factor, quantity):
    node = explain(jobs, "n3", *with_repeat(jobs, FLEET + slowed("n3", factor, tests=[test])))
    assert node["status"] == "warn" and decision(row_of(node, "gpu 0", quantity)) == ("warn", "peers")
    assert test in node["findings"][0]["message"]


def test_a_reserved_core_fails_nobody_and_hides_no_slow_memory(jobs):
    survey = jobs.run(nodes("n[1-8]", memory=600) + faulty("n3", "memory", socket=1, factor=0.5))
    assert not_passing(jobs.judge(set_column(survey, "numa_nodes", "allowed_cores", 15))) == {"n3": "fail"}


def test_a_floor_of_the_criteria_replaces_the_built_in_one(jobs):
    """These rates are normal for a cloud V100, and just under 65% of its link."""
    cloud = nodes("vm[1-4]", sockets=1, gpus=1, link="gen3x16", copy=[9.6, 11.4], duplex=9)
    survey = jobs.run(cloud + slowed("vm2", 0.5))
    assert set(not_passing(jobs.judge(survey))) == {"vm1", "vm2", "vm3", "vm4"}
    assert not_passing(jobs.judge(survey, criteria=floors('"copy h2d" = 9'))) == {"vm2": "fail"}


def test_criteria_for_uploads_leave_downloads_to_the_other_limits(jobs):
    survey = jobs.run(nodes("n1") + slowed("n1", 0.78, gpus=[1], direction="d2h"))
    node = explain(jobs, "n1", survey, criteria='[[class]]\n[class.expected]\n"copy h2d" = 55\n')
    assert decision(row_of(node, "gpu 1", UPLOAD)) == ("pass", "criteria")
    assert decision(row_of(node, "gpu 1", DOWNLOAD)) == ("fail", "siblings")


def test_a_low_floor_in_the_criteria_does_not_turn_the_peers_off(jobs):
    node = explain(jobs, "n3", jobs.run(FLEET + slowed("n3", 0.8)), criteria=floors('"copy h2d" = 30'))
    assert decision(row_of(node, "gpu 0", UPLOAD)) == ("fail", "peers")


@pytest.mark.parametrize("fleet", [LADDER, FLEET + slowed("n[1-5]", 0.85)], ids=["ladder", "slow majority"])
def test_a_baseline_takes_nothing_from_slow_nodes(jobs, linksurvey, fleet):
    linksurvey("baseline", jobs.run(fleet, noise="scatter = 1"), "-o", "baseline.toml")
    later = jobs.run(nodes("n1") + slowed("n1", 0.85))
    node = explain(jobs, "n1", later, "--criteria", "baseline.toml")
    assert decision(row_of(node, "gpu 0", UPLOAD)) == ("fail", "criteria")
    assert not_passing(jobs.judge(jobs.run(nodes("n1")), "--criteria", "baseline.toml")) == {}


def test_a_warning_on_a_gpu_does_not_hide_its_failure(jobs):
    faults = slowed("n3", 0.3, gpus=[1], tests=["device-copy"])
    faults += faulty("n3", "flapping", factor=0.85, share=0.4, gpus=[1])
    node = explain(jobs, "n3", jobs.run(FLEET + faults))
    assert node["status"] == "fail" and ("gpu 1", "steadiness") in rows_with(node, "warn")


@pytest.mark.parametrize(
    ("shape", "fault"),
    [
        ({"gpus": 4, "memory": 120, "socket_link": 50}, faulty("n1", "hang", gpus=[0])),
        ({"hidden_uplinks": [[0, 1]]}, slowed("n1", 0.37, gpus=[1])),
        ({"gpus": 4, "gpus_per_uplink": 2, "memory": 120}, faulty("n1", "swapped-locality", gpus=[0])),
    ],
    ids=["hang", "slow", "swapped"],
)
def test_gpus_that_gain_from_a_faulty_neighbour_do_not_fail_a_small_class(jobs, shape, fault):
    survey = jobs.run(nodes("n[1-3]", **shape) + fault, "--soak", 60)
    assert not_passing(jobs.judge(survey)) == {"n1": "fail"}


def test_a_later_duplex_rate_does_not_move_the_limit_of_a_soak(jobs):
    first = jobs.run(nodes("n1") + slowed("n1", 0.6, tests=["soak"], gpus=[1]), "--soak", 60)
    later = jobs.run(nodes("n1") + slowed("n1", 0.75), "--tests", "duplex")
    assert rows_with(explain(jobs, "n1", first, later), "fail") == {("gpu 1", "soak of 60 s")}


@pytest.mark.parametrize(
    "later",
    [busy_hosts("n[2-8]", 0.8), slowed("n[2-8]", 0.85)],
    ids=["busy hosts", "slower"],
)
def test_a_node_is_not_cleared_by_peers_that_got_slower(jobs, later):
    surveys = jobs.run(FLEET + slowed("n1", 0.8)), jobs.run(nodes("n[2-8]") + later)
    assert jobs.judge(*surveys)["n1"]["status"] == "fail"


@pytest.mark.parametrize("size", [6, 8], ids=["level", "gap"])
def test_busy_hosts_in_their_first_survey_do_not_hide_a_slow_node(jobs, size):
    faults = slowed("n1", 0.8, tests=["duplex"]) + busy_hosts("n[2-5]", 0.8)
    node = explain(jobs, "n1", *jobs.with_repeats(nodes(f"n[1-{size}]") + faults, *QUICK))
    row = row_of(node, "gpu 0", "duplex alone near")
    assert decision(row) == ("fail", "peers") and row["reference"] == pytest.approx(100, rel=0.02)


@pytest.mark.parametrize("slowed_by_load", ["n[2-5]", "n[2-6]"])
def test_the_faster_busy_hosts_show_that_the_only_quiet_node_is_slow(jobs, slowed_by_load):
    faults = slowed("n1", 0.8, tests=["duplex"]) + busy_hosts("n[2-8]", 1) + slowed(slowed_by_load, 0.8)
    node = explain(jobs, "n1", *jobs.with_repeats(FLEET + faults, *QUICK))
    row = row_of(node, "gpu 0", "duplex alone near")
    assert decision(row) == ("fail", "peers") and row["reference"] == pytest.approx(100, rel=0.02)


def test_busy_hosts_with_normal_rates_are_still_the_peers_of_a_slow_node(jobs):
    survey = jobs.run(FLEET + slowed("n1", 0.85) + busy_hosts("n[2-8]", 1), *QUICK)
    assert not_passing(jobs.judge(survey)) == {"n1": "fail"}


@pytest.mark.parametrize(("test", "factor"), [("kernel-copy", 0.1), ("device-copy", 0.62)])
def test_other_copies_of_a_lone_node_are_held_against_its_other_gpus_too(jobs, test, factor):
    node = jobs.judge(jobs.run(nodes("n1") + slowed("n1", factor, tests=[test], gpus=[0])))["n1"]
    assert list(troubles(node).values()) == [[0]]
