"""What the report on a fleet says, read as text."""

import hashlib
import json
import re

import h5py
import pytest
from linksurvey import load
from linksurvey.report.curves import soak_moments
from support.faults import fault
from support.fleet import faulty, nodes, slowed, waiver
from support.program import ROOT
from support.report_text import chart, chart_text, headings, marked, picture, section, text

TWO_GPUS = '[[nodes]]\nnames = "n[1-2]"\ngpus = 2\nlink = "gen4x16"\ncopy = [26, 25]\n'
NARROW = '[[faults]]\nnodes = "n1"\ngpus = [1]\nkind = "link"\nlink = "gen4x8"\n'
FLOOR = '[[class]]\n[class.floors]\n"copy h2d solo near" = 25.5\n'


def vendor_section(page, name):
    articles = re.findall(r"<article.*?</article>", page, re.DOTALL)
    (article,) = (part for part in articles if f"<h2>{name} " in part)
    return text(article)


def heat_cells(page, name, view="s"):
    """The shade of each of a node's cells in a view, by default the worst of all, and its mark."""
    (row,) = re.findall(rf"<b>{name}</b>(<i.*?)</a>", page)
    wanted = re.compile(rf"{view}[0-9x]|gap|fail|warn|incomplete")
    return [
        " ".join(filter(wanted.fullmatch, cell.split()))
        for cell in re.findall(r'<i(?: class="(.*?)")?>', row)
    ]


@pytest.fixture(scope="module")
def page(fleet_page):
    return fleet_page.read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def mixed_markup(mixed_page):
    return mixed_page.read_text(encoding="utf-8")


def test_the_heat_map_shades_slow_gpus_and_marks_those_with_findings(page):
    assert heat_cells(page, "a01") == ["", "", "", ""]
    assert heat_cells(page, "a03") == ["", "", "s4 fail", ""]
    assert heat_cells(page, "h05") == ["gap incomplete", ""]
    assert "No GPU reported 1 node a21" in text(page)
    assert heat_cells(page, "a07") == ["s4 fail"] * 4
    assert heat_cells(page, "a07", "a") == ["fail"] * 4


def test_a_gpu_without_a_rate_keeps_its_place_in_the_heat_map_s_tooltip(page):
    assert re.search(r'title="h05, incomplete; alone \N{EN DASH} [0-9.]+ GB/s"', page)


def test_the_first_screen_has_the_cost_of_contention_and_the_fastest_partition(page):
    row = (
        r"ampere 20 4 .*? 26.\d / 26.\d 13.4 / 13.4 .*? 50% / 50% Shared uplinks hopper 8 2 .*? 0% / 0% Each"
    )
    assert re.search(row, text(page))
    assert [rate[:2] for rate in re.findall(r'fastest">([0-9.]+)', page)] == ["53", "53", "10"]
    (typical,) = re.findall(r"<b>ampere</b> uploads on (a\d+)", page)
    assert marked(page, typical, "limit") == ([], 2)


def test_the_first_screen_has_the_cost_beside_nics_and_drives(mixed_markup, mixed, linksurvey):
    groups = {group["partition"]: group for group in linksurvey.json("show", mixed)["groups"]}
    nic, drive = (groups["hgx"]["beside"][load] for load in ("nic", "drive"))
    assert (round(nic["h2d_cost_percent"]), round(drive["d2h_cost_percent"])) == (50, 22)
    summary = text(section(mixed_markup, "summary"))
    assert "Other GPUs NIC Drive Limited by" in summary
    assert re.search(r"hgx 60 .{50,90}? 50% / 50% 0% / 22% Each GPU's own link pcie", summary)
    assert "49% / 50% \N{EN DASH} \N{EN DASH} Shared uplinks" in summary

    (typical,) = re.findall(r"<b>hgx</b> uploads on (\w+)", mixed_markup)
    assert marked(mixed_markup, typical, "io") == (["NIC", "drive"] * 8, 0)
    assert re.search(r"with NIC( 2[78]\.\d){8} with drive", text(picture(mixed_markup, typical)))


