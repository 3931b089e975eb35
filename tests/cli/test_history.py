"""A failure stays open until a run that could have shown it does not, and the past is not rewritten."""

import pytest
from support.fleet import DAY, editing, faulty, message, nodes, not_passing, slowed, troubles

FLEET = nodes("n[1-8]")
ALONE = nodes("n3")
SOAK = ("--soak", 300)
HOT = slowed("n3", 0.6, tests=["soak"], gpus=[1])


@pytest.mark.parametrize(
    ("fault", "options", "narrower"),
    [
        (HOT, SOAK, ()),
        (HOT, SOAK, ("--soak", 100)),
        (faulty("n3", "socket-link", factor=0.5), (), ("--placement", "near")),
        (faulty("n3", "swapped-locality", gpus=[0]), (), ("--placement", "near")),
        (faulty("n3", "memory", socket=0, factor=0.4), (), ("--profile", "quick")),
        (slowed("n3", 0.8), (), ("--profile", "quick")),
        (faulty("n3", "replays", count=10**6), SOAK, ()),
        (faulty("n3", "hang", test="soak", gpus=[0]), SOAK, ()),
        (faulty("n3", "link", link="gen4x16"), (), ("--tests", "device-copy")),
        (faulty("n3", "busy"), (), ("--tests", "host-memory")),
    ],
)
def test_only_the_run_that_check_names_closes_an_item(jobs, fault, options, narrower):
    surveys = [jobs.run(FLEET + fault, *options)]
    found = not_passing(jobs.judge(*surveys))
    assert list(found) == ["n3"]
    surveys.append(jobs.run(ALONE, *narrower))
    verdict = jobs.judge(*surveys)
    assert not_passing(verdict) == found
    finding = verdict["n3"]["findings"][0]
    assert f"linksurvey run {finding['retest']}" in finding["message"]
    surveys.append(jobs.run(ALONE, *finding["retest"].split()))
    node = jobs.judge(*surveys)["n3"]
    if node["status"] == "warn":  # The first retest leaves out the checks that only warned.
        warning = node["findings"][0]
        assert f"linksurvey run {warning['retest']}" in warning["message"]
        surveys.append(jobs.run(ALONE, *warning["retest"].split()))
    assert not_passing(jobs.judge(*surveys)) == {}


def test_a_quick_run_shows_that_a_link_is_back_but_clears_no_other_rate(jobs):
    first = jobs.run(FLEET + faulty("n3", "link", link="gen5x8", gpus=[1]))
    node = jobs.judge(first, jobs.run(ALONE, "--profile", "quick"))["n3"]
    assert node["status"] == "fail" and "link-degraded" not in troubles(node)
    assert "no later run has cleared it" in message(node)


@pytest.mark.parametrize("profile", ["quick", "standard"])
def test_failed_nodes_do_not_vouch_for_each_other(jobs, profile):
    slow = slowed("n[1-5]", 0.8)
    surveys = jobs.run(nodes("n[1-12]") + slow), jobs.run(nodes("n[1-5]") + slow, "--profile", profile)
    assert not_passing(jobs.judge(*surveys)) == {f"n{number}": "fail" for number in range(1, 6)}


def test_a_node_that_a_later_job_missed_is_incomplete_until_it_reports(jobs, linksurvey):
    first = jobs.run(FLEET, shift=-DAY)
    linksurvey("merge", jobs.run(nodes("n[1-2,4-8]")), "--not-tested", "n3=down", "-o", "second.h5")
    linksurvey("merge", first, "second.h5", "-o", "both.h5")
    for files in (["both.h5"], [first, "second.h5"]):
        verdict = jobs.judge(*files)
        assert not_passing(verdict) == {"n3": "incomplete"} and "down" in message(verdict["n3"])
    assert not_passing(jobs.judge("both.h5", jobs.run(ALONE))) == {}


@pytest.mark.parametrize("error", [-3600, -400 * DAY, 400 * DAY])
def test_one_wrong_clock_does_not_reorder_jobs(jobs, error):
    broken = FLEET + faulty("n3", "corrupt", gpus=[1])
    for scenarios, expected in (((FLEET, broken), {"n3": "fail"}), ((broken, nodes("n[1-8]", boot=2)), {})):
        surveys = jobs.run(scenarios[0], job=70), jobs.run(scenarios[1], job=71, shift=600)
        with editing(surveys[error < 0], "nodes") as runs:
            runs["started_unix_seconds"][2] += error
        assert not_passing(jobs.judge(*surveys)) == expected


def test_a_lone_node_with_a_wrong_clock_is_not_cleared_by_its_past(jobs):
    surveys = jobs.run(FLEET, job=70), jobs.run(ALONE + faulty("n3", "corrupt"), job=71, shift=-3600)
    verdict = jobs.judge(*surveys)
    assert not_passing(verdict) == {"n3": "fail"} and "disagree" in message(verdict["n3"])


@pytest.mark.parametrize(
    ("good", "bad"), [(ALONE, FLEET), (FLEET, ALONE)], ids=["small good jobs", "a small bad job"]
)
@pytest.mark.parametrize("good_ids", [(71, 72), (72, 71)])
def test_several_jobs_in_a_doubtful_order_clear_no_more_than_one(jobs, good, bad, good_ids):
    surveys = [jobs.run(good, job=job) for job in good_ids]
    surveys.append(jobs.run(bad + slowed("n3", 0.5), job=73, shift=-3600))
    verdict = jobs.judge(*surveys)
    assert not_passing(verdict) == {"n3": "fail"} and "disagree" in message(verdict["n3"])


