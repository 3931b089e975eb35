"""What the page says, read as text."""

import base64
import hashlib
import html
import json
import re
from xml.etree import ElementTree

import h5py
import pytest
from linksurvey import load
from linksurvey.report.curves import soak_steps
from support.faults import fault
from support.fleet import faulty, nodes
from support.program import ROOT

TWO_GPUS = '[[nodes]]\nnames = "n[1-2]"\ngpus = 2\nlink = "gen4x16"\ncopy = [26, 25]\n'
NARROW = '[[faults]]\nnodes = "n1"\ngpus = [1]\nkind = "link"\nlink = "gen4x8"\n'
FLOOR = '[[class]]\n[class.floors]\n"copy h2d solo near" = 25.5\n'


def text(markup):
    words = re.sub(r"<style>.*?</style>|<script>.*?</script>|<[^>]*>", " ", markup, flags=re.DOTALL)
    return " ".join(html.unescape(words).split())


def headings(page):
    return [text(heading) for heading in re.findall(r"<h2>(.*?)</h2>", page)]


def vendor_section(page, name):
    (section,) = (
        part for part in re.findall(r"<article.*?</article>", page, re.DOTALL) if f"<h2>{name} " in part
    )
    return text(section)


def heat_cells(page, name, view="s"):
    """The shade of each of a node's cells in a view, by default the worst of all, and its mark."""
    (row,) = re.findall(rf"<b>{name}</b>(<i.*?)</a>", page)
    wanted = re.compile(rf"{view}[0-9x]|gap|fail|warn|incomplete")
    return [
        " ".join(filter(wanted.fullmatch, cell.split()))
        for cell in re.findall(r'<i(?: class="(.*?)")?>', row)
    ]


def marked(page, name, style):
    """What the node's picture marks: the labels, and the number of links."""
    (picture,) = re.findall(rf'rates of {name}">(.*?)</svg>', page)
    labels = re.findall(rf'<g class="[^"]*{style}[^"]*">.*?<text[^>]*>(.*?)<', picture)
    return labels, len(re.findall(rf'<path class="{style}', picture))


def chart_text(page, description):
    (encoded,) = re.findall(rf'base64,([^"]*)" alt="{description}', page)
    return " ".join(" ".join(ElementTree.fromstring(base64.b64decode(encoded)).itertext()).split())


@pytest.fixture(scope="module")
def page(fleet_page):
    return fleet_page.read_text(encoding="utf-8")


def test_the_heat_map_shades_slow_gpus_and_marks_those_with_findings(page):
    assert heat_cells(page, "a01") == ["", "", "", ""]
    assert heat_cells(page, "a03") == ["", "", "s4 fail", ""]
    assert heat_cells(page, "h05") == ["incomplete", ""]
    assert "No GPU reported 1 node a21" in text(page)
    assert heat_cells(page, "a07") == ["s4 fail"] * 4
    assert heat_cells(page, "a07", "a") == ["fail"] * 4


def test_the_first_screen_has_the_cost_of_contention_and_the_fastest_partition(page):
    row = r"ampere 20 4 .*? 26.\d / 26.\d 13.4 / 13.4 .*? 50% Shared uplinks hopper 8 2 .*? Nothing Each"
    assert re.search(row, text(page))
    assert [rate[:2] for rate in re.findall(r'fastest">([0-9.]+)', page)] == ["53", "53", "10"]
    (typical,) = re.findall(r"<b>ampere</b> as measured on (a\d+)", page)
    assert marked(page, typical, "limit") == ([], 2)


def test_a_failed_node_s_picture_marks_its_fault(page):
    assert (
        marked(page, "a03", "fault") == (["GPU 2"], 1)
        and "gen4x8" in vendor_section(page, "a03").split("alone")[0]
    )
    assert marked(page, "a07", "fault") == ([], 1)
    assert marked(page, "h02", "fault") == (["GPU 1"], 0)


def test_a_lost_gpu_is_listed_above_slow_ones(page):
    assert re.findall(r'<code class="quiet">([a-z-]+)', page)[0] == "timeout"


def test_the_signed_pages_have_every_serial(page, fleet):
    serials = text(page).split("Serial numbers")[1]
    assert all(serial in serials for serial in load(fleet).gpus["serial"])


def test_a_node_that_is_wired_otherwise_shows_its_own_pairs(report, linksurvey):
    boxes = '[[nodes]]\nnames = "{}"\ngpus = 4\nsystem = "box"\n'
    survey = linksurvey.simulate(
        boxes.format("n[1-6]") + boxes.format("n7") + "hidden_uplinks = [[0, 1]]\n", "--tests", "copy"
    )
    assert "GPU 0 1 2 3 0 1.0 1 1.0 2 2.0 3 2.0" in vendor_section(report(survey), "n7")


def test_a_report_for_the_vendor_holds_the_chosen_nodes_and_a_peer_s_rates(report, fleet):
    page = report(fleet, "--node", "a03")
    section = vendor_section(page, "a03")
    assert "1 chosen node" in page and re.search(r"2 13.\d 26.\d (49|50)%", section)
    peer = re.search(r"The good peer is (\w+)", section)[1]
    assert set(re.findall(r"\b[ah][0-2][0-9]\b", text(page))) == {"a03", peer}


