"""`check --explain` prints enough to redo a verdict by hand."""

import re

import pytest
from support.checks import STATUSES, decision, explain, floors, row_of
from support.fleet import faulty, nodes, scale_rows, slowed, waiver

QUICK = ("--profile", "quick")
UPLOAD = "copy h2d alone near"
FIELDS = {"part", "quantity", "value", "reference", "limit", "limit_from", "margin_percent"}
FIELDS |= {"attempts", "job", "status"}


@pytest.fixture
def survey(jobs):
    """One GPU in each node. That of n3 gives 44 GB/s, and all others give 55."""
    return jobs.run(nodes("n[1-4]", sockets=1, gpus=1) + slowed("n3", 0.8), *QUICK, job=1234, noise="")


def table_in(text):
    """The cells of each row that are not empty."""
    lines = [re.split(r" {2,}", line.strip()) for line in text.splitlines()]
    return [cells for cells in lines if cells[0] in STATUSES and len(cells) > 2]


def cells_of(text, quantity):
    """The status of the first row on that quantity, and then its cells from the value on."""
    cells = next(cells for cells in table_in(text) if cells[2] == quantity)
    return [cells[0], *cells[3:]]


def test_a_row_gives_the_value_the_limit_and_where_it_came_from(jobs, survey):
    row = row_of(explain(jobs, "n3", survey), "gpu 0", UPLOAD)
    assert decision(row) == ("fail", "peers") and row["job"] == "1234"
    numbers = row["value"], row["reference"], row["limit"], row["margin_percent"]
    assert numbers == pytest.approx((44, 55, 49.5, -11.1), abs=0.01)
    assert len(row["attempts"]) > 1 and row["attempts"] == pytest.approx([44] * len(row["attempts"]))


def test_every_row_has_all_fields_and_null_for_what_does_not_apply(jobs, survey):
    node = explain(jobs, "n3", survey)
    assert all(set(row) >= FIELDS for row in node["checks"])
    state = row_of(node, "gpu 0", "state")
    assert (state["reference"], state["margin_percent"], state["attempts"]) == (None, None, None)


def test_a_rate_that_nothing_judges_has_no_limit(jobs):
    row = row_of(explain(jobs, "n1", jobs.run(nodes("n1"))), "gpu 0", "pageable h2d alone near")
    assert decision(row) == ("pass", None) and row["limit"] is None


def test_the_text_does_not_count_a_value_without_a_limit_as_passed(jobs):
    survey = jobs.run(nodes("n1"))
    rows = explain(jobs, "n1", survey)["checks"]
    unjudged = sum(row["limit_from"] is None for row in rows)
    judged, others = jobs.text(survey, "--explain", "n1").split("The values of n1 that have no limit:")
    assert f"Its checks: {len(rows) - unjudged} pass, {unjudged} not judged." in judged
    assert len(table_in(judged)) == len(rows) - unjudged
    assert "pageable h2d alone near" in others and table_in(others) == []


def test_a_rate_that_others_confirm_says_how_many_are_low(jobs, survey):
    row = row_of(explain(jobs, "n3", survey), "gpu 0", "duplex alone near")
    assert row["note"] == "confirmed: 3 of 3 related rates are low"


def test_a_socket_that_only_its_near_rates_confirm_says_how_deep_they_are(jobs):
    survey = jobs.run(nodes("n[1-6]", gpus=4))
    scale_rows(survey, 0.5, node=2, scope="node", placement="near")
    row = row_of(explain(jobs, "n3", survey), "socket 0", "duplex together near")
    assert row["note"].startswith("confirmed: 3 of 3 related near rates are low. They are more than 35%")


def test_only_the_chosen_nodes_have_their_rows(jobs, survey):
    verdict = jobs.judge(survey, "--explain", "n[1,3]")
    assert {name: "checks" in node for name, node in verdict.items()} == {
        "n1": True,
        "n2": False,
        "n3": True,
        "n4": False,
    }


