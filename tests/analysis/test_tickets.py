"""The tickets for a vendor, and what a report on chosen nodes keeps to itself."""

import base64
import os
import re
import subprocess

import h5py
import pytest
from linksurvey import load
from linksurvey.report.verdict import parse_verdict
from support.checks import floors
from support.fleet import editing, faulty, nodes, slowed, waiver
from support.report_text import text

FAILED = ["gh07", "gh21", "hgx017", "hgx033", "hgx044", "hgx051", "pcie04", "pcie13", "pcie23", "pcie28"]
CRITERIA = """
[[class]]
model = "Ours"
floors = { "copy h2d alone near" = 51.5 }

[[class]]
model = "Rival"
floors = { "copy h2d alone near" = 43.21 }
"""


@pytest.fixture
def tickets(mixed_page):
    return mixed_page.parent / "tickets"


def both_forms(folder, name):
    """The words of the HTML ticket and of the plain one."""
    page, plain = ((folder / f"{name}.{suffix}").read_text(encoding="utf-8") for suffix in ("html", "txt"))
    return text(page), " ".join(plain.split())


def with_embedded_data(path):
    markup = path.read_text(encoding="utf-8")
    images = [base64.b64decode(data).decode() for data in re.findall(r'base64,([^"]*)"', markup)]
    return "\n".join([re.sub(r'base64,[^"]*"', "", markup), *images])


def test_each_failed_node_gets_one_ticket_that_names_no_other_node(tickets):
    assert sorted(os.listdir(tickets)) == [
        f"{name}.{suffix}" for name in FAILED for suffix in ("html", "txt")
    ]
    for path in tickets.iterdir():
        assert set(re.findall(r"(?<![\w-])(?:gh|hgx|pcie)[\[\d]+", with_embedded_data(path))) == {path.stem}


def test_a_ticket_stands_on_its_own(tickets, mixed, linksurvey):
    survey = load(mixed)
    gpu = survey.gpus.query("node == 'hgx017' and gpu == 5").iloc[0]
    hop = survey.hops.query("node == 'hgx017' and gpu == 5 and depth == 0").iloc[0]
    (node,) = linksurvey.json("check", mixed, "--node", "hgx017", status=1)["nodes"]
    failed = [check for check in node["checks"] if check["status"] == "fail"]
    assert node["failed_checks"] == failed
    (upload,) = (check for check in failed if check["quantity"] == "copy h2d alone near")

    for ticket in both_forms(tickets, "hgx017"):
        assert "SIMULATED" in ticket and "must be gen5x16. It was gen5x8." in ticket
        assert (
            "on GPU 5, must be at least {limit:.2f} GB/s. It was {value:.2f} GB/s".format(**upload) in ticket
        )
        assert f"Chassis serial {survey.nodes.query('node == @gpu.node').iloc[0]['serial']}" in ticket
        assert f"5 {gpu['slot']} {gpu['pci']} {gpu['serial']} {gpu['uuid']}" in ticket
        assert f"{gpu['pci']} {hop['upper_pci']} gen5x8 gen5x16" in ticket
        assert f"lspci -vv -s {hop['upper_pci']}" in ticket
        for check in (check for check in failed if check["metric"]):
            assert "{value:.2f} GB/s at least {limit:.2f} GB/s".format(**check) in ticket
            assert "The limit is 90% of the {reference:.2f} GB/s that ".format(**check) in ticket
        assert "GPU link gen5x16 on GPUs 0-4,6-7; gen5x8 on GPU 5" in ticket
        assert re.search(
            r"attempts gave [\d.]+ and [\d.]+ GB/s\. It counts as confirmed, because \d+ of \d+ related",
            ticket,
        )
        assert ticket.count("The attempts gave") == 1  # The other rates follow from the same link.


def test_a_finding_quotes_a_limit_as_the_number_to_beat_does(tickets):
    for name in ("hgx033", "pcie04", "pcie13"):
        for ticket in both_forms(tickets, name):
            limit = re.search(r"must be at least ([\d.]+) GB/s", ticket)[1]
            assert f"under the limit of {limit}. " in ticket
            assert not re.search("peers|Other nodes", ticket)


def test_the_retest_leaves_out_what_only_warned(report, linksurvey, tmp_path):
    slow = slowed("n2", 0.5, gpus=[1], tests=["copy"]) + slowed("n2", 0.93, gpus=[0], tests=["device-copy"])
    survey = linksurvey.simulate(nodes("n[1-6]") + slow)
    report(survey, "--tickets", "tickets")
    for ticket in both_forms(tmp_path / "tickets", "n2"):
        assert "the warning limit" in ticket and "--tests copy --placement" in ticket


