"""Criteria can say what contracts say, in the words that `show` uses."""

import pytest
from support.checks import GRACE, decision, explain, finding_of, floors, rerun_options, row_of, with_repeat
from support.fleet import faulty, nodes, not_passing, slowed, troubles

QUICK = ("--profile", "quick")
# Each GPU gives 55 GB/s alone. Two share an uplink, so each gives 27.5 together, and the node gives 110.
SWITCHED = nodes("n1", gpus=4, gpus_per_uplink=2)
ONLY_THE_CONTRACT = '[[class]]\npeers = "warn"\n[class.floors]\n"copy h2d" = 42\n'


@pytest.mark.parametrize(
    ("name", "met", "unmet"),
    [
        ("copy h2d alone", 54, 56),
        ("copy h2d solo", 54, 56),
        ("copy h2d together", 27, 28),
        ("copy h2d node", 27, 28),
        ("copy h2d pair", 27, 28),
        ("copy h2d total", 108, 112),
        ("Far copy d2h together", 27, 28),
    ],
)
def test_a_floor_applies_to_the_rate_that_its_words_name(jobs, name, met, unmet):
    runs = with_repeat(jobs, SWITCHED, noise="")
    assert not_passing(jobs.judge(*runs, criteria=floors(f'"{name}" = {met}'))) == {}
    node = jobs.judge(*runs, criteria=floors(f'"{name}" = {unmet}'))["n1"]
    assert (node["status"], list(troubles(node))) == ("fail", ["below-criteria"])


def test_the_total_of_a_node_with_one_gpu_is_the_rate_of_that_gpu(jobs):
    node = explain(
        jobs, "g1", jobs.run(nodes("g1", **GRACE), *QUICK), criteria=floors('"copy h2d total" = 400')
    )
    row = row_of(node, "all gpus", "copy h2d total near")
    assert decision(row) == ("pass", "criteria") and row["value"] == pytest.approx(410, rel=0.02)


def test_a_floor_for_pairs_is_not_met_by_a_node_with_one_gpu(jobs):
    verdict = jobs.judge(jobs.run(nodes("g1", **GRACE)), criteria=floors('"copy h2d pair" = 100'))
    assert not_passing(verdict) == {"g1": "incomplete"}


@pytest.mark.parametrize(("words", "stored"), [("alone", "solo"), ("together", "node")])
def test_a_line_without_a_result_is_quoted_in_the_words_of_the_criteria(jobs, linksurvey, words, stored):
    criteria = jobs.options(floors(f'"copy h2d {words} far" = 20'))
    verdict = linksurvey.json("check", jobs.run(nodes("n1"), *QUICK), *criteria, status=3)
    assert f'On n1, results are missing or unusable for "copy h2d {words} far" (' in " ".join(
        verdict["not_covered"]
    )
    assert [row["requirement"] for row in verdict["requirements"]] == [f"copy h2d {stored} far"]


@pytest.mark.parametrize(("ceiling", "status"), [(1300, "pass"), (1100, "fail")])
def test_a_ceiling_bounds_the_latency_in_nanoseconds(jobs, ceiling, status):
    criteria = f"[[class]]\n[class.ceilings]\nlatency = {ceiling}\n"
    node = explain(jobs, "n1", *with_repeat(jobs, nodes("n1"), noise=""), criteria=criteria)
    row = row_of(node, "gpu 0", "latency alone near")
    assert node["status"] == status and decision(row) == (status, "criteria")
    assert (row["value"], row["limit"]) == pytest.approx((1200, ceiling))
    assert row["margin_percent"] == pytest.approx(100 * (1 - 1200 / ceiling), abs=0.1)


def test_a_class_that_must_have_c2c_fails_a_node_with_pcie(jobs):
    verdict = jobs.judge(
        jobs.run(nodes("g1", **GRACE) + nodes("p1"), *QUICK), criteria='[[class]]\nlink = "c2c"\n'
    )
    assert not_passing(verdict) == {"p1": "fail"}
    assert "the criteria demand c2c" in verdict["p1"]["findings"][0]["message"]