def test_the_text_has_the_rows_of_the_json_with_the_worst_first(jobs, linksurvey, survey):
    text = linksurvey("check", survey, "--explain", "n3", status=1).stdout
    assert text.startswith("n3: fail (SIMULATED)")
    table = table_in(text)
    limits = [">= 49.50 (90% of 55.00, peers)", ">= 52.25 (95% of 55.00, peers)"]
    assert table[0][:7] == ["fail", "gpu 0", UPLOAD, "44.00", *limits, "-11.1%"]
    in_json = [[row["status"], row["part"], row["quantity"]] for row in explain(jobs, "n3", survey)["checks"]]
    assert sorted(cells[:3] for cells in table) == sorted(in_json)
    ranks = [STATUSES.index(cells[0]) for cells in table]
    assert ranks == sorted(ranks, reverse=True)


def test_the_text_shows_why_a_node_passed(jobs, survey):
    text = jobs.text(survey, "--explain", "n1")
    assert text.startswith("n1: pass") and "n3" not in text
    assert cells_of(text, UPLOAD)[:3] == ["pass", "55.00", ">= 49.50 (90% of 55.00, peers)"]


def test_the_legend_comes_after_the_troubles_and_before_the_passes(jobs, survey):
    before, after = jobs.text(survey, "--explain", "n[1,3]").split("A node's status is that of its worst row")
    assert {cells[0] for cells in table_in(before)} == {"fail"}
    assert {cells[0] for cells in table_in(after)} == {"pass"}
    assert "The checks that n1 passes:" in after and "The checks that n3 passes:" in after


def test_a_value_that_rounds_to_its_limit_is_also_given_with_more_digits(jobs):
    survey = jobs.run(nodes("n1", sockets=1, gpus=1), *QUICK, noise="")
    text = jobs.text(survey, "--explain", "n1", criteria=floors('"copy h2d" = 55.003'))
    assert "before rounding, 55.0000 against 55.0030" in text


def test_links_are_shown_by_name_and_counts_as_maximums(jobs):
    scenario = nodes("n1", sockets=1, gpus=1) + faulty("n1", "link", link="gen5x8", gpus=[0])
    text = jobs.text(jobs.run(scenario, *QUICK), "--explain", "n1")
    assert cells_of(text, "hop") == ["fail", "gen5x8", ">= gen5x16 (what both ends support)"]
    assert cells_of(text, "slot")[2:] == [
        "> gen5x2 (an eighth of what the GPU supports)",
        ">= gen5x16 (what the GPU supports)",
        "the slowest hop of this GPU's path",
    ]
    assert cells_of(text, UPLOAD)[2:4] == [
        ">= 20.48 (65% of the peak of 31.51, built in)",
        ">= 23.43 (85% of the usual 27.57, built in)",
    ]
    assert cells_of(text, "uncorrected") == ["pass", "0", "<= 2 (built in)", "<= 0 (built in)"]


def test_a_limit_on_latency_is_a_longer_time(jobs):
    text = jobs.text(jobs.run(nodes("n[1-2]", sockets=1, gpus=1), noise=""), "--explain", "n1")
    _, value, limit, *_ = cells_of(text, "latency alone near")
    longest = re.fullmatch(rf"<= (\S+) \(140% of {value}, peers\)", limit).group(1)
    assert float(longest) == pytest.approx(1.4 * float(value), abs=1.5)


def test_a_waived_row_has_the_limit_of_its_waiver(jobs, survey):
    row = row_of(
        explain(jobs, "n3", survey, criteria=waiver("n3", "outlier", max_percent=30)), "gpu 0", UPLOAD
    )
    assert decision(row) == ("pass", "waiver") and row["limit"] == pytest.approx(0.7 * 55)


def test_the_waiver_of_a_rate_that_only_warns_is_not_shown_as_a_must(jobs):
    survey = jobs.run(nodes("n[1-4]") + slowed("n3", 0.5, tests=["pageable"], gpus=[0]))
    text = jobs.text(survey, "--explain", "n3", criteria=waiver("n3", "outlier", max_percent=60))
    heading, row = re.search(r"(.*should be.*)\n(.*pageable.*waiver\).*)", text).groups()
    assert "must be" not in heading and row.index(">=") == heading.index("should be")


