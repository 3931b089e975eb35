"""Latency is a time: it is shown as one, and never compared as a rate."""

import pytest
from support.fleet import nodes, not_passing, slowed

NEAR, FAR = 1200e-9, 1320e-9


@pytest.fixture
def survey(linksurvey):
    return linksurvey.simulate(nodes("n1"))


def test_the_export_and_show_give_near_and_far(linksurvey, survey):
    rows = linksurvey.rows(survey, test="latency", gpu=1)
    seconds = {row["placement"]: float(row["latency_seconds"]) for row in rows}
    assert seconds == pytest.approx({"near": NEAR, "far": FAR})
    assert linksurvey.json("show", survey)["groups"][0]["latency_seconds"] == pytest.approx(seconds)
    assert "1200 ns near" in linksurvey("show", survey, "--node", "n1").stdout


def test_metrics_give_it_in_seconds_only(linksurvey, survey):
    lines = linksurvey("check", survey, "--format", "prometheus").stdout.splitlines()
    times = sorted(float(line.split()[-1]) for line in lines if line.startswith("linksurvey_latency_seconds"))
    assert times == pytest.approx([NEAR, NEAR, FAR, FAR])
    assert not any('test="latency"' in line for line in lines)


def test_it_fails_no_node_and_is_in_no_baseline(jobs, linksurvey):
    survey = jobs.run(nodes("n[1-8]") + slowed("n1", 0.5, tests=["latency"]))
    assert not_passing(jobs.judge(survey)) == {"n1": "warn"}
    linksurvey("baseline", survey, "-o", "baseline.toml")
    baseline = (linksurvey.folder / "baseline.toml").read_text()
    assert "copy h2d " in baseline and '\n"latency' not in baseline