@pytest.mark.parametrize(
    ("options", "is_met"),
    [
        ((), False),
        (("--soak", 60, "--heat"), False),
        (("--soak", 120), False),
        (("--soak", 120, "--heat"), True),
        (("--soak", 200, "--heat"), True),
    ],
)
def test_a_soak_must_be_as_long_and_as_hot_as_the_criteria_say(jobs, options, is_met):
    criteria = "[[class]]\nsoak_seconds = 120\nheat = true\n"
    survey = jobs.run(nodes("n1"), *QUICK, *options)
    node = jobs.judge(survey, criteria=criteria)["n1"]
    assert node["status"] == ("pass" if is_met else "incomplete")
    if not is_met:
        rerun = jobs.run(nodes("n1"), *rerun_options(node))
        assert not_passing(jobs.judge(survey, rerun, criteria=criteria)) == {}


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        (slowed("n3", 0.8), "warn"),
        (slowed("n3", 0.8, gpus=[1]), "warn"),
        (slowed("n3", 0.7), "fail"),
        (faulty("n3", "health", event="ecc"), "fail"),
    ],
    ids=["slower than its peers", "slower than its other GPU", "under the contract", "a fact"],
)
def test_where_peers_only_warn_the_contract_and_the_facts_still_fail(jobs, fault, status):
    runs = with_repeat(jobs, nodes("n[1-4]") + fault, *QUICK)
    assert not_passing(jobs.judge(*runs)) == {"n3": "fail"}
    assert not_passing(jobs.judge(*runs, criteria=ONLY_THE_CONTRACT)) == {"n3": status}


@pytest.mark.parametrize(
    ("wanted", "model", "matches"),
    [
        ("GH200", "NVIDIA GH200 480GB", True),
        ("nvidia h100", "NVIDIA H100 80GB HBM3", True),
        ("A100", "NVIDIA A100-SXM4-80GB", True),
        ("H200", "NVIDIA GH200 480GB", False),
        ("H20", "NVIDIA H200", False),
    ],
)
def test_a_model_matches_by_its_first_words(jobs, wanted, model, matches):
    node = jobs.judge(
        jobs.run(nodes("n1", model=model), *QUICK), criteria=f'[[class]]\nmodel = "{wanted}"\n'
    )["n1"]
    assert node["status"] == ("pass" if matches else "incomplete")
    if not matches:
        assert f'model = "{wanted}" where the node has "{model}"' in finding_of(node, "not-tested")["message"]


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_models_that_match_the_longer_one_applies(jobs, order):
    classes = ['[[class]]\nmodel = "H100"\ngpus = 8\n', '[[class]]\nmodel = "H100 PCIe"\ngpus = 2\n']
    survey = jobs.run(
        nodes("p1", model="NVIDIA H100 PCIe") + nodes("s1", model="NVIDIA H100 80GB HBM3"), *QUICK
    )
    assert not_passing(jobs.judge(survey, criteria="".join(classes[::order]))) == {"s1": "fail"}


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ('[class.floors]\n"copy h2d alone together" = 1', "names more than one scope"),
        ('[class.floors]\n"copy total" = 1', "'copy total' is not a rate that the survey measures"),
        ('[class.floors]\n"copy h2d total" = [1, 2]', "is one number for the node"),
        ('[class.floors]\n"copy h2d alone" = 1\n"copy h2d solo" = 2', "is given twice"),
        ("[class.floors]\nlatency = 900", "give it in [class.ceilings], in nanoseconds"),
        ("[class.ceilings]\nduplex = 90", "give it in [class.floors], in GB/s"),
        ("[class.ceilings]\nlatency = 0", "'latency' must be from 1"),
        ('link = "c3c"', "'c3c' is not a"),
        ("soak_seconds = 0", "'soak_seconds' must be from"),
        ('soak_seconds = "10m"', "'soak_seconds' needs a number"),
        ("heat = true", "add soak_seconds"),
        ('peers = "ignore"', "choose from fail, warn"),
    ],
)
def test_a_term_that_is_wrong_is_refused_with_its_line(jobs, linksurvey, lines, cause):
    criteria = f"[[class]]\n{lines}"
    refusal = linksurvey.refuses("check", "unread.h5", *jobs.options(criteria))
    assert f"criteria.toml:{len(criteria.splitlines())}: " in refusal and cause in refusal


def test_a_class_that_must_have_pcie_fails_a_node_with_c2c(jobs):
    survey = jobs.run(nodes("g1", **GRACE), *QUICK)
    assert not_passing(jobs.judge(survey, criteria='[[class]]\nlink = "gen5x16"\n')) == {"g1": "fail"}


def test_a_list_that_is_too_short_is_named_and_spoils_no_other_line(jobs):
    survey = jobs.run(nodes("n1", sockets=1, gpus=4, hidden_uplinks=[[0, 1, 2, 3]]))
    criteria = '[class.floors]\n"copy h2d together near" = [1, 1]\n"copy h2d total near" = 10'
    text = " ".join(jobs.text(survey, criteria=criteria).split())
    assert "the criteria give 2 values for copy h2d together near, but this node has 4 GPUs" in text
    assert "in line 2 of the criteria, give one value, or one for each GPU" in text
    assert 'missing or unusable for "copy h2d together near"' in text
