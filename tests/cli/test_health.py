"""A busy host, the GPU's health and the host's settings, as the simulator gives them."""

import json

import pytest

NODE = '[[nodes]]\nnames = "n1"\ngpus = 2\n'
QUICK = ("--profile", "quick")


def fault(**keys):
    return '[[faults]]\nnodes = "n1"\n' + "".join(
        f"{key} = {json.dumps(value)}\n" for key, value in keys.items()
    )


def stored(linksurvey, survey):
    return json.loads(linksurvey("export", survey, "--format", "json").stdout)["nodes"][0]


def test_the_load_of_others_is_stored_for_the_socket_of_each_figures_memory(linksurvey):
    survey = linksurvey.simulate(NODE + fault(kind="busy-host", socket=1, count=14, factor=0.5))
    rows = linksurvey.rows(survey, gpu=0, test="copy", scope="solo", direction="h2d")
    assert [float(row["foreign_cores"]) for row in rows] == pytest.approx([0, 14])
    assert [float(row["foreign_cores_node"]) for row in rows] == pytest.approx([14, 14])
    assert float(rows[1]["gb_per_s"]) == pytest.approx(0.5 * 0.9 * float(rows[0]["gb_per_s"]), rel=0.01)


def test_health_events_and_settings_reach_the_export(linksurvey):
    events = fault(kind="health", event="xid", count=79, gpus=[1]) + fault(
        kind="health", event="remap-pending"
    )
    node = stored(linksurvey, linksurvey.simulate(f'{NODE}governor = "powersave"\ndimms = 15\n{events}'))
    assert (node["governor"], node["dimms"]) == ("powersave", 15)
    assert [(gpu["xids"], gpu["remap_pending"], gpu["replays_after"]) for gpu in node["gpus"]] == [
        ("", 1, 0),
        ("79", 1, 0),
    ]


def findings(linksurvey, *surveys):
    nodes = linksurvey.json("check", *surveys, status=None)["nodes"]
    return [found for node in nodes for found in node["findings"] if found["severity"] != "info"]


@pytest.mark.parametrize(
    ("event", "count", "code", "severity", "words"),
    [
        ("xid", 79, "gpu-health", "fail", "Xid 79"),
        ("xid", 13, "gpu-health", "warn", "Xid 13"),
        ("ecc", 2, "gpu-health", "fail", "uncorrected ECC errors: 2"),
        ("remap-pending", 1, "gpu-health", "fail", "is pending"),
        ("remap-failed", 1, "gpu-health", "fail", "remap has failed"),
        ("slowdown", 1, "gpu-health", "warn", "hw-thermal"),
        ("pcie-errors", 40, "link-errors", "warn", "had 40 corrected errors"),
        ("recoveries", 40, "link-errors", "warn", "40 recoveries"),
        ("c2c-links-down", 1, "gpu-health", "warn", "9 of its 10 C2C links"),
    ],
)
def test_each_health_event_is_named(linksurvey, event, count, code, severity, words):
    node = NODE + ('link = "c2c"\n' if "c2c" in event else "")
    survey = linksurvey.simulate(node + fault(kind="health", event=event, count=count, gpus=[1]), *QUICK)
    (found,) = findings(linksurvey, survey)
    assert (found["code"], found["severity"], found["gpus"]) == (code, severity, [1])
    assert words in found["message"]


def test_a_link_that_changes_speed_now_and_then_is_sound(linksurvey):
    survey = linksurvey.simulate(NODE + fault(kind="health", event="recoveries", count=6), *QUICK)
    assert findings(linksurvey, survey) == []


def test_a_c2c_link_counts_no_recoveries(linksurvey):
    scenario = NODE + 'link = "c2c"\n' + fault(kind="health", event="recoveries", count=6, gpus=[1])
    healthy, faulty = stored(linksurvey, linksurvey.simulate(scenario, *QUICK))["gpus"]
    assert faulty["recoveries"] == healthy["recoveries"]


