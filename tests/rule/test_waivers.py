"""Step 6 of the rule: a waiver changes the limit of the checks that it names, and does nothing else."""

import pytest
from support.checks import decision, explain, finding_of, floors, row_of, rows_with, set_column
from support.fleet import faulty, nodes, not_passing, slowed, troubles, waiver

FLEET = nodes("n[1-4]")
ALONE = nodes("n3")
QUICK = ("--profile", "quick")
UPLOAD = "copy h2d alone near"
X8 = faulty("n3", "link", link="gen5x8", gpus=[1])


def health(event, **keys):
    return faulty("n3", "health", event=event, gpus=[1], **keys)


@pytest.mark.parametrize(
    ("code", "mildest", "worse"),
    [
        ("gpu-health", health("slowdown"), health("remap-failed")),
        ("gpu-health", health("slowdown"), health("slowdown") + health("xid", count=79)),
        ("link-degraded", X8, faulty("n3", "link", link="gen1x1", gpus=[1])),
        ("link-degraded", X8, X8 + slowed("n3", 0.5, gpus=[1])),
        ("link-degraded", X8, X8 + faulty("n3", "link", link="gen5x8", gpus=[0])),
        ("link-errors", faulty("n3", "replays", count=900, gpus=[1]), faulty("n3", "replays", count=10**6)),
        ("outlier", slowed("n3", 0.8, gpus=[1]), slowed("n3", 0.5, gpus=[1])),
        (
            "unstable",
            faulty("n3", "flapping", factor=0.7, share=0.4, gpus=[1]),
            faulty("n3", "corrupt", gpus=[1]),
        ),
    ],
    ids=["remap", "xid", "x1", "second fault", "other GPU", "replays", "rate", "wrong data"],
)
def test_a_waiver_with_only_a_code_covers_the_mildest_case(jobs, code, mildest, worse):
    criteria = waiver("n3", code, gpus=[1])
    survey = jobs.run(FLEET + mildest, *QUICK)
    assert list(not_passing(jobs.judge(survey))) == ["n3"]
    assert not_passing(jobs.judge(survey, criteria=criteria)) == {}
    assert not_passing(jobs.judge(jobs.run(FLEET + worse, *QUICK), criteria=criteria)) == {"n3": "fail"}


@pytest.mark.parametrize(
    ("what", "named", "other"),
    [
        ("remap-failed", health("remap-failed"), health("ecc")),
        ("xid 79", health("xid", count=79), health("xid", count=48)),
        (["slowdown", "ecc"], health("slowdown") + health("ecc"), health("remap-pending")),
    ],
    ids=["event", "one Xid", "list"],
)
def test_what_names_the_event_that_a_waiver_accepts(jobs, what, named, other):
    criteria = waiver("n3", "gpu-health", what=what)
    assert not_passing(jobs.judge(jobs.run(ALONE + named, *QUICK), criteria=criteria)) == {}
    assert not_passing(jobs.judge(jobs.run(ALONE + other, *QUICK), criteria=criteria)) == {"n3": "fail"}


@pytest.mark.parametrize("what", [["xid", "xid 79"], ["xid 79", "xid"]])
def test_one_xid_in_what_does_not_narrow_a_waiver_of_every_xid(jobs, what):
    survey = jobs.run(ALONE + health("xid", count=48), *QUICK)
    assert not_passing(jobs.judge(survey, criteria=waiver("n3", "gpu-health", what=what))) == {}


@pytest.mark.parametrize(("count", "expected"), [(1, {"n3": "incomplete"}), (2, {})])
def test_max_count_bounds_the_gpus_in_mig_mode_and_is_not_called_useless(jobs, count, expected):
    survey = jobs.run(nodes("n3", gpus=4, mig=[0, 1]), *QUICK)
    criteria = waiver("n3", "not-tested", max_count=count)
    assert not_passing(jobs.judge(survey, criteria=criteria)) == expected
    assert "has no effect" not in " ".join(jobs.text(survey, criteria=criteria).split())


def test_max_count_on_a_waiver_of_rates_is_called_useless(jobs):
    survey = jobs.run(FLEET + slowed("n3", 0.8, gpus=[1]), *QUICK)
    text = jobs.text(survey, criteria=waiver("n3", "outlier", max_count=2))
    assert "max_count has no effect" in " ".join(text.split())


def test_what_names_the_setting_that_a_waiver_accepts(jobs):
    survey = jobs.run(nodes("n[1-2,4]") + nodes("n3", bios="0.9", driver="535"), *QUICK)
    node = explain(jobs, "n3", survey, criteria=waiver("n3", "config-differs", what="bios"))
    assert decision(row_of(node, "node", "bios")) == ("pass", "waiver")
    assert rows_with(node, "warn") == {("node", "driver")}


def test_waived_replays_do_not_cover_uncorrected_errors(jobs):
    survey = jobs.run(ALONE + faulty("n3", "replays", count=100, gpus=[1]), *QUICK)
    set_column(survey, "hops", "uncorrectable_after", 500, gpu=1)
    node = explain(jobs, "n3", survey, criteria=waiver("n3", "link-errors"))
    assert rows_with(node, "warn", "fail") == {("gpu 1", "uncorrected")}
    both = waiver("n3", "link-errors", what=["replays", "uncorrected"])
    assert not_passing(jobs.judge(survey, criteria=both)) == {}


