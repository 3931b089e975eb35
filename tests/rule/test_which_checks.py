"""Step 1 of the rule: a node needs a result for every test that was asked of it, on every part it has now."""

import pytest
from support.checks import GRACE, explain, finding_of, floors, rerun_options, row_of, rows_with, set_column
from support.fleet import DAY, faulty, nodes, not_passing, slowed, troubles

FLEET = nodes("n[1-6]")
ALONE = nodes("n3")
QUICK = ("--profile", "quick")
NEW_CARD = 'cards = { 1 = "spare:0" }\n'


@pytest.mark.parametrize("kind", ["hang", "missing", "error"])
def test_a_gpu_that_was_lost_must_run_every_test_when_it_is_back(jobs, kind):
    first = jobs.run(FLEET + faulty("n3", kind, gpus=[1]))
    node = explain(jobs, "n3", first, jobs.run(ALONE, "--tests", "copy"))
    assert node["status"] == "incomplete"
    assert row_of(node, "gpu 1", "copy h2d alone near")["status"] == "pass"
    assert row_of(node, "gpu 1", "duplex alone near")["value"] is None


def test_the_rerun_after_a_hang_finds_the_fault_that_the_hang_hid(jobs):
    crawling = slowed("n3", 0.2, gpus=[1], tests=["device-copy"])
    first = jobs.run(FLEET + crawling + faulty("n3", "hang", test="copy", gpus=[1]))
    rerun = jobs.run(ALONE + crawling, *rerun_options(jobs.judge(first)["n3"]))
    assert troubles(jobs.judge(first, rerun)["n3"]) == {"device-copy-slow": [1]}


@pytest.mark.parametrize(
    ("fault", "criteria"),
    [
        (faulty("n3", "link", link="gen5x8", gpus=[1]), '[[class]]\ntests = ["copy", "device-copy"]\n'),
        (faulty("n3", "hang", test="duplex", gpus=[0]), ""),
        (faulty("n3", "busy", gpus=[0]), ""),
        (slowed("n3", 0.5, gpus=[1]), floors('"copy d2h total" = 100')),
        (faulty("n3", "memory", socket=1, factor=0.4) + faulty("n3", "replays", count=10**6), ""),
    ],
    ids=["link", "hang", "busy", "total", "two faults"],
)
def test_the_rerun_that_check_asks_for_closes_every_open_check(jobs, fault, criteria):
    first = jobs.run(FLEET + fault)
    surveys = [first, jobs.run(ALONE, *rerun_options(jobs.judge(first, criteria=criteria)["n3"]))]
    node = jobs.judge(*surveys, criteria=criteria)["n3"]
    if node["status"] == "warn":  # The first rerun leaves out the checks that only warned.
        surveys.append(jobs.run(ALONE, *rerun_options(node)))
    assert not_passing(jobs.judge(*surveys, criteria=criteria)) == {}


def test_a_node_that_missed_a_soak_still_owes_it_after_a_quick_run(jobs, linksurvey):
    others = jobs.run(nodes("n[1-2,4-6]"), "--soak", 40)
    linksurvey("merge", others, "--not-tested", "n3=down", "-o", "missed.h5")
    node = explain(jobs, "n3", "missed.h5", jobs.run(ALONE, *QUICK, shift=900))
    assert node["status"] == "incomplete"
    assert ("gpu 0", "soak of 40 s") in rows_with(node, "incomplete")
    assert not_passing(jobs.judge("missed.h5", jobs.run(ALONE, "--soak", 40, shift=1800))) == {}


def test_a_node_that_passed_and_then_did_not_report_is_incomplete(jobs, linksurvey):
    earlier = jobs.run(FLEET, shift=-DAY)
    linksurvey("merge", jobs.run(nodes("n[1-2,4-6]")), "--not-tested", "n3=down", "-o", "later.h5")
    row = row_of(explain(jobs, "n3", earlier, "later.h5"), "node", "reported")
    assert (row["value"], row["status"]) == ("not in the latest job", "incomplete")