@pytest.mark.parametrize(("options", "watts"), [((), 150), (("--heat",), 690)])
def test_a_soak_records_its_sensors(linksurvey, options, watts):
    survey = linksurvey.simulate(NODE, *QUICK, "--soak", 3, *options)
    rows = linksurvey.rows(survey, test="soak")
    assert {float(row["power_watts"]) for row in rows} == {watts}
    assert all(row["temperature_celsius"] and row["loaded_clock_mhz"] for row in rows)
    assert stored(linksurvey, survey)["heat"] == bool(options)
    assert f"{watts} W" in linksurvey("show", survey, "--node", "n1").stdout


def test_heat_needs_a_soak(linksurvey):
    assert "--soak" in linksurvey.refuses(
        "simulate", linksurvey.write("s.toml", NODE), "-o", "s.h5", "--heat"
    )


def test_only_a_heated_soak_clears_what_one_found(linksurvey):
    soak = (*QUICK, "--soak", 3)
    found = linksurvey.simulate(NODE + fault(kind="health", event="xid", count=79), *soak, "--heat", name="a")
    cool = linksurvey.simulate(NODE, *soak, name="b")
    hot = linksurvey.simulate(NODE, *soak, "--heat", name="c")
    assert "--heat" in linksurvey("check", found, cool, status=1).stdout
    linksurvey("check", found, cool, hot, status=0)


@pytest.mark.parametrize(("count", "codes"), [(30, []), (32, ["link-errors"])])
def test_a_soak_passes_no_more_replays_than_dcgm_does(linksurvey, count, codes):
    survey = linksurvey.simulate(NODE + fault(kind="replays", count=count, gpus=[0]), *QUICK, "--soak", 30)
    assert [found["code"] for found in findings(linksurvey, survey)] == codes


@pytest.mark.parametrize("profile", ["quick", "standard"])
@pytest.mark.parametrize(
    ("cores", "factor", "codes"), [(14, 0.6, {"disturbed"}), (14, 1, set()), (2, 0.6, {"host-slow"})]
)
def test_only_a_low_figure_beside_a_real_load_is_disturbed(linksurvey, profile, cores, factor, codes):
    load = fault(kind="busy-host", socket=1, count=cores, factor=factor)
    found = findings(linksurvey, linksurvey.simulate(NODE + load, "--profile", profile))
    assert {finding["code"] for finding in found} == codes
    assert all("kept 14 processors" in f["message"] for f in found if f["code"] == "disturbed")


def test_a_load_excuses_neither_a_bad_link_nor_a_slow_card_on_the_other_socket(linksurvey):
    faults = fault(kind="busy-host", socket=1, count=14, factor=0.6) + fault(
        kind="scale", factor=0.5, gpus=[0]
    )
    survey = linksurvey.simulate(NODE + faults + fault(kind="link", link="gen5x8", gpus=[1]), *QUICK)
    failed = {f["code"]: f["gpus"] for f in findings(linksurvey, survey) if f["severity"] == "fail"}
    assert failed == {"slow-link": [0], "link-degraded": [1]}


def test_a_load_does_not_clear_an_earlier_failure(linksurvey):
    slow = NODE + fault(kind="scale", factor=0.5, gpus=[0])
    first = linksurvey.simulate(slow, *QUICK, name="first")
    second = linksurvey.simulate(slow + fault(kind="busy-host", socket=0, count=14, factor=0.9), *QUICK)
    assert {found["code"] for found in findings(linksurvey, second)} == {"disturbed"}
    assert linksurvey.json("check", first, second, status=1)["nodes"][0]["status"] == "fail"


def test_a_setting_is_named_only_where_the_node_is_slow(linksurvey):
    fleet = NODE.replace("n1", "n[3-8]") + NODE.replace("n1", "n[1-2]") + 'governor = "powersave"\n'
    survey = linksurvey.simulate(fleet + fault(kind="scale", factor=0.85, gpus=[0]), *QUICK)
    (found,) = findings(linksurvey, survey)
    assert "the governor is powersave here, and performance on similar nodes" in found["message"]