def test_neighbours_that_made_no_load_are_not_measured(report, linksurvey):
    page = report(linksurvey.simulate(nodes("n[1-2]", nic=48, drive=12), "--profile", "quick"))
    summary = text(section(page, "summary"))
    assert "0% / 0% not measured not measured" in summary and "nothing" not in summary.lower()
    assert "with NIC not measured with drive not measured" in summary
    (typical,) = re.findall(r"uploads on (\w+)", page)
    assert marked(page, typical, "idle")[0] == ["NIC", "drive"] * 2
    assert "Copies beside the NIC were not measured" in text(section(page, "signature"))


def test_a_summary_row_names_the_test_that_was_slow(mixed_markup):
    summary = text(section(mixed_markup, "summary"))
    assert re.search(r"hgx051 GPUs 0-7: [^:]*far[^:]* GB/s", summary)
    assert re.search(r"hgx033 GPUs 4-7: [^:]*together[^:]* GB/s", summary)


def test_a_failed_node_s_picture_marks_its_fault(page):
    assert marked(page, "a03", "fault") == (["GPU 2"], 1) and "gen4x8" in picture(page, "a03")
    assert marked(page, "a07", "fault") == ([], 1)
    assert marked(page, "h02", "fault") == (["GPU 1"], 0)


def test_the_caption_speaks_of_red_only_if_the_picture_has_it(page, report, linksurvey):
    assert "marked in red" in vendor_section(page, "a03")

    survey = linksurvey.simulate(TWO_GPUS + faulty("n1", "replays", count=100, gpus=[1]))
    one_gpu_short = report(survey, "--criteria", linksurvey.write("criteria.toml", "[[class]]\ngpus = 3\n"))
    ticket = vendor_section(one_gpu_short, "n1")
    assert "gpu-missing" in ticket and re.search(r"Warning: [^,]*, GPU 1", ticket)
    assert marked(one_gpu_short, "n1", "fault") == ([], 0)
    assert "marked in red" not in ticket


def test_a_lost_gpu_is_listed_above_slow_ones(page):
    assert re.findall(r'<code class="quiet">([a-z-]+)', page)[0] == "timeout"


def test_the_signed_pages_have_every_serial(page, fleet):
    serials = text(page).split("Serial numbers")[1]
    assert all(serial in serials for serial in load(fleet).gpus["serial"])


def test_many_jobs_show_the_step_and_the_drifting_gpu(report, linksurvey):
    surveys = []
    for month in range(6):
        scenario = f'[[nodes]]\nnames = "n[1-4]"\ngpus = 2\ndriver = "{570 if month > 2 else 550}"\n'
        scenario += fault("n[1-4]", "scale", factor=0.96 if month > 2 else 1)
        scenario += fault("n2", "scale", gpus=[1], factor=0.991**month)
        surveys.append(linksurvey.simulate(scenario, "--profile", "quick", name=f"month{month}"))
    page = report(*surveys)
    assert "rate changed in 1 job. GPUs are getting slower on n2" in text(page)
    for words in (
        "alone \N{MINUS SIGN}4.1% upload",
        "driver 550 -> 570",
        "n2 GPU 1 4.4% Over 6 jobs, 0.9% a job",
    ):
        assert words in text(page)
    assert "GPU 1 of n2" in chart_text(page, "Copy rates over time")


def test_the_criteria_s_floor_is_in_the_contract_and_the_chart(report, linksurvey):
    survey = linksurvey.simulate(TWO_GPUS + fault("n2", "scale", gpus=[1], factor=0.97), "--tests", "copy")
    criteria = linksurvey.write("criteria.toml", FLOOR)
    page = report(survey, "--criteria", criteria)
    assert "at least 25.5 25.22 n2 GPU 1 \N{MINUS SIGN}1.1% 26 1 of 2 Not met" in text(page)
    assert "limit 25.5" in chart_text(page, "Distribution of copy rates")
    assert "n2" in chart_text(page, "Distribution of copy rates")


@pytest.mark.parametrize(
    ("classes", "cells"),
    [
        ("[[class]]\n# fail_percent = 50\n", "at least 24.3 (90% of 27) 26 n1 GPU 0 +7.0% 26 2 of 2 Met"),
        ("[[class]]\nfail_percent = 20\n", "at least 21.6 (80% of 27) 26 n1 GPU 0 +20.4% 26 2 of 2 Met"),
        (
            "[[class]]\nmodel = 'Other'\n[[class]]\nfail_percent = 20\n",
            "at least 21.6 (80% of 27) 26 n1 GPU 0 +20.4% 26 2 of 2 Met",
        ),
    ],
    ids=["default", "one for all classes", "classes differ"],
)
def test_the_contract_requires_the_limit_under_an_expected_rate(report, linksurvey, classes, cells):
    survey = linksurvey.simulate(TWO_GPUS, "--tests", "copy")
    criteria = linksurvey.write("criteria.toml", classes + "expected = { 'copy h2d' = 27 }\n")
    assert cells in text(report(survey, "--criteria", criteria))


