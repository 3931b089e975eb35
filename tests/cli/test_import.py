"""`linksurvey import`, on what nvbandwidth itself can print."""

import json

import pytest
from support.nvbandwidth_logs import (
    COPIES,
    DUPLEX,
    HEADER,
    NO_DEVICE,
    NOTE,
    UNIT,
    Imported,
    json_log,
    log,
    statuses,
)
from support.program import ROOT

HELD = ("incomplete", "fail")
UNCLOSED = log().replace(NOTE, "")
ALL_WAIVED = [{"name": "all_to_one_write_ce", "status": "Waived"}]
FORMS = {
    "text": log(),
    "from Windows": log().replace("\n", "\r\n").encode("utf-16"),
    "through two terminals": log().replace("\n", "\r\r\n"),
    "pasted from a web page": log().replace("  ", "\u00a0 "),
    "verbose": "$ ./nvbandwidth -v\n"
    + log().replace("_ce.\n", "_ce.\n\tSample 0: Host -> Device 0: 25.01 GB/s\n"),
    "blank after the unit": log().replace("(GB/s)", "(GB/s) "),
    "among other tools": "=== lspci ===\nfoo\n=== burn ===\nDevice 0: Other\n"
    + log()
    + "=== dmesg ===\nan error\n",
    "after --version": "+ nvbandwidth --version\n" + HEADER + log(),
    "after --list": HEADER + "Index, Name:\n\tDescription\n0, host_to_device_memcpy_ce:\n" + log(),
    "with waived tests": log().replace(NOTE, "Waived: \nWaived all_to_one_read_ce: one GPU\n" + NOTE),
    "JSON": json_log(),
    "JSON with numbers": json_log(matrix=[[25, 24]]),
    "JSON after a call that waived all tests": json_log(testcases=ALL_WAIVED) + json_log(),
    "JSON on one line": json.dumps([json.loads(json_log())]),
    "JSON with a blank after the unit": json_log(unit=UNIT + " "),
    "JSON among warnings": 'Warning: old driver\n{"level": "info"}\n' + json_log() + "Connection closed.\n",
    "JSON around a warning": json_log().replace('\t\t"testcases"', 'Warning: slow\n\t\t"testcases"'),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_rates(linksurvey, form):
    survey = Imported(linksurvey, {"log.txt": FORMS[form]}, "--partition", "factory")
    assert (survey.names, survey.failures) == (["n1"], {})
    assert survey.rates() == survey.rates(direction="d2h") == {"n1": [25, 24]}
    assert [gpu["pci"] for gpu in survey.runs[0]["gpus"]] == ["0000:1a:00.0", "0000:1b:00.0"]
    row = linksurvey.rows(survey.survey)[0]
    assert [row[key] for key in ("label", "partition", "driver", "time")] == [
        "nvbandwidth v0.8",
        "factory",
        "550.54.15",
        "",
    ]


@pytest.mark.parametrize(
    ("printed", "stored"), [("12040", "12.4"), ("13.0 (13000)", "13.0"), ("13.1", "13.1")]
)
def test_the_cuda_version_is_read_in_each_form(linksurvey, printed, stored):
    (run,) = Imported(linksurvey, {"log.txt": log().replace("12040", printed)}).runs
    assert run["cuda_version"] == stored


def test_latency_is_read_in_nanoseconds(linksurvey):
    text = log(rates=(1198.5, 1250), tests=["host_device_latency_sm"])
    rows = Imported(linksurvey, {"log.txt": text.replace("(GB/s)", "(ns)")}).rows
    assert [row["latency_seconds"] for row in rows] == pytest.approx([1198.5e-9, 1250e-9])
    assert "not given in ns" in linksurvey.refuses(
        "import", linksurvey.write("rate.txt", text), "-o", "no.h5"
    )


def test_gpus_are_put_in_bus_order(linksurvey):
    assert Imported(linksurvey, {"log.txt": log().replace(":1a:", ":c1:")}).rates() == {"n1": [24, 25]}


def test_a_factory_s_logs_get_peers_and_a_verdict(linksurvey):
    logs = [log(f"n{number}", (25 + number / 100, 12.0 if number == 3 else 25.0)) for number in range(8)]
    survey = Imported(linksurvey, {"first.txt": "".join(logs[:4]), "second.txt": "".join(logs[4:])}).survey
    nodes = linksurvey.json("check", survey, status=None)["nodes"]
    assert [node["name"] for node in nodes if node["status"] != "pass"] == ["n3"]
    assert nodes[3]["status"] in HELD
    assert nodes[3]["findings"][0]["gpus"] == [1]
    assert "imported from nvbandwidth" in nodes[0]["class"]


def test_a_factory_s_log_does_not_stand_in_for_a_survey_that_was_expected(linksurvey):
    logs = Imported(linksurvey, {"n7.txt": log("n7")}).survey
    site = ROOT / "tests" / "fixtures" / "h100" / "middling-host.h5"
    verdict = linksurvey.json("check", logs, site, "--expect", "n7", "--node", "n7", status=3)
    assert "only an imported log" in verdict["nodes"][0]["findings"][0]["message"]


@pytest.mark.parametrize("host", ["n1", None])
def test_calls_with_one_test_each_make_one_run(linksurvey, host):
    calls = [log(host, (20 + index, 10), [test]) for index, test in enumerate([*COPIES, *DUPLEX])]
    survey = Imported(linksurvey, {"n1.txt": "".join(calls) + log(host, tests=["all_to_one_write_ce"])})
    assert (survey.names, survey.failures) == (["n1"], {})
    assert survey.rates("duplex") == {"n1": [22, 10]}
    assert survey.rates("duplex", direction="d2h") == {"n1": [23, 10]}


@pytest.mark.parametrize("order", [(0, 1, 0, 1), (0, 0, 1, 1)])
def test_repeated_calls_in_separate_files_are_paired_in_any_order(linksurvey, order):
    survey = Imported(linksurvey, {f"{n}.txt": log(tests=[DUPLEX[test]]) for n, test in enumerate(order)})
    assert survey.names == ["n1", "n1"]
    assert {row["status"] for row in survey.rows if row["scope"] == "solo"} == {"ok"}
    assert "repeats of one node: n1" in survey.remarks


def test_calls_with_one_gpu_each_make_one_run(linksurvey):
    calls = [log(rates=[rate], first_bus=0x20 - gpu) for gpu, rate in enumerate([25, 6, 24])]
    survey = Imported(linksurvey, {"log.txt": "".join(calls)})
    assert (survey.names, survey.rates()) == (["n1"], {"n1": [24, 6, 25]})


def test_a_repeat_of_one_gpu_leaves_no_gap(linksurvey):
    survey = Imported(linksurvey, {"all.txt": log(), "one.txt": log(rates=[24.5], first_bus=0x1B)})
    assert [row["gpu"] for row in survey.rows if row["gb_per_s"] == 24.5] == [1, 1]
    assert {row["reason"] for row in survey.rows if row["scope"] == "solo" and row["status"] != "ok"} == {
        "nvbandwidth measured this GPU only in another run"
    }
    assert statuses(linksurvey, survey.survey) == {"n1": "pass"}


MATRIX = (
    "Running device_to_device_memcpy_read_ce.\nGPU(row) -> GPU(column) (GB/s)\n   0   1\n 0  N/A  300.00\n"
)
GAPS = {
    "a GPU left out": log(rates=(25.0, "N/A")),
    "a GPU lost between calls": log(tests=COPIES[:1]) + log(rates=[25.0], tests=COPIES[1:]),
    "an unlisted GPU lost between calls": log(None, tests=COPIES[:1]) + log(None, [25.0], COPIES[1:]),
    "cut in a number": log()[: log().rindex("24.00") + 1],
    "cut in a row": log()[: log().rindex("24.00")] + "\n",
    "cut in a test between GPUs": UNCLOSED + MATRIX,
    "cut before the first test": log()[: log().index("Running")],
    "a crash": UNCLOSED + "Running all_to_one_write_ce.\nSegmentation fault (core dumped)\n",
    "an error in JSON": json_log(error="[CUDA_ERROR_UNKNOWN]"),
    "a later call that did not start": log(tests=COPIES[:1]) + HEADER + NO_DEVICE,
}


@pytest.mark.parametrize("gap", GAPS)
def test_a_log_with_a_gap_never_passes(linksurvey, gap):
    survey = Imported(linksurvey, {"n1.txt": GAPS[gap]}, "--node", "n1").survey
    assert statuses(linksurvey, survey)["n1"] in HELD


def test_a_log_that_ends_between_tests_is_told_by_its_peers(linksurvey):
    killed = log("n2", tests=COPIES[:1]).replace(NOTE, "")
    files = {"a.txt": log("n1"), "b.txt": killed, "c.txt": log("n3", tests=COPIES[:1])}
    assert list(Imported(linksurvey, files).failures) == ["n2"]


PTX = "[cudaErrorUnsupportedPtxVersion] the provided PTX was compiled with an unsupported toolchain."
MISMATCH = "NVML_ERROR: [Driver/library version mismatch] in expression nvmlInit()"
LOADER = "./nvbandwidth: error while loading shared libraries: libcuda.so.1: cannot open shared object file"
NOT_STARTED = {
    "only the error": (NO_DEVICE, "in expression cuInit(0)", "CUDA_ERROR_NO_DEVICE"),
    "header and error": (HEADER + NO_DEVICE, "in expression cuInit(0)", "CUDA_ERROR_NO_DEVICE"),
    "error and header": (NO_DEVICE + HEADER, "in expression cuInit(0)", "CUDA_ERROR_NO_DEVICE"),
    "only the header": (HEADER, "with no error message", ""),
    "JSON": (json_log(None, testcases=[], error=NO_DEVICE), "cuInit(0)", "CUDA_ERROR_NO_DEVICE"),
    "driver": (HEADER + MISMATCH + " in main() : a.cpp:1\n", MISMATCH, "Driver/library version mismatch"),
    "build": (log("n3", tests=[]).replace(NOTE, PTX), PTX, "cudaErrorUnsupportedPtxVersion"),
    "loader": (LOADER + "\n", LOADER, ""),
    "shell": ("bash: line 1: nvbandwidth: command not found\n", "command not found", ""),
    "ssh": ("ssh: connect to host n3 port 22: No route to host\n", "No route to host", ""),
    "long message": (PTX + " word" * 200, " word ...", "cudaErrorUnsupportedPtxVersion"),
}


@pytest.mark.parametrize("case", NOT_STARTED)
def test_a_node_on_which_nvbandwidth_did_not_start_is_kept_with_its_error(linksurvey, case):
    content, end_of_reason, start_error = NOT_STARTED[case]
    survey = Imported(linksurvey, {"n1.txt": log(), "n3.txt": content})
    assert survey.names == ["n1", "n3"]
    assert survey.failures["n3"].startswith("nvbandwidth did not start: ")
    assert survey.failures["n3"].endswith(end_of_reason)
    assert survey.runs[1]["cuda_start_error"] == start_error
    assert survey.failures["n3"] in survey.remarks
    assert statuses(linksurvey, survey.survey) == {"n1": "pass", "n3": "incomplete"}


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (
            " Invalid value when checking the pattern at 0x7f00\n Current offset : 64\n",
            "nvbandwidth found wrong data in all_to_one_write_ce",
        ),
        (
            "[CUDA_ERROR_ECC_UNCORRECTABLE] ECC error in expression cuCtxSynchronize() in run() : a.cpp:9\n",
            "nvbandwidth stopped with an error in all_to_one_write_ce: "
            "[CUDA_ERROR_ECC_UNCORRECTABLE] ECC error in expression cuCtxSynchronize()",
        ),
    ],
    ids=["wrong data", "CUDA error"],
)
def test_a_good_log_does_not_clear_an_error(linksurvey, error, reason):
    survey = Imported(
        linksurvey, {"a.txt": UNCLOSED + "Running all_to_one_write_ce.\n" + error, "b.txt": log()}
    )
    assert [run["reason"] for run in survey.runs] == [reason, reason]
    assert statuses(linksurvey, survey.survey)["n1"] in HELD