def test_every_ticket_has_a_number_to_beat_and_a_command(tickets):
    for name in FAILED:
        for ticket in both_forms(tickets, name):
            assert re.search(r"(?i)numbers? to beat .{,60} must [^\N{EN DASH}]+?\. ", ticket), name
            assert re.search("To reproduce.*(nvbandwidth|lspci)", ticket), name


@pytest.fixture
def retest(linksurvey, binary, tmp_path):
    """Returns a function that runs the commands of n2's ticket for after the repair, on a simulated node."""

    def run(scenario):
        ticket = (tmp_path / "tickets" / "n2.txt").read_text()
        commands = re.search(r"AFTER THE REPAIR.*?\n\n(.*?)\n\n", ticket, re.DOTALL)[1]
        linksurvey.write("n2.toml", scenario)
        simulated = f'linksurvey() {{ [ $1 != run ] || set -- "$@" --simulate n2.toml; "{binary}" "$@"; }}\n'
        return subprocess.run(
            ["sh", "-c", simulated + commands],
            cwd=tmp_path,
            env=linksurvey.environment({"LINKSURVEY_REPEAT_PAUSE": "0"}),
            capture_output=True,
            text=True,
        )

    return run


def test_the_commands_for_after_the_repair_print_the_number_to_beat(report, linksurvey, retest):
    scenario = nodes("n[1-3]") + faulty("n2", "link", link="gen5x8", gpus=[1])
    report(linksurvey.simulate(scenario, "--profile", "quick"), "--tickets", "tickets")
    done = retest(nodes("n2"))
    assert done.returncode == 0, done.stderr
    assert re.search(r"gpu 1 +copy h2d alone near +55\.00", done.stdout)


@pytest.mark.parametrize(
    ("broken", "criteria"),
    [
        (nodes("n2") + slowed("n2", 0.87), ""),
        (nodes("n2") + slowed("n2", 0.8, gpus=[1], tests=["device-copy"]), ""),
        (nodes("n2") + faulty("n2", "socket-link", factor=0.7, gpus=[1]), ""),
        (nodes("n2", slot="gen4x16", copy=27, duplex=25), ""),
        (nodes("n2", gpus=1), "[[class]]\ngpus = 2\n"),
        (nodes("n2") + slowed("n2", 0.95), floors('"copy h2d" = 54')),
        (nodes("n2") + slowed("n2", 0.95), floors('"copy h2d total" = 108')),
        (nodes("n2") + slowed("n2", 0.95), floors('"copy h2d together" = 54')),
        (nodes("n2", memory=180), floors('"host-memory read" = 185')),
        (nodes("n2", slot="gen5x8", copy=27, duplex=25), '[[class]]\nhops = ["gen5x16"]\npeers = "warn"\n'),
    ],
    ids=["all-slow", "inside", "far", "slot", "lost-gpu", "floor", "total", "together", "memory", "hops"],
)
def test_the_retest_fails_until_the_node_is_repaired(report, linksurvey, retest, broken, criteria):
    """Tested alone and without the ticket's limits, none of these nodes would fail."""
    options = ["--criteria", linksurvey.write("site.toml", criteria)] if criteria else []
    surveys = [linksurvey.simulate(nodes("n[1,3-6]") + broken, name=f"run{n}") for n in range(3)]
    report(*surveys, *options, "--tickets", "tickets")
    assert retest(broken).returncode == 1
    assert retest(nodes("n2")).returncode == 0


def test_the_retest_fails_if_only_the_number_to_beat_is_repaired(report, linksurvey, retest):
    report(linksurvey.simulate(nodes("n[1-6]") + slowed("n2", 0.8, gpus=[1])), "--tickets", "tickets")
    assert retest(nodes("n2") + slowed("n2", 0.8, gpus=[1], tests=["kernel-copy"])).returncode == 1


def test_the_retest_fails_if_the_slow_card_was_only_moved(report, linksurvey, retest):
    report(linksurvey.simulate(nodes("n[1-6]") + slowed("n2", 0.8, gpus=[1])), "--tickets", "tickets")
    done = retest(nodes("n2") + slowed("n2", 0.8, gpus=[0]))
    assert done.returncode == 1
    # The ticket's floors cover these rates, so the verdict must not say that they are not judged.
    assert "There is no similar node" in done.stdout
    assert "only a loose limit" not in done.stdout and "can only warn" not in done.stdout