def test_a_line_that_only_lacks_a_result_is_not_called_unmet(report, linksurvey):
    survey = linksurvey.simulate(TWO_GPUS + fault("n2", "busy", gpus=[0]), "--tests", "copy")
    page = text(report(survey, "--criteria", linksurvey.write("criteria.toml", FLOOR)))
    assert "1 of 2 No result on 1 node" in page


def test_an_import_names_its_tool(report, linksurvey):
    linksurvey("import", ROOT / "tests" / "fuzz" / "seeds" / "nvbandwidth" / "json", "-o", "imported.h5")
    page = text(report("imported.h5"))
    assert "nvbandwidth v0.8" in page and "Example GPU" in page and "1970" not in page


def test_distributions_have_the_links_and_name_the_bad_nodes(page):
    rates = chart_text(page, "Distribution of copy rates")
    for words in ("ampere", "link 31.5", "hopper", "link 63.0", "a03", "SIMULATED"):
        assert words in rates
    assert "a07" in chart_text(page, "Distribution of far") and "a07" not in rates


def test_the_median_of_a_ratio_chart_is_that_of_the_ratios(report, linksurvey):
    """The ratios are 90%, 50% and 90%. The median far rate is only 72% of the median near rate."""
    scenario = nodes("n1", copy=40, far=0.9) + nodes("n2", copy=50, far=0.5) + nodes("n3", copy=55, far=0.9)
    page = report(linksurvey.simulate(scenario, "--tests", "copy"))
    assert re.findall(r"median (\d+%)", chart_text(page, "Distribution of far")) == ["90%", "90%"]


def test_each_direction_has_its_own_limit_and_each_group_its_own_axis(mixed_markup, mixed, linksurvey):
    """A GH200 downloads 297 GB/s, which is healthy but under the limit for its uploads."""
    verdict = linksurvey.json("check", mixed, "--explain", "gh01", status=1)
    (checks,) = (node["checks"] for node in verdict["nodes"] if node["name"] == "gh01")
    limits = {check["quantity"]: check["limit"] for check in checks if check["part"] == "gpu 0"}
    panels = chart(mixed_markup, "Distribution of copy rates").iterfind(".//{*}g[@id]")
    grace, _, pcie = (" ".join(panel.itertext()) for panel in panels if panel.get("id").startswith("axes_"))
    upload, download = map(float, re.findall(r"limit ([0-9.]+)", grace))
    assert upload == pytest.approx(limits["copy h2d alone near"], rel=0.01)
    assert download == pytest.approx(limits["copy d2h alone near"], rel=0.01) and download < 297 < upload
    assert max(map(int, re.findall(r"(\d+) GB/s", pcie))) <= 35


def test_the_only_gpu_of_a_group_is_held_against_what_is_normal(report, linksurvey):
    scenario = nodes("n1", gpus=1, partition="a") + nodes("n2", gpus=1, partition="b", model="Other")
    page = report(linksurvey.simulate(scenario + slowed("n1", 0.5), "--tests", "copy"))
    assert (heat_cells(page, "n1"), heat_cells(page, "n2")) == (["s4 fail"], [""])
    assert "100%" not in text(section(page, "heat"))
    assert "Together" not in section(page, "summary").split("</thead>")[1]


def test_a_few_pairs_are_a_list_and_all_pairs_a_matrix(page, report, linksurvey):
    assert "GPUs Gain 0 and 1 1.0 2 and 3 1.0 Socket 0 Root port" in text(page)
    scenario = nodes("n[1-2]", gpus=4, gpus_per_uplink=2)
    every_pair = report(linksurvey.simulate(scenario, "--profile", "full", "--tests", "copy"))
    assert "GPU 0 1 2 3 0 1.0 2.0 2.0 1 1.0 2.0 2.0 2 2.0 2.0 1.0 3 2.0 2.0 1.0" in text(every_pair)


