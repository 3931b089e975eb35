"""Step 7 of the rule: the part that is named is the one at fault, and all commands agree on it."""

import pytest
from support.checks import GRACE, finding_of, floors
from support.fleet import faulty, nodes, scale_rows, slowed, troubles
from support.program import ROOT

FLEET = nodes("n[1-6]")
FOUR_GPUS = nodes("n[1-6]", gpus=4, memory=600)
QUICK = ("--profile", "quick")
SLOW_HOST = ROOT / "tests" / "fixtures" / "h100" / "slow-host.h5"


def serious_findings(node):
    return [finding for finding in node["findings"] if finding["severity"] != "info"]


def test_slow_memory_and_a_slow_card_are_two_causes_and_neither_is_the_socket_link(jobs):
    faults = faulty("n3", "memory", socket=0, factor=0.6) + slowed("n3", 0.78, gpus=[1])
    found = serious_findings(jobs.judge(jobs.run(FOUR_GPUS + faults))["n3"])
    suspects = {tuple(finding["gpus"]): finding["suspected"] for finding in found}
    assert len(found) == 2 and "DIMMs" in suspects[0, 1] and "the card" in suspects[1,]


def test_a_gpu_that_slows_in_the_soak_is_named_without_its_neighbours(jobs):
    survey = jobs.run(FOUR_GPUS + slowed("n3", 0.5, tests=["soak"], gpus=[1]), "--soak", 60)
    assert troubles(jobs.judge(survey)["n3"]) == {"outlier": [1]}


def test_both_hops_are_named_where_the_rates_cannot_tell_them_apart(jobs):
    """GPU 2 is the only one behind its switch."""
    fleet = nodes("n[1-6]", gpus=3, gpus_per_uplink=2) + faulty("n3", "uplink", factor=0.5, gpus=[2])
    (finding,) = serious_findings(jobs.judge(jobs.run(fleet))["n3"])
    assert finding["gpus"] == [2] and finding["hop"] is None
    assert "the card" in finding["suspected"] and "the uplink from 0000:" in finding["suspected"]


@pytest.mark.parametrize(("kind", "is_uplink_suspected"), [("uplink", True), ("scale", False)])
def test_a_nic_tells_a_slow_card_from_its_slow_uplink(jobs, kind, is_uplink_suspected):
    fleet = nodes("n[1-6]", nic=48) + faulty("n3", kind, factor=0.8, gpus=[1])
    finding = jobs.judge(jobs.run(fleet))["n3"]["findings"][0]
    assert finding["gpus"] == [1] and finding["severity"] == "fail"
    assert ("the uplink from" in finding["suspected"]) == is_uplink_suspected
    assert ("The uplink is ruled out" in finding["seen"]) != is_uplink_suspected


def test_rates_from_before_a_link_was_repaired_are_blamed_on_that_link(jobs):
    before = jobs.run(FLEET + faulty("n3", "link", link="gen5x8", gpus=[1]))
    node = jobs.judge(before, jobs.run(FLEET, *QUICK))["n3"]
    assert node["status"] == "fail"  # The quick profile has not repeated the far rates.
    for finding in serious_findings(node):
        assert "ran at gen5x8 when this was measured, and runs at gen5x16 now" in finding["suspected"]
        assert "vendor" not in finding["next_step"]


@pytest.mark.parametrize(
    ("shape", "can_be_moved"),
    [
        ({"model": "NVIDIA H100 PCIe"}, True),
        ({"model": "NVIDIA H200 NVL"}, True),
        ({"model": "NVIDIA H100 80GB HBM3"}, False),
        ({"model": "NVIDIA A100-SXM4-80GB"}, False),
        ({"model": "NVIDIA GH200 480GB", **GRACE}, False),
    ],
)
def test_only_a_card_in_a_slot_is_to_be_moved(jobs, shape, can_be_moved):
    survey = jobs.run(nodes("n[1-3]", **shape) + slowed("n3", 0.35, gpus=[0]), *QUICK)
    (finding,) = serious_findings(jobs.judge(survey)["n3"])
    assert ("another slot" in finding["next_step"]) == can_be_moved