def test_a_line_of_the_criteria_that_was_not_measured_is_not_met(jobs, linksurvey):
    criteria = floors('"copy h2d far" = 38')
    assert not_passing(jobs.judge(jobs.run(FLEET), criteria=criteria)) == {}
    near_only = jobs.run(FLEET, "--placement", "near")
    verdict = linksurvey.json("check", near_only, *jobs.options(criteria), status=3)
    assert verdict["counts"]["incomplete"] == 6
    assert [(line["unmet"], line["not_measured"]) for line in verdict["requirements"]] == [(6, 6)]


def test_a_node_that_no_class_of_the_criteria_matches_is_incomplete(jobs):
    survey = jobs.run(nodes("a1", model="NVIDIA A100-SXM4-80GB") + nodes("h1", model="NVIDIA H200"), *QUICK)
    assert not_passing(jobs.judge(survey, criteria='[[class]]\nmodel = "A100"\n')) == {"h1": "incomplete"}


def test_a_new_card_drops_the_results_of_the_old_one_and_must_run_every_test(jobs):
    first = jobs.run(FLEET + slowed("n3", 0.5, gpus=[1]))
    node = explain(jobs, "n3", first, jobs.run(ALONE + NEW_CARD, *QUICK))
    assert node["status"] == "incomplete"
    assert row_of(node, "gpu 1", "copy h2d alone far")["value"] is None
    assert row_of(node, "gpu 0", "copy h2d alone far")["status"] == "pass"
    assert not_passing(jobs.judge(first, jobs.run(ALONE + NEW_CARD))) == {}


def test_a_new_card_does_not_inherit_the_good_results_of_the_old_one(jobs):
    verdict = jobs.judge(jobs.run(FLEET), jobs.run(ALONE + NEW_CARD, *QUICK))
    assert not_passing(verdict) == {"n3": "incomplete"}


def test_a_node_that_was_replaced_starts_afresh_with_a_warning(jobs):
    first = jobs.run(nodes("g[1-6]", **GRACE) + slowed("g3", 0.6), shift=-7 * DAY)
    spare = jobs.run(nodes("g3", **GRACE) + 'cards = { 0 = "spare:0" }\n')
    node = explain(jobs, "g3", first, set_column(spare, "nodes", "serial", b"another"))
    assert rows_with(node, "warn", "incomplete", "fail") == {("node", "machine")}
    assert node["status"] == "warn" and "replaced" in finding_of(node, "config-differs")["message"]


@pytest.mark.parametrize(
    "text",
    [
        "PARTITION AVAIL TIMELIMIT NODES STATE NODELIST\n"
        "debug up 30:00 0 n/a\n"
        "gpu* up 1-00:00:00 3 idle n[1-3]\n",
        "REASON          USER  TIMESTAMP           NODELIST\n"
        "new riser due   root  2026-03-02T09:30:00 n[1-3]\n",
        "n1 slots=2\nn2 slots=2 max_slots=4\nn3 slots=2\n",
        "n1:2\nn2:2\nn3:2\n",
        "n1.site.example\nn2.site.example\nn3.site.example\n",
    ],
    ids=["sinfo", "sinfo with reasons", "Open MPI", "MPICH", "domain names"],
)
def test_the_expected_nodes_come_from_any_usual_list(jobs, linksurvey, text):
    linksurvey.write("expected.txt", text)
    verdict = jobs.judge(jobs.run(nodes("n[1-2]"), *QUICK), "--expect", "@expected.txt")
    assert [node["status"] for node in verdict.values()] == ["pass", "pass", "incomplete"]


def test_simulate_can_run_some_nodes_of_a_scenario_again(jobs, linksurvey):
    assert list(jobs.judge(jobs.run(FLEET, *QUICK, "--node", "n[2,5]"))) == ["n2", "n5"]
    scenario = linksurvey.write("fleet.toml", FLEET)
    assert "has no node n[7-8]" in linksurvey.refuses("simulate", scenario, "--node", "n[6-8]", "-o", "x.h5")


def test_a_run_of_near_memory_does_not_close_the_comparison_of_near_and_far(jobs):
    surveys = jobs.run(nodes("n1") + faulty("n1", "busy", gpus=[0])), jobs.run(nodes("n1"), *QUICK)
    assert ("gpu 0", "near-over-far") in rows_with(explain(jobs, "n1", *surveys), "incomplete")