def test_many_jobs_show_the_step_and_the_drifting_gpu(report, linksurvey):
    surveys = []
    for month in range(6):
        scenario = f'[[nodes]]\nnames = "n[1-4]"\ngpus = 2\ndriver = "{570 if month > 2 else 550}"\n'
        scenario += fault("n[1-4]", "scale", factor=0.96 if month > 2 else 1)
        scenario += fault("n2", "scale", gpus=[1], factor=0.991**month)
        surveys.append(linksurvey.simulate(scenario, "--profile", "quick", name=f"month{month}"))
    page = report(*surveys)
    assert "1 step, and drift on n2" in text(page)
    for words in (
        "alone \N{MINUS SIGN}4.1% h2d",
        "driver 550 -> 570",
        "n2 GPU 1 4.4% Over 6 jobs, 0.9% a job",
    ):
        assert words in text(page)
    assert "GPU 1 of n2" in chart_text(page, "Copy rates over time")


def test_the_criteria_s_floor_is_in_the_contract_and_the_chart(report, linksurvey):
    survey = linksurvey.simulate(TWO_GPUS + fault("n2", "scale", gpus=[1], factor=0.97), "--tests", "copy")
    criteria = linksurvey.write("criteria.toml", FLOOR)
    page = report(survey, "--criteria", criteria)
    assert "25.5 25.22 n2 GPU 1 26 \N{MINUS SIGN}1.1% 1 of 2" in text(page)
    assert "floor 25.5" in chart_text(page, "Distribution of copy rates")
    assert "n2" in chart_text(page, "Distribution of copy rates")


def test_an_import_names_its_tool(report, linksurvey):
    linksurvey("import", ROOT / "tests" / "fuzz" / "seeds" / "nvbandwidth" / "json", "-o", "imported.h5")
    page = text(report("imported.h5"))
    assert "nvbandwidth v0.8" in page and "Example GPU" in page and "1970" not in page


def test_distributions_have_the_verdict_s_limits_and_name_the_bad_nodes(page):
    rates = chart_text(page, "Distribution of copy rates")
    for words in (
        "ampere",
        "floor 20.5",
        "link 31.5",
        "hopper",
        "floor 41.0",
        "link 63.0",
        "a03",
        "SIMULATED",
    ):
        assert words in rates
    assert "a07" in chart_text(page, "Distribution of far") and "a07" not in rates


def test_the_matrix_shows_which_gpus_share_a_link(page):
    assert "GPU 0 1 2 3 0 1.0 1 1.0 2 1.0 3 1.0 Socket 0 Root port" in text(page)


def test_a_vendor_section_stands_on_its_own(page, fleet):
    survey, section = load(fleet), vendor_section(page, "a03")
    gpu = survey.gpus.query("node == 'a03' and gpu == 2").iloc[0]
    hop = survey.hops.query("node == 'a03' and gpu == 2 and depth == 0").iloc[0]
    assert f"Chassis serial {survey.nodes.query('node == @gpu.node').iloc[0]['serial']}" in section
    assert f"2 {gpu['slot']} {gpu['pci']} {gpu['serial']} {gpu['uuid']}" in section
    assert f"GPU 2 {gpu['pci']} {hop['upper_pci']} gen4x8 gen4x16" in section
    assert f"lspci -vv -s {hop['upper_pci']}" in section and "SIMULATED" in section

    peer = re.search(r"The good peer is (\w+)", section)[1]
    copies = "test == 'copy' and scope == 'solo' and placement == 'near' and direction == 'h2d' and gpu == 2"
    rates = survey.measurements.query(copies).set_index("node")["gb_per_s"]
    assert f"2 {rates['a03']:.1f} {rates[peer]:.1f} {rates['a03'] / rates[peer]:.0%}" in section


def test_the_basis_has_checksums_and_gaps(page, fleet):
    assert hashlib.sha256(fleet.read_bytes()).hexdigest() in page
    assert "1 expected node gave no result: a21." in page
    assert "for want of figures: the size sweep; the soak." in page
    assert "No criteria file was given" in page


def test_the_full_profile_has_every_section(report, full):
    page = report(full)
    assert headings(page) == [
        *("Every GPU", "Copy rates", "Near against far", "Alone against together"),
        *("Contention and the PCIe tree", "Pipeline times against their bounds", "Size sweep", "Soak"),
        *("Sensors in the soak", "Latency and health"),
        *("Median of every test", "Nodes", "Basis of the verdict", "Serial numbers", "Signature"),
    ]
    assert "for want of figures" not in page
    assert "GPU 0 1 0 2.0 1 2.0" in text(page), "pairs with far memory are not in the matrix"
    assert "2.8 µs" in chart_text(page, "Copy rate by size")
    assert "no link changed" in chart_text(page, "Duplex rate")