def test_a_whole_repeat_stands_beside_a_log_that_was_cut_off(linksurvey):
    survey = Imported(linksurvey, {"a.txt": GAPS["cut in a number"], "b.txt": log()})
    assert [run["ending"] for run in survey.runs] == ["cut-off", "finished"]


def nested(start=""):
    return start + "[" * (15 << 20)


UNUSABLE = {
    "empty": (lambda: "", "not nvbandwidth's"),
    "binary": (lambda: b"\x89HDF\r\n\x1a\n\0\0", "not nvbandwidth's"),
    "other JSON": (lambda: '{"results": []}', "not nvbandwidth's"),
    "brackets": (lambda: nested("{"), "not nvbandwidth's"),
    "bandwidthTest": (lambda: "[CUDA Bandwidth Test] - Starting...\n Device 0: Example\n", "bandwidthTest"),
    "sums": (lambda: "SUM host_to_device_memcpy_ce 802.86\n", "no rate for any single GPU"),
    "other tests": (lambda: log("bad", tests=["all_to_one_write_ce"]), "no test between host and GPU"),
    "waived tests": (lambda: json_log("bad", testcases=ALL_WAIVED), "no test between host and GPU"),
    "comma": (lambda: log("bad").replace("25.00", "25,00"), "'25,00' is not a rate"),
    "infinite": (lambda: log("bad").replace("25.00", "  inf"), "is not a rate"),
    "short row": (lambda: log("bad").replace("     24.00", ""), "1 values for 2 GPUs"),
    "unit": (lambda: log("bad").replace("(GB/s)", "(MB/s)"), "not given in GB/s"),
    "MPI": (lambda: HEADER + "Process 0 (n1): device 0: Example\n", "several nodes under MPI"),
    "perf": (lambda: HEADER + "&&&& PERF nvbandwidth/device_local_copy/GPU0/GPU0 9 +GB/s\n", "perf format"),
    "cut JSON": (lambda: json_log()[:200], "cut off or damaged"),
    "two rows": (lambda: json_log("bad", [["1", "2"], ["3", "4"]]), "not one row"),
    "GPUs": (lambda: log("bad", [25.0] * 65), "limit of 64 GPUs"),
    "runs": (lambda: log() * 2001, "limit of 2000 runs"),
    "calls": (lambda: HEADER * 10_001, "limit of 10000 calls"),
    "hosts": (lambda: f"{'-' * 16}\nn[1-20000]\n{'-' * 16}\n" + HEADER, "limit of 10000 calls or hosts"),
    "bytes": (lambda: " " * (17 << 20), "limit of 16 MiB"),
    "lines": (lambda: "x\n" * 1_000_001, "limit of 1000000 lines"),
    "depth": (lambda: nested('{"nvbandwidth": {"testcases": '), "limit of 16 levels"),
    "values": (lambda: '{"nvbandwidth": {"testcases": [' + "{}," * 200_000, "limit of 200000 values"),
}