@pytest.mark.parametrize("gpus", [[0, 1], [0, 2]], ids=["one socket", "two sockets"])
def test_two_cards_that_are_equally_slow_are_not_to_be_moved(jobs, gpus):
    found = serious_findings(jobs.judge(jobs.run(FOUR_GPUS + slowed("n3", 0.6, gpus=gpus)))["n3"])
    assert sorted(gpu for finding in found for gpu in finding["gpus"]) == gpus
    assert not any("another slot" in finding["message"] for finding in found)


def test_gpus_are_just_as_slow_only_in_the_same_rate(jobs):
    """The copy of GPU 0 and the duplex sum of GPU 3 are both 27.5 GB/s."""
    faults = slowed("n3", 0.5, gpus=[0]) + slowed("n3", 0.275, gpus=[3], tests=["duplex"])
    node = jobs.judge(jobs.run(FOUR_GPUS + faults, noise=""))["n3"]
    assert troubles(node) == {"slow-link": [0], "duplex-collapse": [3]}
    assert "another slot" in finding_of(node, "slow-link")["next_step"]


@pytest.mark.parametrize(("slow", "others"), [(1, {}), (2, {"outlier": [2]})])
def test_swapped_locality_accounts_only_for_gpus_that_may_have_run_beside_it(jobs, slow, others):
    """The firmware puts GPU 0 on the socket of GPUs 2 and 3, so only GPU 1 is tested at the same time."""
    faults = faulty("n3", "swapped-locality", gpus=[0]) + slowed("n3", 0.2, gpus=[slow], tests=["pageable"])
    assert troubles(jobs.judge(jobs.run(FOUR_GPUS + faults))["n3"]) == {"locality-wrong": [0], **others}


def test_slow_memory_does_not_account_for_the_memory_of_another_socket(jobs):
    fleet = nodes("n[1-6]", sockets=4, gpus=4, memory=600) + faulty("n1", "memory", socket=0, factor=0.5)
    survey = jobs.run(fleet, "--profile", "full")
    assert troubles(jobs.judge(survey)["n1"]) == {"outlier": [0]}
    scale_rows(survey, 0.5, node=0, test="host-memory", placement="far", numa=2)
    found = serious_findings(jobs.judge(survey)["n1"])
    assert sorted(finding["gpus"] for finding in found) == [[0], [2]]


def test_one_slow_pair_is_not_called_all_gpus_of_its_uplink(jobs):
    survey = jobs.run(nodes("n[1-6]", gpus=8, gpus_per_uplink=4), noise="")
    for gpu, partner in (0, 1), (1, 0):
        scale_rows(survey, 0.5, node=0, scope="pair", gpu=gpu, partner=partner)
    (finding,) = serious_findings(jobs.judge(survey)["n1"])
    assert finding["gpus"] == [0, 1, 2, 3] and finding["seen"].startswith("GPUs 0,1 behind the uplink of")


def test_no_switch_is_blamed_on_grace(jobs):
    fleet = nodes("n[1-6]", **GRACE | {"sockets": 2, "gpus": 4, "gpus_per_uplink": 2, "uplink": 820})
    survey = jobs.run(fleet + faulty("n1", "uplink", factor=0.6, gpus=[0]))
    assert "switch" not in finding_of(jobs.judge(survey)["n1"], "uplink-slow")["message"]


def test_what_most_of_a_class_shares_is_one_finding_about_a_setting(jobs):
    (finding,) = serious_findings(jobs.judge(jobs.run(FLEET + slowed("n[1-4]", 0.8), *QUICK))["n1"])
    assert finding["class_wide"] and finding["gpus"] == [0, 1] and "a setting" in finding["suspected"]


