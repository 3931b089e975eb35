"""What the pages on the verdict show is what the program prints."""

import re
import textwrap

from support.manual import blocks_by_heading
from support.nvbandwidth_logs import NO_DEVICE, log
from support.program import ROOT

DOCS = ROOT / "docs"


def words_by_line(text):
    return [line.split() for line in text.splitlines()]


def test_the_rows_of_the_worked_example_are_printed(linksurvey):
    linksurvey("simulate", ROOT / "examples" / "slow-gpu.toml", "-o", "slow-gpu.h5")
    printed = words_by_line(linksurvey("check", "slow-gpu.h5", "--explain", "gpu03", status=1).stdout)
    shown = words_by_line(blocks_by_heading(DOCS / "findings.md")["A worked example"][-1])
    assert len(shown) == 4 and [row for row in shown if row not in printed] == []


def test_the_finding_on_the_real_slow_host_is_quoted_exactly(jobs):
    quoted = " ".join(re.findall(r"^> (.*)", (DOCS / "causes.md").read_text(), re.MULTILINE))
    node = jobs.judge(ROOT / "tests" / "fixtures" / "h100" / "slow-host.h5")["vm"]
    assert quoted and quoted in node["findings"][0]["seen"]


def test_every_finding_code_is_explained():
    source = (ROOT / "include" / "linksurvey" / "diagnose" / "finding.hpp").read_text()
    codes = re.findall(r'"([a-z-]+)"', re.search(r"enum_names\(FindingCode.*?;", source, re.DOTALL).group())
    explained = re.findall(r"^\| `([a-z-]+)` \|", (DOCS / "causes.md").read_text(), re.MULTILINE)
    assert sorted(explained) == sorted(codes)


def test_the_session_on_the_import_page_is_real(linksurvey):
    outputs = {"n1": log(None), "n2": log(None), "n3": NO_DEVICE, "n4": log(None)}
    linksurvey.write("all.txt", "".join(textwrap.indent(text, f"{node}: ") for node, text in outputs.items()))
    printed = linksurvey("import", "all.txt", "-o", "factory.h5").stderr.splitlines()
    shown = re.findall(r"^    (linksurvey: .*)", (DOCS / "import.md").read_text(), re.MULTILINE)
    assert len(shown) == 2 and [line for line in shown if line not in printed] == []


def test_the_contract_on_the_delivery_page_fails_only_the_nodes_that_miss_it(jobs, linksurvey):
    (contract,) = re.findall(r"```toml\n(.*?)```", (DOCS / "delivery.md").read_text(), re.DOTALL)
    linksurvey("simulate", ROOT / "examples" / "delivery.toml", "-o", "week.h5")
    # The slow GPU of gpu19 uploads 45.8 GB/s.
    assert jobs.judge("week.h5", criteria=contract)["gpu19"]["status"] == "fail"
    assert jobs.judge("week.h5", criteria=contract.replace("= 50", "= 45"))["gpu19"]["status"] == "warn"


def test_the_summary_of_the_delivery_leaves_out_the_gpu_that_was_in_use(linksurvey):
    """Another process halves the kernels of one GPU of gpu26."""
    summary = linksurvey("simulate", ROOT / "examples" / "delivery.toml", "-o", "week.h5").stdout
    lowest, highest = re.search(r"device-copy kernel .* (\d+) to (\d+)", summary).groups()
    assert int(lowest) > 0.9 * int(highest)
