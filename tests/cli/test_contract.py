"""Criteria, waivers and the levels of a class."""

import pytest
from support.fleet import editing, faulty, message, nodes, not_passing, scale_rows, slowed, troubles, waiver

FLEET = nodes("n[1-8]")
X8 = faulty("n3", "link", link="gen5x8", gpus=[1])
X1 = faulty("n3", "link", link="gen1x1", gpus=[1])
CONTRACT = '[[class]]\nlink = "gen5x16"\n[class.expected]\n"copy h2d" = 55\n[class.floors]\nduplex = 80\n'


@pytest.mark.parametrize(
    ("accepted", "code", "worse"),
    [
        (X8, "link-degraded", X1),
        (X8, "link-degraded", X8 + slowed("n3", 0.8, gpus=[1])),
        (X8, "link-degraded", X8 + faulty("n3", "no-overlap", gpus=[1])),
        (slowed("n3", 0.6, gpus=[1]), "slow-link", slowed("n3", 0.2, gpus=[1])),
        (slowed("n3", 0.8, tests=["kernel-copy"]), "outlier", slowed("n3", 0.4, tests=["kernel-copy"])),
        (faulty("n3", "no-overlap"), "no-overlap", faulty("n3", "no-overlap") + slowed("n3", 0.8)),
        (faulty("n3", "busy"), "disturbed", faulty("n3", "busy") + slowed("n3", 0.1)),
        (faulty("n3", "replays", count=5000), "link-errors", faulty("n3", "replays", count=10**6)),
        (faulty("n3", "missing", gpus=[1]), "gpu-missing", faulty("n3", "missing")),
        (faulty("n3", "flapping", factor=0.8, share=0.3), "unstable", faulty("n3", "corrupt")),
    ],
)
@pytest.mark.parametrize("contract", ["", CONTRACT])
def test_a_waiver_accepts_one_state_and_nothing_worse(jobs, accepted, code, worse, contract):
    criteria = contract + waiver("n3", code)
    verdict = jobs.judge(jobs.run(FLEET + accepted), criteria=criteria)
    assert not_passing(verdict) == {} and "Waived: known" in message(verdict["n3"])
    # Beside another process, even a very low rate proves no fault.
    status = "incomplete" if code == "disturbed" else "fail"
    assert not_passing(jobs.judge(*jobs.with_repeats(FLEET + worse), criteria=criteria)) == {"n3": status}


@pytest.mark.parametrize(
    ("fault", "code", "bound", "said"),
    [
        (X1, "link-degraded", {"link": "gen1x1"}, "Waived"),
        (X8, "link-degraded", {"link": "gen5x16"}, "accepts nothing under gen5x16"),
        (slowed("n3", 0.8), "outlier", {"max_percent": 15}, "accepts a loss of 15%"),
        (faulty("n3", "replays", count=5000), "link-errors", {"max_count": 100}, "accepts a count of 100"),
        (X8, "link-degraded", {"until": "2020-02-29"}, "ended on 2020-02-29"),
        (X8, "link-degraded", {"until": "2999-01-01"}, "Waived"),
    ],
)
def test_a_waiver_may_state_its_bound_and_its_end(jobs, fault, code, bound, said):
    node = jobs.judge(jobs.run(FLEET + fault), criteria=waiver("n3", code, **bound))["n3"]
    assert said in message(node) and node["status"] == ("pass" if said == "Waived" else "fail")


def test_criteria_overrule_the_floor_and_the_link(jobs):
    cloud = jobs.run(nodes("n[1-8]", link="gen3x16", copy=[9.6, 11.4], duplex=9) + slowed("n6", 0.3))
    assert len(not_passing(jobs.judge(cloud))) == 8
    assert not_passing(jobs.judge(cloud, criteria='[class.floors]\n"copy h2d" = 9')) == {"n6": "fail"}
    capped = jobs.run(FLEET + faulty("n[1-8]", "link", link="gen4x16") + X1)
    assert not_passing(jobs.judge(capped, criteria='[[class]]\nlink = "gen4x16"')) == {"n3": "fail"}


