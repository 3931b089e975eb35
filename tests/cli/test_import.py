"""`linksurvey import`, on logs written here in nvbandwidth's formats."""

import json

import pytest

COPIES = ("host_to_device_memcpy_ce", "device_to_host_memcpy_ce")


def log(host="n1.site.example", rates=(25.0, 24.0), tests=COPIES, devices=True):
    lines = ["nvbandwidth Version: v0.8", "CUDA Runtime Version: 12040", "Driver Version: 550.54.15", ""]
    if devices:
        lines += [host] + [
            f"Device {gpu}: Example (00000000:{0x1A + gpu:02x}:00)" for gpu in range(len(rates))
        ]
    for test in tests:
        lines += ["", f"Running {test}.", "memcpy CE CPU(row) -> GPU(column) bandwidth (GB/s)"]
        lines.append("  " + "".join(f"{gpu:10}" for gpu in range(len(rates))))
        lines.append(" 0" + "".join(f"{rate:>10}" if rate == "N/A" else f"{rate:10.2f}" for rate in rates))
        lines += ["", f"SUM {test} 49.00", "MIN something 1.00"]
    return "\n".join([*lines, ""])


def json_log(matrix=(("25", "24.0"),), **more):
    unit = "memcpy CE CPU(row) -> GPU(column) bandwidth (GB/s)"
    cases = [
        {"name": name, "status": "Passed", "bandwidth_description": unit, "bandwidth_matrix": matrix}
        for name in COPIES
    ]
    cases.append({"name": "all_to_one_write_ce", "status": "Waived"})
    devices = [f"{gpu}: Example (00000000:{0x1A + gpu:02x}:00): (n1)" for gpu in range(2)]
    top = {"version": "v0.8", "Driver Version": "550.54.15", "GPU Device list": devices, "testcases": cases}
    return json.dumps({"nvbandwidth": {**top, **more}}, indent=1)


def imported(linksurvey, *logs, options=()):
    files = [linksurvey.write(f"log{index}.txt", text) for index, text in enumerate(logs)]
    linksurvey("import", *files, "-o", "out.h5", "--force", *options)
    return "out.h5"


def uploads(linksurvey, survey):
    rows = linksurvey.rows(survey, test="copy", scope="solo", direction="h2d")
    return [(row["node"], row["pci"], row["gb_per_s"]) for row in rows]


@pytest.mark.parametrize(
    "content",
    [
        log(),
        log().replace("\n", "\r\n").encode("utf-16"),
        "$ ./nvbandwidth -v\n" + log().replace("_ce.\n", "_ce.\n\tSample 0: Host -> Device 0: 25.01 GB/s\n"),
        json_log(),
        json_log([[25, 24]]),
    ],
    ids=["text", "from Windows", "verbose", "JSON", "JSON with numbers"],
)
def test_each_form_gives_the_same_figures(linksurvey, content):
    survey = imported(linksurvey, content, options=["--partition", "factory"])
    assert uploads(linksurvey, survey) == [("n1", "0000:1a:00.0", "25"), ("n1", "0000:1b:00.0", "24")]
    row = linksurvey.rows(survey)[0]
    assert (row["label"], row["partition"], row["driver"], row["time"]) == (
        "nvbandwidth v0.8",
        "factory",
        "550.54.15",
        "",
    )


def test_latency_is_read_in_nanoseconds(linksurvey):
    text = log(rates=(1198.5, 1250), tests=["host_device_latency_sm"])
    rows = linksurvey.rows(imported(linksurvey, text.replace("(GB/s)", "(ns)")), test="latency")
    assert [float(row["latency_seconds"]) for row in rows] == pytest.approx([1198.5e-9, 1250e-9])
    assert "not given in ns" in linksurvey.refuses(
        "import", linksurvey.write("rate.txt", text), "-o", "no.h5"
    )


def test_gpus_are_put_in_bus_order(linksurvey):
    survey = imported(linksurvey, log().replace(":1a:", ":c1:"))
    assert uploads(linksurvey, survey) == [("n1", "0000:1b:00.0", "24"), ("n1", "0000:c1:00.0", "25")]