def test_the_retest_rules_out_the_uplink_as_the_ticket_does(report, linksurvey, retest, tmp_path):
    hardware = {"nic": 48, "uplink_link": "gen5x16"}
    slow = slowed("n2", 0.8, gpus=[1])
    report(linksurvey.simulate(nodes("n[1-6]", **hardware) + slow), "--tickets", "tickets")
    assert all("The uplink is ruled out" in ticket for ticket in both_forms(tmp_path / "tickets", "n2"))
    assert "The uplink is ruled out" in retest(nodes("n2", **hardware) + slow).stdout


def test_the_retest_fails_if_the_repair_lost_a_card(report, linksurvey, retest):
    report(linksurvey.simulate(nodes("n2") + faulty("n2", "corrupt", gpus=[1])), "--tickets", "tickets")
    assert retest(nodes("n2", gpus=1)).returncode == 1
    assert retest(nodes("n2")).returncode == 0


def test_the_retest_holds_each_gpu_to_its_own_limit(report, linksurvey, retest, tmp_path):
    by_design = slowed("n[1-6]", 0.8, gpus=[0], direction="h2d")
    surveys = [
        linksurvey.simulate(nodes("n[1-6]") + by_design + slowed("n2", 0.8, gpus=[1]), name=f"run{n}")
        for n in range(2)
    ]
    report(*surveys, "--tickets", "tickets")
    assert retest(nodes("n2") + slowed("n2", 0.8)).returncode == 1
    assert retest(nodes("n2") + slowed("n2", 0.8, gpus=[0], direction="h2d")).returncode == 0


def test_a_ticket_names_the_checks_that_its_retest_cannot_judge(report, linksurvey, tmp_path):
    criteria = linksurvey.write("site.toml", '[[class]]\ndriver = "570"\n')
    report(
        linksurvey.simulate(nodes("n2"), "--tests", "copy"), "--criteria", criteria, "--tickets", "tickets"
    )
    for ticket in both_forms(tmp_path / "tickets", "n2"):
        assert 'with that number yourself: Driver version, in the row "node driver".' in ticket


def test_a_ticket_on_link_errors_says_how_many_are_normal(report, linksurvey, tmp_path):
    scenario = nodes("n2") + faulty("n2", "replays", count=5000, gpus=[0])
    report(linksurvey.simulate(scenario, "--tests", "copy"), "--tickets", "tickets")
    for ticket in both_forms(tmp_path / "tickets", "n2"):
        assert re.search(r"That limit was \d\d in this run.* there were 5,000, which is over \d{3}", ticket)
        assert re.search(r"5,000 at most \d{3}, and \d\d after a repair", ticket)
        assert "The repair is proved if" in ticket and "yourself" not in ticket


def test_nothing_of_other_nodes_or_vendors_reaches_a_vendor(report, linksurvey, tmp_path):
    narrow = faulty("ours[1-2]", "link", link="gen5x8", gpus=[1])
    ours = linksurvey.simulate(nodes("ours[1-2]", model="Ours") + narrow, "--tests", "copy", name="ours")
    scenario = nodes("secret[1-4]", model="Ours") + nodes("secret[5-6]", model="Rival")
    scenario += faulty("secret[1,5]", "link", link="gen5x8")
    others = linksurvey.simulate(scenario, "--tests", "copy", name="secret")
    waivers = waiver("secret1", "link-degraded", reason="a secret discount") + waiver("secret9", "outlier")
    criteria = ["--criteria", linksurvey.write("criteria.toml", CRITERIA + waivers)]

    assert "secret discount" in report(ours, others, *criteria, "--tickets", "tickets")
    report(ours, others, *criteria, "--node", "ours[1-2]", output="two.html")
    report(ours, others, *criteria, "--node", "ours1", "--details", output="one.html")
    report(ours, *criteria, "--node", "ours[1-2]", output="all.html")
    for name in ("tickets/ours1.html", "tickets/ours1.txt", "two.html", "one.html", "all.html"):
        content = with_embedded_data(tmp_path / name)
        assert "51.5" in content and not re.search(r"secret|Rival|43\.21\b", content), name