@pytest.mark.parametrize(
    ("criteria", "cited"),
    [
        ("", "Similar nodes reach 55.00,"),
        (floors('"copy h2d" = 54', '"copy d2h" = 54'), "criteria's floor of 54.00"),
    ],
    ids=["peers", "criteria"],
)
def test_a_message_cites_the_limit_that_decided_it(jobs, criteria, cited):
    survey = jobs.run(nodes("n[1-6]", sockets=1, gpus=1) + slowed("n3", 0.8), *QUICK, noise="")
    (finding,) = serious_findings(jobs.judge(survey, criteria=criteria)["n3"])
    assert cited in finding["message"]


@pytest.mark.parametrize(("options", "has_gone"), [(QUICK, False), ((), True)], ids=["quick", "standard"])
def test_compare_says_that_a_fault_went_away_only_if_check_has_cleared_it(
    jobs, linksurvey, options, has_gone
):
    first = jobs.run(FLEET + faulty("n3", "replays", count=5000, gpus=[0]))
    surveys = first, jobs.run(nodes("n3"), *options)
    fates = [fault["fate"] for fault in linksurvey.json("compare", *surveys, "--by", "run")["faults"]]
    assert (jobs.judge(*surveys)["n3"]["status"] == "pass") == ("went-away" in fates) == has_gone


def test_the_contract_table_counts_a_failure_that_a_later_job_did_not_measure(jobs, linksurvey):
    surveys = jobs.run(FLEET + slowed("n3", 0.6, tests=["kernel-copy"])), jobs.run(nodes("n3"), *QUICK)
    options = jobs.options(floors('"kernel-copy h2d" = 48'))
    (line,) = linksurvey.json("check", *surveys, *options, status=None)["requirements"]
    assert (line["nodes"], line["unmet"], line["worst"]["node"]) == (6, 1, "n3")


def test_the_contract_table_counts_a_gpu_that_the_driver_lacks(jobs, linksurvey):
    survey = jobs.run(FLEET + faulty("n3", "missing", gpus=[1]), *QUICK)
    (line,) = linksurvey.json("check", survey, *jobs.options("[[class]]\ngpus = 2\n"), status=1)[
        "requirements"
    ]
    assert (line["unmet"], line["worst"]["value"], line["worst"]["node"]) == (1, "1", "n3")


def test_show_and_check_name_the_same_limit_for_a_real_slow_host(jobs, linksurvey):
    (group,) = linksurvey.json("show", SLOW_HOST)["groups"]
    finding = finding_of(jobs.judge(SLOW_HOST)["vm"], "host-slow")
    assert group["limited_by"] == finding["limited_by"] == "memory"


def test_show_does_not_blame_a_link_that_has_carried_more(jobs, linksurvey):
    survey = jobs.run(nodes("n1", sockets=1, gpus=1, copy=[42, 55], duplex=38))
    (group,) = linksurvey.json("show", survey)["groups"]
    assert jobs.judge(survey)["n1"]["status"] == "warn" and group["limited_by"] != "link"


def test_show_has_a_total_for_a_node_with_one_gpu(jobs, linksurvey):
    (group,) = linksurvey.json("show", jobs.run(nodes("g[1-2]", **GRACE), *QUICK))["groups"]
    assert group["node_total"] == pytest.approx({"h2d": 410, "d2h": 295}, rel=0.02)


def test_a_run_prints_its_follow_up_experiments_even_if_the_node_passes(jobs, linksurvey):
    scenario = linksurvey.write("node.toml", nodes("n1", sockets=1, gpus=1, copy=42, duplex=38))
    options = jobs.options(floors('"copy h2d" = 40', '"copy d2h" = 40'))
    text = " ".join(linksurvey("run", "--simulate", scenario, *options, "-o", "run.h5").stdout.split())
    assert "1 node: 1 pass" in text and "a buffer in the processor's cache (42.0 GB/s)" in text


def test_a_link_that_retrains_does_not_account_for_slow_gpu_memory(jobs):
    faults = slowed("n3", 0.3, gpus=[1], tests=["device-copy"])
    faults += faulty("n3", "flapping", factor=0.85, share=0.4, gpus=[1])
    assert troubles(jobs.judge(jobs.run(FLEET + faults))["n3"]) == {"device-copy-slow": [1], "unstable": [1]}