@pytest.mark.parametrize(
    ("key", "met", "unmet"),
    [
        ("driver", '["550", "570"]', '"57"'),
        ("bios", '"2.1"', '"2.2"'),
        ("vbios", '"Simulated"', '"96.00"'),
        ("gpu_model", '"H200"', '"H100"'),
        ("numa_nodes", "2", "4"),
        ("near_numa", "[0, 0, 1, 1]", "[0, 0, 0, 0]"),
        ("shared", "[[3, 2], [0, 1]]", "[]"),
    ],
)
def test_criteria_demand_versions_and_wiring(jobs, key, met, unmet):
    survey = jobs.run(nodes("n1", gpus=4, gpus_per_uplink=2, driver="570.86.15", bios="2.1", model="H200"))
    assert not_passing(jobs.judge(survey, criteria=f"[[class]]\n{key} = {met}")) == {}
    node = jobs.judge(survey, criteria=f"[[class]]\n{key} = {unmet}")["n1"]
    assert node["status"] == "fail" and key in message(node)


def test_a_demand_that_a_run_cannot_show_is_not_met(jobs):
    hidden, criteria = nodes("n1", gpus=4, hidden_uplinks=[[0, 1]]), "[[class]]\nshared = [[0, 1]]"
    assert not_passing(jobs.judge(jobs.run(hidden), criteria=criteria)) == {}
    assert not_passing(jobs.judge(jobs.run(hidden, "--profile", "quick"), criteria=criteria)) == {
        "n1": "incomplete"
    }


def test_a_node_that_no_class_matches_is_shown_the_nearest(jobs):
    survey = jobs.run(nodes("h1", model="NVIDIA H100 80GB HBM3") + nodes("a1", model="A100"))
    verdict = jobs.judge(survey, criteria='[[class]]\nmodel = "A100"\n[[class]]\nmodel = "H100 PCIe"\n')
    assert not_passing(verdict) == {"h1": "incomplete"}
    assert 'model = "H100 PCIe" where the node has "NVIDIA H100 80GB HBM3"' in message(verdict["h1"])


def test_each_requirement_has_its_worst_node_median_and_margin(jobs, linksurvey):
    verdict = linksurvey.json("check", jobs.run(FLEET + X8, noise=""), *jobs.options(CONTRACT), status=1)
    rows = [
        (
            row["requirement"],
            row["required"],
            *row["worst"].values(),
            row["median"],
            row["margin_percent"],
            row["unmet"],
        )
        for row in verdict["requirements"]
    ]
    assert rows == [
        ("link", "gen5x16", "n3", 1, "gen5x8", "gen5x16", None, 1),
        ("copy h2d solo near", 55, "n3", 1, 27.5, 55, -50, 1),
        ("duplex solo near", 80, "n3", 1, 50, 100, -37.5, 1),
    ]


@pytest.mark.parametrize("slow", [3, 10, 12, 14])
def test_of_two_levels_the_slower_fails_and_is_no_baseline(jobs, linksurvey, slow):
    survey = jobs.run(nodes("n[1-20]") + slowed(f"n[1-{slow}]", 0.85))
    assert not_passing(jobs.judge(survey)) == {f"n{number + 1}": "fail" for number in range(slow)}
    linksurvey("baseline", survey, "-o", "baseline.toml")
    assert not_passing(
        jobs.judge(jobs.run(nodes("n1") + slowed("n1", 0.85)), "--criteria", "baseline.toml")
    ) == {"n1": "fail"}


def test_batches_that_differ_a_little_pass(jobs):
    assert not_passing(jobs.judge(jobs.run(nodes("n[1-20]") + slowed("n[1-12]", 0.97)))) == {}


@pytest.mark.parametrize("fault", [slowed("n[1-8]", 0.5), faulty("n[1-8]", "link", link="gen3x16")])
def test_what_a_class_shares_blames_no_card(jobs, fault):
    text = jobs.text(jobs.run(FLEET + fault))
    assert "8 fail" in text and text.count("Suspected") == text.count("n[1-8]:") == 1 and "a setting" in text
    assert "reseat" not in text and "move the card" not in text


def test_a_host_that_supports_no_more_is_not_reseated(jobs):
    node = jobs.judge(jobs.run(nodes("n1", slot="gen3x16", copy=13, duplex=12)))["n1"]
    assert node["status"] == "warn" and "supports no more" in message(node) and "reseat" not in message(node)


def test_a_card_of_another_model_is_noticed(jobs):
    survey = jobs.run(nodes("n[1-5]", gpus=4))
    with editing(survey, "gpus") as gpus:
        gpus["model"][9] = b"Another"
    assert troubles(jobs.judge(survey)["n3"]) == {"config-differs": [1]}