@pytest.mark.parametrize(
    ("bad_job", "options"),
    [(73, ()), (71, ("--tests", "device-copy"))],
    ids=["cleared by job 74", "cleared by job 72"],
)
def test_a_doubt_about_other_jobs_does_not_keep_a_failure_open(jobs, bad_job, options):
    surveys = [jobs.run(FLEET + slowed("n3", 0.5, tests=["copy"]), job=bad_job)]
    surveys += [jobs.run(ALONE, *options, job=74), jobs.run(ALONE, job=72)]
    assert not_passing(jobs.judge(*surveys)) == {}


def test_an_id_that_comes_round_again_is_another_job(jobs):
    first = jobs.run(FLEET + faulty("n3", "corrupt", gpus=[1]), job=5, shift=-7 * DAY)
    verdict = jobs.judge(first, jobs.run(nodes("n3", boot=2), job=5))
    assert not_passing(verdict) == {} and verdict["n3"]["earlier"][0]["codes"] == ["data-corrupt"]


def test_another_machine_of_the_same_name_is_noticed(jobs):
    first, second = jobs.run(FLEET + slowed("n3", 0.5)), jobs.run(ALONE)
    with editing(second, "gpus") as gpus:
        gpus["uuid"] = [b"GPU-new-0", b"GPU-new-1"]
    assert not_passing(jobs.judge(first, second)) == {}, "new cards are a repair"
    with editing(second, "nodes") as runs:
        runs["serial"] = b"another"
    assert "was replaced" in message(jobs.judge(first, second)["n3"])


@pytest.mark.parametrize("before", [{"copy": 48, "duplex": 43}, {"driver": "550"}])
def test_a_job_is_judged_by_the_peers_of_its_time(jobs, before):
    verdict = jobs.judge(jobs.run(nodes("n[1-8]", **before)), jobs.run(FLEET))
    assert {job["status"] for node in verdict.values() for job in node["earlier"]} == {"pass"}
    assert not_passing(verdict) == {}


def test_the_jobs_of_one_submission_are_peers(jobs):
    surveys = jobs.run(nodes("n[1-2]") + slowed("n[1-2]", 0.85)), jobs.run(nodes("n[3-8]"))
    assert not_passing(jobs.judge(*surveys)) == {"n1": "fail", "n2": "fail"}


def test_a_class_that_slowed_names_what_changed(jobs):
    surveys = (
        jobs.run(nodes("n[1-8]", driver="550")),
        jobs.run(nodes("n[1-8]", driver="570") + slowed("n[1-8]", 0.85)),
    )
    assert [troubles(node) for node in jobs.judge(*surveys).values()] == [{"class-slow": []}] * 8
    assert jobs.text(*surveys).count("the driver changed from 550 to 570") == 1


def test_a_small_loss_of_a_whole_class_buries_no_fault(jobs):
    fleet = nodes("n[1-40]", driver="570") + slowed("n[1-40]", 0.96) + slowed("n7", 0.8, gpus=[1])
    surveys = jobs.run(nodes("n[1-40]", driver="550")), jobs.run(fleet, noise="noise = 0.008")
    criteria = '[[class]]\n[class.expected]\n"copy h2d" = 55\n"copy d2h" = 55\n'
    assert jobs.text(*surveys, "--names", "fail,incomplete", criteria=criteria) == "n7\n"
    assert "the driver changed from 550 to 570" in jobs.text(*surveys, criteria=criteria)


def test_resume_is_for_nodes_that_have_passed_since(jobs):
    surveys = jobs.run(FLEET + slowed("n[2-3]", 0.5)), jobs.run(ALONE)
    resume = "scontrol update NodeName=n3 State=RESUME"
    assert jobs.text(*surveys, "--resume").splitlines()[1:] == [resume]
    assert f"# Passed since: {resume}" in jobs.text(*surveys, "--drain").splitlines()
    assert "scontrol" not in jobs.text(surveys[0], "--resume")


def test_chosen_nodes_keep_their_peers(jobs, linksurvey):
    survey = jobs.run(FLEET + slowed("n3", 0.85))
    brief = linksurvey("check", survey, "--node", "n[1-2]", "--brief").stdout
    assert brief == "n1 pass (SIMULATED)\nn2 pass (SIMULATED)\n"
    assert not_passing(jobs.judge(survey, "--node", "N3,n9")) == {"n3": "fail", "n9": "incomplete"}


def test_a_warning_is_not_given_as_the_cause_of_an_earlier_failure(jobs, linksurvey):
    fleet = nodes("n[1-4]", slot="gen4x16", copy=27, duplex=24)
    first = jobs.run(fleet + slowed("n3", 0.82, gpus=[1]), job=1)
    second = jobs.run(fleet, job=2)
    (earlier,) = jobs.judge(first, second)["n3"]["earlier"]
    assert earlier["codes"] == ["link-limited", "outlier"]
    assert "  n3: outlier in job 1; now warn" in jobs.text(first, second)
    assert "fail (outlier)" in linksurvey("show", first, second, "--node", "n3").stdout


def test_the_worst_run_of_a_single_gpu_is_shown(jobs, linksurvey):
    node = nodes("n1", sockets=1, gpus=1)
    slow = jobs.run(node + slowed("n1", 0.5), "--profile", "quick", job=1, noise="")
    repeat = jobs.run(node, "--profile", "quick", job=1, noise="")
    table = " ".join(linksurvey("compare", slow, repeat, "--all").stdout.split())
    assert "copy h2d alone near 55.0 87% 27.5 n1:0" in table