def test_a_folder_with_old_tickets_needs_force(report, slow_host, tmp_path):
    (tmp_path / "tickets").mkdir()
    (tmp_path / "tickets" / "vm.txt").write_text("sent")
    assert "tickets is not empty" in report(slow_host, "--tickets", "tickets", status=2)
    assert os.listdir(tmp_path) == ["tickets"] and (tmp_path / "tickets" / "vm.txt").read_text() == "sent"
    report(slow_host, "--tickets", "tickets", "--force")
    assert (tmp_path / "tickets" / "vm.txt").read_text().startswith("Fault report for vm")


def test_a_name_with_a_slash_stays_in_the_folder(report, linksurvey, tmp_path):
    survey = linksurvey.simulate(nodes("n1") + faulty("n1", "corrupt"), "--tests", "copy")
    for table in ("nodes", "expected"):
        with editing(survey, table) as rows:
            rows["name"] = b"../n1"
    report(survey, "--tickets", "tickets")
    assert sorted(os.listdir(tmp_path / "tickets")) == ["..%2Fn1.html", "..%2Fn1.txt"]


def test_a_ticket_on_c2c_errors_does_not_speak_of_pcie(report, linksurvey, tmp_path):
    scenario = nodes("n1", link="c2c") + faulty("n1", "health", event="pcie-errors", count=100_000, gpus=[0])
    survey = linksurvey.simulate(scenario, "--tests", "copy")
    report(survey, "--tickets", "tickets")
    for ticket in both_forms(tmp_path / "tickets", "n1"):
        assert "nvidia-smi c2c -e" in ticket and not re.search("lspci|PCIe", ticket)


def test_a_ticket_lists_no_pcie_path_for_copies_that_do_not_cross_it(report, linksurvey, tmp_path):
    """A real Grace GPU has one PCIe lane, and a simulated one has none. So this gives a PCIe GPU C2C."""
    scenario = nodes("n1") + faulty("n1", "scale", factor=0.3, gpus=[0])
    survey = linksurvey.simulate(scenario, "--tests", "copy")
    report(survey, "--tickets", "pcie", "--force")
    with editing(survey, "gpus") as rows:
        rows["host_link"] = h5py.check_enum_dtype(rows.dtype["host_link"])["c2c"]
    report(survey, "--tickets", "c2c", "--force")
    assert all("Upstream end" in ticket for ticket in both_forms(tmp_path / "pcie", "n1"))
    for ticket in both_forms(tmp_path / "c2c", "n1"):
        assert "slow-link" in ticket and "Upstream end" not in ticket


def test_without_uuids_the_ticket_says_that_the_command_tests_all_gpus(report, linksurvey, tmp_path):
    scenario = nodes("n1") + faulty("n1", "scale", factor=0.3, gpus=[1])
    survey = linksurvey.simulate(scenario, "--tests", "copy")
    with editing(survey, "gpus") as rows:
        rows["uuid"] = b""
    report(survey, "--tickets", "tickets")
    for ticket in both_forms(tmp_path / "tickets", "n1"):
        assert "CUDA_DEVICE_ORDER=PCI_BUS_ID nvbandwidth" in ticket and "GB/s for all GPUs" in ticket


def test_the_retest_beside_a_drive_has_one_folder_and_explains_it(report, linksurvey, tmp_path):
    scenario = linksurvey.write("node.toml", nodes("n1", nic=48, drive=13))
    criteria = linksurvey.write("criteria.toml", floors('"beside drive d2h" = 100'))
    linksurvey(
        "run", "--simulate", scenario, "--scratch", ".", "--criteria", criteria, "-o", "n1.h5", status=None
    )
    report(tmp_path / "n1.h5", "--criteria", criteria, "--tickets", "tickets")
    for ticket in both_forms(tmp_path / "tickets", "n1"):
        assert ticket.count("--scratch") == 1
        assert "Replace FOLDER with" in ticket and "Replace COMMAND" not in ticket


def test_a_check_on_a_link_keeps_its_note(jobs, linksurvey):
    survey = jobs.run(nodes("n1") + faulty("n1", "link", link="gen5x8", gpus=[0]), "--profile", "quick")
    criteria = jobs.options(waiver("n1", "link-degraded"))
    printed = linksurvey("check", survey, *criteria, "--json", status=None).stdout
    (node,) = parse_verdict(printed.encode(), "check").nodes
    (hop,) = (check for check in node.checks if check.quantity == "hop" and check.value == "gen5x8")
    assert hop.note.startswith("waived by line")