def test_a_factory_s_logs_get_peers_and_a_verdict(linksurvey):
    logs = [log(f"n{number}", (25 + number / 100, 12.0 if number == 3 else 25.0)) for number in range(8)]
    verdict = linksurvey.json("check", imported(linksurvey, "".join(logs[:4]), *logs[4:]), status=1)
    assert [node["name"] for node in verdict["nodes"] if node["status"] != "pass"] == ["n3"]
    assert verdict["nodes"][3]["findings"][0]["gpus"] == [1]
    assert "imported from nvbandwidth" in verdict["nodes"][0]["class"]
    for gap in ("Not tested: duplex", "no link state"):
        assert gap in " ".join(verdict["not_covered"])


@pytest.mark.parametrize(
    "content",
    [
        log(rates=(25.0, "N/A")),
        log()[: log().rindex("24.00") + 1],
        log() + "Running all_to_one_write_ce.\n[CUDA_ERROR_ECC_UNCORRECTABLE] in a copy\n",
        json_log(error="[CUDA_ERROR_UNKNOWN]"),
        json_log(error="[CUDA_ERROR_UNKNOWN]", testcases=[]),
    ],
    ids=["a GPU left out", "cut in a number", "an error", "an error in JSON", "only an error"],
)
def test_a_log_with_a_gap_never_passes(linksurvey, content):
    linksurvey("check", imported(linksurvey, content), status=3)


def test_a_log_with_no_host_is_named_by_its_file_or_the_option(linksurvey, tmp_path):
    linksurvey.write("SN123.log", log(devices=False))
    assert "named after its file" in linksurvey("import", "SN123.log", "-o", "a.h5").stderr
    assert [row[0] for row in uploads(linksurvey, "a.h5")] == ["SN123"] * 2
    assert "--node" in linksurvey.refuses("import", "SN123.log", "SN123.log", "-o", "b.h5")
    assert (
        "repeats of one node: n7"
        in linksurvey("import", "SN123.log", "SN123.log", "-o", "b.h5", "--node", "n7").stderr
    )
    assert "one of the logs" in linksurvey.refuses("import", "SN123.log", "-o", "SN123.log", "--force")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not nvbandwidth's"),
        (b"\x89HDF\r\n\x1a\n\0\0", "not nvbandwidth's"),
        ("SUM host_to_device_memcpy_ce 802.86\n", "no figure for any single GPU"),
        (log(tests=["all_to_one_write_ce"]), "no test between host and GPU"),
        (log().replace("25.00", "25,00"), "bad.txt:12: '25,00' is not a rate"),
        (log().replace("25.00", "  inf"), "is not a rate"),
        (log().replace("     24.00", ""), "1 figures under 2 GPUs"),
        (log().replace("(GB/s)", "(MB/s)"), "not given in GB/s"),
        (log(rates=[25.0] * 65), "limit of 64 GPUs"),
        (log() * 2001, "limit of 2000 runs"),
        (" " * (17 << 20), "limit of 16 MiB"),
        ("Process 0 (n1): device 0: Example\n" + log(devices=False), "several nodes under MPI"),
        (log() + "Device 2: Example\n", "listed after the figures"),
        (log(host="a,b"), "--node"),
        (json_log()[:200], "cut off or damaged"),
        ('{"results": []}', "no object 'nvbandwidth'"),
        (json_log([["1", "2"], ["3", "4"]]), "not one row"),
    ],
    ids=lambda value: value if isinstance(value, str) and 0 < len(value) < 34 else "log",
)
def test_anything_else_is_refused_and_nothing_is_written(linksurvey, tmp_path, content, cause):
    files = linksurvey.write("good.txt", log("n2")), linksurvey.write("bad.txt", content)
    assert cause in linksurvey.refuses("import", *files, "-o", "out.h5")
    assert sorted(tmp_path.iterdir()) == sorted(files)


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