def test_a_counter_that_stopped_answering_is_not_zero(jobs):
    survey = jobs.run(FLEET)
    with editing(survey, "gpus") as gpus:
        gpus["replays_after"][5] = -1
    assert troubles(jobs.judge(survey)["n3"]) == {"not-tested": [1]}


def test_a_reserved_core_hides_no_slow_memory(jobs):
    survey = jobs.run(nodes("n[1-8]", memory=600) + faulty("n3", "memory", socket=1, factor=0.5))
    with editing(survey, "numa_nodes") as numa:
        numa["allowed_cores"] -= 1
    assert not_passing(jobs.judge(survey)) == {"n3": "fail"}


def test_a_slow_copy_engine_inside_the_gpu_passes_where_kernels_are_fast(jobs):
    assert not_passing(jobs.judge(scale_rows(jobs.run(FLEET), 0.5, variant="memcpy"))) == {}


def test_one_gpu_that_slows_in_the_soak_is_named_alone(jobs):
    survey = jobs.run(
        nodes("n[1-5]", gpus=8, memory=900) + slowed("n3", 0.5, tests=["soak"], gpus=[1]),
        "--profile",
        "quick",
        "--soak",
        100,
    )
    assert troubles(jobs.judge(survey)["n3"]) == {"outlier": [1]}


def test_without_peers_the_count_of_gpus_is_said_to_be_unchecked(jobs):
    survey = jobs.run(nodes("n1"))
    omission = "A GPU that is gone from the PCI bus would not be noticed"
    assert omission in jobs.text(survey)
    assert omission not in jobs.text(survey, criteria="[[class]]\ngpus = 2")


def test_a_list_that_ends_early_is_said_to_leave_gpus_out(jobs):
    survey = jobs.run(nodes("n1", gpus=4))
    floors = '[class.floors]\n"copy h2d" = {}'
    said = 'list for "copy h2d alone near" has 2 values for 4 GPUs, so it applies only to GPUs 0-1'
    assert said in jobs.text(survey, criteria=floors.format([50, 50]))
    assert "list for" not in jobs.text(survey, criteria=floors.format([50] * 4))
    assert "list for" not in jobs.text(survey, criteria=floors.format(50))


def test_a_shortfall_never_reads_as_none(jobs):
    assert "is 55.00 GB/s" in jobs.text(
        jobs.run(nodes("n1"), noise=""), criteria='[class.floors]\n"copy h2d" = 55.02'
    )


def test_a_link_and_another_uplink_are_two_lines(jobs):
    survey = jobs.run(
        nodes("n1", gpus=4, gpus_per_uplink=2)
        + faulty("n1", "link", link="gen5x8", gpus=[0])
        + faulty("n1", "uplink", factor=0.5, gpus=[2])
    )
    with editing(survey, "hops") as hops:
        hops["loaded_width"][(hops["gpu"] >= 2) & (hops["depth"] == 1)] = 8
    text = jobs.text(survey)
    assert "its link to" in text and "the uplink from" in text and "for example" not in text


def test_a_generation_that_the_kernel_may_overstate_is_only_in_doubt(jobs):
    survey = jobs.run(nodes("n1", gpus_per_uplink=2, sockets=1))
    with editing(survey, "hops") as hops:
        for end in ("lower_generation", "upper_generation"):
            hops[end][hops["depth"] == 1] = 6
    assert troubles(jobs.judge(survey)["n1"]) == {"link-degraded": [0, 1]}
    with editing(survey, "hops") as hops:
        hops["generations_exact"] = False
    assert not_passing(jobs.judge(survey)) == {"n1": "incomplete"}


def test_unsteady_copies_inside_the_gpu_do_not_blame_its_link(jobs):
    survey = jobs.run(nodes("n1") + faulty("n1", "flapping", factor=0.8, share=0.3), "--tests", "device-copy")
    with editing(survey, "gpus") as gpus:
        gpus["recoveries"] = 0
    finding = jobs.judge(survey)["n1"]["findings"][0]
    assert finding["code"] == "unstable" and "clocks" in finding["suspected"] and finding["hop"] is None


def test_gpus_that_gain_beside_a_slow_one_set_no_level(jobs):
    survey = jobs.run(nodes("n[1-9]", gpus=4, memory=120) + slowed("n[1-3]", 0.2, gpus=[0]))
    assert list(not_passing(jobs.judge(survey))) == ["n1", "n2", "n3"]