def test_a_node_that_never_reported_has_one_row(jobs, survey):
    (row,) = explain(jobs, "n9", survey, "--expect", "n9")["checks"]
    assert (row["quantity"], row["value"], row["status"]) == ("reported", "never", "incomplete")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("n[3,8-9]",), "has no node n[8-9]"),
        (("n3", "--drain"), "--explain prints text, or JSON with --json"),
    ],
)
def test_what_cannot_be_explained_is_refused(linksurvey, survey, options, cause):
    assert cause in linksurvey.refuses("check", survey, "--explain", *options)


def test_the_thresholds_in_the_json_give_the_limits_in_the_rows(jobs, linksurvey):
    survey = jobs.run(nodes("n[1-2]", sockets=1, gpus=1) + nodes("g1", sockets=1, gpus=1, system="Other"))
    verdict = linksurvey.json("check", survey, "--explain", "g1,n1")
    thresholds, (lone, with_peer, _) = verdict["thresholds"], verdict["nodes"]
    for node, quantity, share in (
        (with_peer, UPLOAD, 1 - thresholds["least_gap"]),
        (with_peer, "pageable h2d alone near", 1 - thresholds["host_dependent_gap"]),
        (lone, UPLOAD, thresholds["pcie_floor"]),
        (lone, "device-copy kernel alone near", thresholds["gpu_memory_floor"]),
    ):
        row = row_of(node, "gpu 0", quantity)
        assert row["limit"] == pytest.approx(share * row["reference"], abs=0.002)
    assert thresholds["seconds_between_measurements"] == 10 and 79 in thresholds["failing_xids"]


@pytest.mark.parametrize("options", [QUICK, ("--soak", 200)], ids=["quick", "soak"])
def test_the_notes_and_the_formulas_of_the_manual_give_the_limits_on_link_errors(jobs, options):
    scenario = nodes("n1") + faulty("n1", "replays", count=10**6, gpus=[0])
    scenario += faulty("n1", "health", event="pcie-errors", count=10**6, gpus=[0])
    scenario += faulty("n1", "health", event="recoveries", count=10**6, gpus=[0])
    survey = jobs.run(scenario, *options)
    text = jobs.text(survey, "--explain", "n1")
    assert "10 + GB moved / 12.5" in text and "above 50 times" in text and "above 0.008 x the link's" in text
    node = explain(jobs, "n1", survey)
    replays, corrected, recoveries = (
        row_of(node, "gpu 0", counter) for counter in ("replays", "pcie-errors", "recoveries")
    )
    gigabytes = re.fullmatch(r"moved (\S+) GB at gen5x16", corrected["note"])[1]
    seconds = re.fullmatch(r"in a run of (\S+) s", recoveries["note"])[1]
    length = "under 60" if float(seconds) < 60 else seconds
    assert replays["note"] == f"moved {gigabytes} GB at gen5x16 in a run of {length} s"

    allowance = 10 + float(gigabytes) / 12.5
    by_dcgm = 0.008 * 63.0 * max(float(seconds), 60)
    assert replays["limit"] == corrected["limit"] == pytest.approx(50 * allowance, abs=1)
    assert corrected["warning_limit"] == pytest.approx(allowance, abs=1)
    assert replays["warning_limit"] == pytest.approx(min(allowance, by_dcgm), abs=1)
    assert recoveries["limit"] == pytest.approx(10 + 2 * float(seconds), abs=1)


def test_an_unconfirmed_rate_says_how_many_repeats_it_lacks(jobs):
    scenario = nodes("n[1-4]", sockets=1, gpus=1) + slowed("n3", 0.8, tests=["duplex"])
    row = row_of(explain(jobs, "n3", jobs.run(scenario, *QUICK)), "gpu 0", "duplex alone near")
    assert row["status"] == "incomplete"
    assert (
        row["note"]
        == "not confirmed by related rates; needs 2 repeats, each after a pause of 10 s, and has had none"
    )


def test_findings_that_are_alike_share_a_paragraph(jobs):
    survey = jobs.run(nodes("n1", gpus=4) + faulty("n1", "swapped-locality"))
    text = " ".join(jobs.text(survey, "--explain", "n1").split())
    assert text.count("locality-wrong:") == 1
    assert re.search(r"locality-wrong: GPUs 0\S+3 \(.*?\): on the worst of them, ", text)