@pytest.mark.parametrize("case", UNUSABLE)
def test_an_unusable_log_alone_is_refused_and_nothing_is_written(linksurvey, tmp_path, case):
    make, cause = UNUSABLE[case]
    file = linksurvey.write("bad.txt", make())
    message = linksurvey.refuses("import", "bad.txt", "-o", "out.h5")
    assert "bad.txt" in message
    assert cause in message
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.parametrize("case", UNUSABLE)
def test_an_unusable_log_does_not_stop_the_others(linksurvey, case):
    make, cause = UNUSABLE[case]
    survey = Imported(linksurvey, {"bad.txt": make(), "good.txt": log("n2")})
    assert survey.rates() == {"n2": [25, 24]}
    assert cause in survey.failures["bad"]
    assert cause in survey.remarks
    assert statuses(linksurvey, survey.survey) == {"bad": "incomplete", "n2": "pass"}


def test_damage_is_reported_with_its_line(linksurvey):
    text = log().replace("25.00", "25,00")
    number = 1 + text[: text.index("25,00")].count("\n")
    linksurvey.write("bad.txt", text)
    assert f"bad.txt:{number}: '25,00'" in linksurvey.refuses("import", "bad.txt", "-o", "out.h5")


@pytest.mark.parametrize(
    "damaged",
    [log("n2").replace("25.00", "2x.00"), log("n2")[: log("n2").index("24.00") + 1], json_log("n2")[:150]],
    ids=["a wrong value", "cut in a line", "cut JSON"],
)
@pytest.mark.parametrize("write", [log, json_log])
def test_a_damaged_log_does_not_stop_the_others_in_its_file(linksurvey, damaged, write):
    survey = Imported(linksurvey, {"all.txt": write("n1") + damaged + write("n3")})
    assert survey.rates() == {"n1": [25, 24], "n3": [25, 24]}
    assert len(survey.failures) == 1
    assert survey.failures.keys().isdisjoint(["n1", "n3"])