def test_the_soak_draws_only_gpus_with_a_finding_by_themselves(report, linksurvey):
    scenario = "noise = 0.005\n" + nodes("n[1-8]") + nodes("m[1-8]", partition="other")
    scenario += slowed("n3", 0.5, gpus=[1])
    page = report(linksurvey.simulate(scenario, "--profile", "quick", "--soak", 2))
    legend = chart_text(page, "Duplex rate")
    assert re.findall(r"GPU \d of \w+", legend) == ["GPU 1 of n3"] and legend.count("middle 90%") == 2


def test_the_signature_page_stands_on_its_own(page, fleet):
    signature = text(section(page, "signature"))
    assert hashlib.sha256(fleet.read_bytes()).hexdigest() in signature
    assert re.search(r"Simulated \d{4}-\d\d-\d\d .* Report written \d{4}-\d\d-\d\d ", signature)
    assert "Excepted nodes Failed a[03,07],h02 Incomplete a21,h05" in signature
    for place in (signature, text(section(page, "summary"))):
        assert "1 expected node gave no result: a21." in place.split("Not checked")[1]


def test_the_signature_page_names_the_nodes_without_a_soak(report, linksurvey):
    cold = linksurvey.simulate(TWO_GPUS, "--tests", "copy", name="cold")
    assert "No soak was run, so" in text(section(report(cold), "signature"))
    warm = linksurvey.simulate(TWO_GPUS, "--soak", 5, "--node", "n1", name="warm")
    assert "No soak was run on n2, so" in text(section(report(cold, warm, "--force"), "signature"))


def test_the_basis_says_what_is_missing(page):
    assert "no data for these sections: the size sweep; the soak." in page
    assert "No criteria file was given" in page


def test_the_full_profile_has_every_section(report, linksurvey):
    scenario = 'noise = 0.005\n[[nodes]]\nnames = "n[1-2]"\ngpus = 2\n'
    page = report(linksurvey.simulate(scenario, "--profile", "full", "--soak", "5"))
    assert headings(page) == [
        *("Every GPU", "Copy rates", "Near against far", "Alone against together"),
        *("Pairs and the PCIe tree", "Pipeline times against their bounds", "Size sweep", "Soak"),
        *("Sensors in the soak", "Latency and health"),
        *("Median of every test", "Nodes", "Basis of the verdict", "Serial numbers", "Signature"),
    ]
    assert "Left out of this report" not in page
    assert "GPUs Gain 0 and 1 2.0 Socket" in text(page), "pairs with far memory are not in the table"
    assert "2.8 µs" in chart_text(page, "Copy rate by size")
    assert "own link changed" in chart_text(page, "Duplex rate")


def test_latency_health_load_and_settings_reach_the_page(report, linksurvey):
    scenario = nodes("n[1-2]") + nodes("n3", governor="powersave")
    scenario += faulty("n2", "health", event="ecc", count=4, gpus=[1])
    scenario += faulty("n3", "busy-host", socket=0, count=6, factor=1)
    page = report(linksurvey.simulate(scenario, "--soak", 2, "--heat"))
    for words in (
        "Latency, near, ns 1200 1200 Latency, far, ns 1320 1320",
        "Power, W 690 690",
        "Uncorrected ECC errors 0 4 n2 GPU 1",
        "Cores busy with other work 0 6 n3 GPU",
        "CPU governor performance on n[1-2] powersave on n3",
        "NUMA balancing 0",
        "A compute load heated the cards",
    ):
        assert words in text(page)
    assert "Latency" not in text(page).split("Median of every test")[1].split("Basis")[0]
    assert "core clock, MHz" in chart_text(page, "Sensors of the GPUs")


def test_a_link_that_drops_in_the_soak_is_found(full):
    rows = load(full).measurements.query("test == 'soak'").copy()
    last = (rows["gpu"] == 1) & (rows["at_seconds"] == rows["at_seconds"].max())
    rows.loc[last, "link_width"] = 8
    (dropped,) = soak_moments(rows).query("link_dropped").itertuples()
    assert (dropped.gpu, dropped.gb_per_s) == (1, pytest.approx(rows.loc[last, "gb_per_s"].sum()))
    assert dropped.seconds == pytest.approx(5, abs=0.5)