def test_latency_health_load_and_settings_reach_the_page(report, linksurvey):
    scenario = nodes("n[1-2]") + nodes("n3", governor="powersave")
    scenario += faulty("n2", "health", event="ecc", count=4, gpus=[1])
    scenario += faulty("n3", "busy-host", socket=0, count=6, factor=1)
    page = report(linksurvey.simulate(scenario, "--soak", 2, "--heat"))
    for words in (
        "Latency, near, ns 1200 1200 Latency, far, ns 1320 1320",
        "Power, W 690 690",
        "Uncorrected ECC errors 0 4 n2 GPU 1",
        "Processors that others used 0 6 n3 GPU 0",
        "CPU governor performance on n[1-2] powersave on n3",
        "NUMA balancing 0",
        "A compute load heated the cards",
    ):
        assert words in text(page)
    assert "latency" not in text(page).split("Median of every test")[1].split("Basis")[0]
    assert "core clock, MHz" in chart_text(page, "Sensors of the GPUs")


def test_a_link_that_drops_in_the_soak_is_found(full):
    rows = load(full).measurements.query("test == 'soak'").copy()
    last = (rows["gpu"] == 1) & (rows["at_seconds"] == rows["at_seconds"].max())
    rows.loc[last, "link_width"] = 8
    (dropped,) = soak_steps(rows).query("link_dropped").itertuples()
    assert (dropped.gpu, dropped.gb_per_s) == (1, pytest.approx(rows.loc[last, "gb_per_s"].sum()))
    assert dropped.seconds == pytest.approx(5, abs=0.5)


def test_one_real_gpu_has_no_mark_and_no_empty_section(report, linksurvey):
    survey = linksurvey.simulate('[[nodes]]\nnames = "vm"\nsockets = 1\ngpus = 1\n')
    with h5py.File(survey, "r+") as file:
        file.attrs["simulated"] = 0
        file["nodes"]["simulated"] = 0
    page = report(survey)
    assert "SIMULATED" not in page + chart_text(page, "Distribution of copy rates")
    assert not {"Near against far", "Alone against together", "For the vendor"} & set(headings(page))
    assert "figures: near against far; alone against together; the contention matrix" in page
    assert "one NUMA node" in page


def test_a_survey_in_which_no_node_reported(report, linksurvey, tmp_path):
    (tmp_path / "parts").mkdir()
    linksurvey("merge", "parts", "--expect", "n[1-3]", "-o", "empty.h5")
    page = text(report("empty.h5"))
    assert "3 incomplete" in page and "3 expected nodes gave no result: n[1-3]" in page


def test_the_latest_job_gives_the_figures_and_the_earlier_failure_stays(report, linksurvey):
    before = linksurvey.simulate(TWO_GPUS + NARROW, "--tests", "copy", name="before")
    after = linksurvey.simulate(TWO_GPUS, "--tests", "copy", name="after")
    page = report(after, before)
    assert heat_cells(page, "n1") == ["", ""] and "For the vendor" not in headings(page)
    assert "Failed in an earlier job , and not in the latest: n1." in text(page)
    assert re.search(r"n1 Pass simulated 2 26.0 25.0 Earlier, in job \S+ fail \(link-degraded\)", text(page))


def test_a_repeat_in_the_same_job_does_not_hide_the_bad_figure(report, linksurvey):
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
    assert heat_cells(page, "n1") == ["", "s4 fail"]
    assert "Job 4711, 2 runs" in vendor_section(page, "n1")


def test_a_verdict_with_only_the_required_fields_is_shown_as_it_is(report, linksurvey):
    """It passes the slow node and fails the sound one, and the report does not argue."""
    survey = linksurvey.simulate(TWO_GPUS + NARROW, "--tests", "copy")
    finding = {"code": "slow-link", "severity": "fail", "gpus": [0], "message": "Said to be slow."}
    nodes = [
        {"name": "n1", "partition": "simulated", "status": "pass", "findings": []},
        {"name": "n2", "partition": "simulated", "status": "fail", "findings": [finding]},
    ]
    page = report(
        survey, "--verdict", linksurvey.write("v.json", json.dumps({"simulated": True, "nodes": nodes}))
    )
    assert (heat_cells(page, "n1"), heat_cells(page, "n2")) == (["", "s4"], ["fail", ""])
    section = vendor_section(page, "n2")
    assert "Said to be slow." in section and "good peer is n1" in section and "nvbandwidth" in section
    assert "node names only" in page and "does not say whether a criteria file was used" in page
    assert "floor" not in chart_text(page, "Distribution of copy rates")


def test_criteria_and_waivers_stay_visible(report, linksurvey):
    survey = linksurvey.simulate(TWO_GPUS + NARROW, "--tests", "copy")
    waiver = '[[waiver]]\r\nnodes = "n1"\r\ncode = "link-degraded"\r\nreason = "Riser <7> is on order"\r\n'
    criteria = linksurvey.write("criteria.toml", waiver)
    page = text(report(survey, "--criteria", criteria))
    assert "1 by waiver" in page and "1 of those that passed did so with the waivers above" in page
    assert "2 passed" in page and "Waived on n1: PCIe link degraded. Riser <7> is on order" in page
    assert hashlib.sha256(criteria.read_bytes()).hexdigest() in page
    assert '[[waiver]] nodes = "n1" code = "link-degraded"' in page