def test_wrong_usage_is_refused(linksurvey):
    linksurvey.write("n1.txt", log())
    assert "one of the logs" in linksurvey.refuses("import", "n1.txt", "-o", "n1.txt", "--force")
    assert "typo.txt" in linksurvey.refuses("import", "n1.txt", "typo.txt", "-o", "out.h5")
    assert "--node" in linksurvey.refuses("import", "n1.txt", "-o", "out.h5", "--node", "a,b")
    assert "--model" in linksurvey.refuses("import", "n1.txt", "-o", "out.h5", "--model", "x" * 97)


def test_real_logs_and_our_own_survey_stand_side_by_side(linksurvey, shared):
    ours = shared / "recordings" / "h100-slow-host.h5"
    name = linksurvey.rows(ours)[0]["node"]
    linksurvey("import", shared / "nvbandwidth" / "0.8-1h100.txt", "-o", "theirs.h5", "--node", name)
    groups = linksurvey.json("show", ours, "theirs.h5")["groups"]
    assert sorted("nvbandwidth" in group["class"] for group in groups) == [False, True]
    assert [group["alone"]["h2d"] for group in groups] == pytest.approx([38.3, 38.3], rel=0.05)
    assert len(linksurvey.json("compare", ours, "theirs.h5")["groups"]) == 2
    alone, both = (
        linksurvey.json("check", ours, *more, status=None)["nodes"][0] for more in ([], ["theirs.h5"])
    )
    assert (both["job"], both["status"]) == (alone["job"], alone["status"])


@pytest.mark.parametrize(
    ("name", "gpus", "total"), [("0.2-8h800.txt", 8, 358.66), ("0.8-4rtx5090.json", 4, 152.417)]
)
def test_a_real_log_s_node_total_is_its_own_sum(linksurvey, shared, name, gpus, total):
    linksurvey("import", shared / "nvbandwidth" / name, "-o", "out.h5")
    (group,) = linksurvey.json("show", "out.h5")["groups"]
    assert (group["gpus_per_node"], group["node_total"]["d2h"]) == (gpus, pytest.approx(total, abs=0.02))