def test_a_survey_in_which_no_node_reported(report, linksurvey, tmp_path):
    (tmp_path / "parts").mkdir()
    linksurvey("merge", "parts", "--expect", "n[1-3]", "-o", "empty.h5")
    page = text(report("empty.h5"))
    assert "3 incomplete" in page and "3 expected nodes gave no result: n[1-3]" in page


def test_the_latest_job_gives_the_rates_and_the_earlier_failure_stays(report, linksurvey):
    before = linksurvey.simulate(TWO_GPUS + NARROW, "--tests", "copy", name="before")
    after = linksurvey.simulate(TWO_GPUS, "--tests", "copy", name="after")
    page = report(after, before)
    assert heat_cells(page, "n1") == ["", ""] and "For the vendor" not in headings(page)
    assert "Failed in an earlier job , and not in the latest: n1." in text(page)
    assert re.search(r"n1 Pass simulated 2 26.0 25.0 Earlier, in job \S+ fail \(link-degraded\)", text(page))


def test_a_repeat_in_the_same_job_does_not_hide_a_degraded_link(report, linksurvey):
    runs = [
        linksurvey.simulate(TWO_GPUS + fault, "--tests", "copy", name=f"run{len(fault)}")
        for fault in (NARROW, "")
    ]
    for run in runs:
        with h5py.File(run, "r+") as file:
            rows = file["nodes"][:]
            rows["job"] = b"4711"
            file["nodes"][:] = rows
    page = report(*runs)
    assert heat_cells(page, "n1")[1].endswith("fail")
    assert "Job 4711, 2 runs" in vendor_section(page, "n1")


def test_the_rates_and_statuses_are_the_verdict_s(report, linksurvey):
    """This verdict passes the slow node and changes its rate, and the report does not argue."""
    survey = linksurvey.simulate(TWO_GPUS + NARROW, "--tests", "copy")
    verdict = linksurvey.json("check", survey, status=1)
    verdict["nodes"][0].update(status="pass", findings=[], failed_checks=[])
    verdict["nodes"][0]["rates"]["copy h2d alone near"] = [26, 24.3]
    page = report(survey, "--verdict", linksurvey.write("v.json", json.dumps(verdict)))
    assert "n1 Pass simulated 2 24.3 12.5" in text(page) and "For the vendor" not in headings(page)
    assert "matched to these files by node names and run ids" in page


def test_a_waived_line_of_the_criteria_is_marked_and_not_red(report, linksurvey):
    survey = linksurvey.simulate(TWO_GPUS + slowed("n2", 0.97, gpus=[1]), "--tests", "copy")
    criteria = FLOOR + '"copy d2h solo near" = 30\n' + waiver("n2", "below-criteria", max_percent=5)
    contract = section(report(survey, "--criteria", linksurvey.write("criteria.toml", criteria)), "contract")
    rows = re.findall(r'<tr class="(\w+)"><td>copy (\w+).*?<td>([A-Z][a-z ]+)', contract, re.DOTALL)
    assert rows == [("waived", "h2d", "Waived"), ("unmet", "d2h", "Not met")]
    assert "copy h2d alone near" in contract and "solo" not in contract


def test_criteria_and_waivers_stay_visible(report, linksurvey):
    survey = linksurvey.simulate(TWO_GPUS + NARROW, "--tests", "copy")
    waiver = '[[waiver]]\r\nnodes = "n1"\r\ncode = "link-degraded"\r\nreason = "Riser <7> is on order"\r\n'
    criteria = linksurvey.write("criteria.toml", waiver)
    page = text(report(survey, "--criteria", criteria))
    assert "1 by waiver" in page and "1 of those that passed needed a waiver" in page
    assert "2 passed" in page and "Waived on n1: PCIe link degraded. Riser <7> is on order" in page
    assert hashlib.sha256(criteria.read_bytes()).hexdigest() in page
    assert '[[waiver]] nodes = "n1" code = "link-degraded"' in page


def test_a_verdict_that_an_earlier_release_saved_still_opens(report):
    folder = ROOT / "tests" / "fixtures" / "a43fd69"
    verdict = json.loads((folder / "verdict.json").read_text())
    page = text(report(folder / "survey.h5", "--verdict", folder / "verdict.json"))
    assert f"{verdict['counts']['fail']} failed" in page and "this report cannot draw them" in page
    for finding in (finding for node in verdict["nodes"] for finding in node["findings"]):
        assert finding["title"] in page