def test_a_waived_mig_device_does_not_cover_a_node_that_never_reported(jobs):
    criteria = waiver("n[3-4]", "not-tested")
    survey = jobs.run(nodes("n[1-2]") + nodes("n3", mig=[1]))
    assert not_passing(jobs.judge(survey, "--expect", "n[1-4]", criteria=criteria)) == {"n4": "incomplete"}


def test_a_waiver_for_a_whole_class_does_not_cover_its_worst_node(jobs):
    survey = jobs.run(nodes("n[1-4]", copy=39, duplex=35) + slowed("n3", 0.3))
    assert not_passing(jobs.judge(survey, criteria=waiver("n[1-4]", "slow-link"))) == {"n3": "fail"}


def test_a_waived_slot_does_not_cover_a_slow_rate_behind_it(jobs):
    survey = jobs.run(nodes("n[1-4]", slot="gen4x16", copy=27, duplex=24) + slowed("n3", 0.82))
    assert not_passing(jobs.judge(survey, criteria=waiver("n[1-4]", "link-limited"))) == {"n3": "fail"}


def test_a_waived_link_scales_the_limits_of_the_rates_behind_it(jobs):
    node = explain(jobs, "n3", jobs.run(FLEET + X8, noise=""), criteria=waiver("n3", "link-degraded"))
    row = row_of(node, "gpu 1", UPLOAD)
    assert decision(row) == ("pass", "waiver") and row["limit"] == pytest.approx(0.5 * 0.9 * 55, rel=0.01)


@pytest.mark.parametrize(("percent", "expected"), [(60, {}), (20, {"n3": "fail"})])
def test_max_percent_bounds_a_waived_link(jobs, percent, expected):
    criteria = waiver("n3", "link-degraded", max_percent=percent)
    assert not_passing(jobs.judge(jobs.run(FLEET + X8, *QUICK), criteria=criteria)) == expected


def test_a_waiver_that_does_not_reach_far_enough_is_named_in_the_message(jobs):
    survey = jobs.run(FLEET + slowed("n3", 0.8, gpus=[1]), *QUICK)
    node = jobs.judge(survey, criteria=waiver("n3", "outlier", max_percent=15))["n3"]
    assert "The waiver in line 1 accepts a loss of 15%" in finding_of(node, "outlier")["message"]


@pytest.mark.parametrize(("factor", "expected"), [(0.75, {}), (0.4, {"n3": "incomplete"})])
def test_a_waiver_of_disturbed_applies_to_a_busy_host(jobs, factor, expected):
    survey = jobs.run(FLEET + faulty("n3", "busy-host", socket=0, count=14, factor=factor))
    assert not_passing(jobs.judge(survey)) == {"n3": "incomplete"}
    assert not_passing(jobs.judge(survey, criteria=waiver("n3", "disturbed"))) == expected


def test_a_waived_rate_stays_waived_when_criteria_change_its_code(jobs):
    survey, contract = jobs.run(FLEET + slowed("n3", 0.8, gpus=[1])), floors('"copy h2d" = 52')
    assert troubles(jobs.judge(survey)["n3"]) == {"outlier": [1]}
    assert troubles(jobs.judge(survey, criteria=contract)["n3"]) == {"below-criteria": [1]}
    assert not_passing(jobs.judge(survey, criteria=contract + waiver("n3", "outlier"))) == {}


@pytest.mark.parametrize(
    ("code", "what", "cause"),
    [
        ("gpu-health", "heat", "unknown value of what 'heat': choose from slowdown, xid"),
        ("gpu-health", [], "'what' names nothing"),
        ("link-errors", "slowdown", "choose from replays"),
        ("outlier", "copy", "a waiver of outlier takes no 'what'"),
    ],
)
def test_a_what_that_does_not_fit_its_code_is_refused(jobs, linksurvey, code, what, cause):
    line = linksurvey.refuses("check", "unread.h5", *jobs.options(waiver("n3", code, what=what)))
    assert "criteria.toml:5: " in line and cause in line


def test_a_waiver_of_unstable_does_not_cover_a_card_that_is_steadily_slow(jobs):
    survey = jobs.run(FLEET + slowed("n3", 0.7, gpus=[1]))
    assert not_passing(jobs.judge(survey, criteria=waiver("n3", "unstable"))) == {"n3": "fail"}


def test_a_node_with_a_waived_missing_gpu_is_still_held_against_its_class(jobs):
    fleet = nodes("n[1-3]", gpus=4, system="Chassis") + nodes("n4", gpus=3, system="Chassis")
    survey = jobs.run(fleet + slowed("n4", 0.86))
    assert not_passing(jobs.judge(survey, criteria=waiver("n4", "gpu-missing"))) == {"n4": "fail"}


def test_a_waiver_does_not_reach_further_once_the_floor_is_the_highest_limit(jobs):
    survey = jobs.run(nodes("n1") + slowed("n1", 0.6, gpus=[1]) + slowed("n1", 0.82))
    assert not_passing(jobs.judge(survey, criteria=waiver("n1", "outlier"))) == {"n1": "fail"}


def test_a_floor_in_the_criteria_does_not_make_a_waiver_reach_further(jobs):
    survey, waived = jobs.run(FLEET + slowed("n3", 0.62, gpus=[1], tests=["copy"])), waiver("n3", "outlier")
    contract = floors('"copy h2d" = 50', '"copy d2h" = 50')
    node = explain(jobs, "n3", survey, criteria=contract + waived)
    assert row_of(node, "gpu 1", UPLOAD)["status"] == "fail"
