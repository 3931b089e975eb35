"""How `linksurvey import` names nodes and GPU models."""

import pytest
from support.nvbandwidth_logs import DUPLEX, HEADER, NO_DEVICE, Imported, log, statuses

FAST = (25.0, 25.0)
SLOW = (6.0, 6.0)


def prefixed(label, text):
    return "".join(f"{label}: {line}\n" for line in text.splitlines())


TWO_HOSTS = {
    "domains": ({"a.txt": log("n1.east", FAST), "b.txt": log("n1.west", SLOW)}, "n1.east", "n1.west"),
    "addresses": ({"a.txt": log("10.1.1.1", FAST), "b.txt": log("10.1.1.2", SLOW)}, "10.1.1.1", "10.1.1.2"),
    "a default name": ({"a.txt": log("localhost", FAST), "b.txt": log("localhost", SLOW)}, "a", "b"),
    "other models": ({"a.txt": log("vm", FAST), "b.txt": log("vm", SLOW, model="Other")}, "a", "b"),
    "other buses": ({"a.txt": log("vm", FAST), "b.txt": log("vm", SLOW, first_bus=0x40)}, "a", "b"),
    "one name under two labels": (
        {"all.txt": prefixed("n1", log("vm", FAST)) + prefixed("n2", log("vm", SLOW))},
        "n1",
        "n2",
    ),
    "domains only in the labels": (
        {"a.txt": prefixed("n1.east", log("n1", FAST)), "b.txt": prefixed("n1.west", log("n1", SLOW))},
        "n1.east",
        "n1.west",
    ),
    "one name under two ranks": (
        {"all.txt": prefixed(0, log("vm", FAST)) + prefixed(1, log("vm", SLOW))},
        "all-rank0",
        "all-rank1",
    ),
    "containers": (
        {"all.txt": prefixed("n1", log("3f2a9c01b7de", FAST)) + prefixed("n2", log("90ab12cd34ef", SLOW))},
        "n1",
        "n2",
    ),
    "one label": (
        {"a.txt": prefixed("job", log("n1", FAST)), "b.txt": prefixed("job", log("n2", SLOW))},
        "n1",
        "n2",
    ),
    "one banner": (
        {"a.txt": "=== H100 ===\n" + log(None, FAST), "b.txt": "=== H100 ===\n" + log(None, SLOW)},
        "a",
        "b",
    ),
    "the same headings under two hosts": (
        {
            "all.txt": "=== n1 ===\n--- gpu0 ---\n"
            + log(None, FAST)
            + "=== n2 ===\n--- gpu0 ---\n"
            + log(None, SLOW)
        },
        "n1-gpu0",
        "n2-gpu0",
    ),
    "the same heading twice": (
        {"all.txt": "=== uploads ===\n" + log(None, FAST) + "=== uploads ===\n" + log(None, SLOW)},
        "all-run1",
        "all-run2",
    ),
    "numbers in the headings": (
        {"all.txt": "=== rack1 node 1 ===\n" + log(None, FAST) + "=== rack1 node 2 ===\n" + log(None, SLOW)},
        "all-run1",
        "all-run2",
    ),
    "a heading that is not understood": (
        {"all.txt": "=== n1 ===\n" + log(None, FAST) + "=== n2 after repair ===\n" + log(None, SLOW)},
        "n1",
        "all",
    ),
    "one rank": ({"a.txt": prefixed(0, log(None, FAST)), "b.txt": prefixed(0, log(None, SLOW))}, "a", "b"),
    "one file": ({"all.txt": log(None, FAST) + log(None, SLOW)}, "all-run1", "all-run2"),
    "folders": ({"n1/bw.txt": log(None, FAST), "n2/bw.txt": log(None, SLOW)}, "n1", "n2"),
    "extensions": ({"bw.n1": log(None, FAST), "bw.n2": log(None, SLOW)}, "bw.n1", "bw.n2"),
    "files named by address": (
        {"10.1.1.1": log(None, FAST), "10.1.1.2": log(None, SLOW)},
        "10.1.1.1",
        "10.1.1.2",
    ),
    "blanks": ({"node 1.txt": log(None, FAST), "node,1.txt": log(None, SLOW)}, "node-1", "node-1-2"),
}


@pytest.mark.parametrize("case", TWO_HOSTS)
def test_two_hosts_never_become_one_node(linksurvey, case):
    files, fast, slow = TWO_HOSTS[case]
    assert Imported(linksurvey, files).rates() == {fast: list(FAST), slow: list(SLOW)}


ONE_HOST = {
    "with and without its domain": {"a.txt": log("n1"), "b.txt": log("n1.site.example")},
    "under a label and alone": {"a.txt": log("n1"), "b.txt": prefixed("10.1.1.1", log("n1"))},
    "under the headings of two rounds": {"a.txt": "=== run1 ===\n" + log() + "=== run2 ===\n" + log()},
    "before and after": {"a.txt": "=== before ===\n" + log() + "=== after ===\n" + log()},
    "in a file that is named after it": {"a.txt": log(), "n1.txt": log(None)},
}


@pytest.mark.parametrize("case", ONE_HOST)
def test_the_logs_of_one_host_are_repeats(linksurvey, case):
    assert Imported(linksurvey, ONE_HOST[case]).names == ["n1", "n1"]


def test_a_log_with_no_host_is_named_by_its_file_or_the_option(linksurvey):
    survey = Imported(linksurvey, {"SN123.log": log(None)})
    assert survey.names == ["SN123"]
    assert "named after its file" in survey.remarks
    assert Imported(linksurvey, {"SN123.log": log(None) * 2}, "--node", "n7").names == ["n7", "n7"]


@pytest.mark.parametrize(
    "text",
    [
        log("n1") + log("n2"),
        prefixed("n1", log(None)) + prefixed("n2", log(None)),
        prefixed(0, log(None)) + prefixed(1, log(None)),
    ],
    ids=["names", "labels", "ranks"],
)
def test_the_node_option_does_not_join_two_hosts(linksurvey, text):
    linksurvey.write("all.txt", text)
    assert "2 hosts" in linksurvey.refuses("import", "all.txt", "-o", "out.h5", "--node", "n7")


def test_labels_that_two_hosts_share_do_not_name_nodes(linksurvey):
    files = {
        f"{host}.txt": "".join(prefixed(f"gpu{gpu}", log(host, [rate], first_bus=gpu)) for gpu in range(2))
        for host, rate in [("n1", 25), ("n2", 6)]
    }
    assert Imported(linksurvey, files).rates() == {"n1": [25, 25], "n2": [6, 6]}


def test_ranks_on_different_gpus_of_one_host_make_one_run(linksurvey):
    text = "".join(prefixed(rank, log("n1", [rate], first_bus=rank)) for rank, rate in enumerate([25, 6]))
    survey = Imported(linksurvey, {"all.txt": text})
    assert (survey.names, survey.rates()) == (["n1"], {"n1": [25, 6]})


def test_a_host_keeps_its_name_when_it_has_another_rank_in_a_later_step(linksurvey):
    text = prefixed(0, log("n1")) + prefixed(1, log("n2")) + prefixed(0, log("n2"))
    assert Imported(linksurvey, {"all.txt": text}).names == ["n1", "n2", "n2"]


def test_a_dead_node_between_two_logs_is_not_blamed_on_either(linksurvey):
    dead = HEADER + NO_DEVICE
    survey = Imported(linksurvey, {"all.txt": log("n1") + dead + log("n3") + dead})
    assert sorted(survey.failures) == ["all-run1", "all-run2"]


@pytest.mark.parametrize(
    "path", ["{host}_{test}.txt", "{test}-{host}.log", "{host}/{test}.txt", "{test}/{host}"]
)
def test_files_that_are_named_after_a_host_and_a_test_make_one_run(linksurvey, path):
    hosts = {"n1": FAST, "n2": SLOW}
    files = {
        path.format(host=host, test=test): log(None, hosts[host], [test]) for host in hosts for test in DUPLEX
    }
    survey = Imported(linksurvey, files)
    assert survey.names == ["n1", "n2"]
    assert survey.rates("duplex") == survey.rates("duplex", direction="d2h") == {"n1": [25, 25], "n2": [6, 6]}


@pytest.mark.parametrize("path", ["{}.{}", "{1}/{0}", "{}/std{}"])
def test_standard_error_in_a_file_of_its_own_belongs_to_its_log(linksurvey, path):
    contents = {("n1", "out"): log(None), ("n1", "err"): "", ("n2", "out"): HEADER, ("n2", "err"): NO_DEVICE}
    files = {path.format(*key): text for key, text in contents.items()}
    survey = Imported(linksurvey, files)
    assert (survey.names, list(survey.failures)) == (["n1", "n2"], ["n2"])
    assert "CUDA_ERROR_NO_DEVICE" in survey.failures["n2"]


def unnamed_fleet(prefix, rate):
    return {f"{prefix}{number}.txt": log(None, (rate, rate)) for number in range(6)}


@pytest.mark.parametrize("option", ["--partition", "--model"])
def test_logs_with_no_model_are_not_pooled_across_partitions_or_models(linksurvey, option):
    Imported(linksurvey, unnamed_fleet("a", 25.5), option, "A100", survey="old.h5")
    Imported(linksurvey, unnamed_fleet("h", 55.3), option, "H100", survey="new.h5")
    assert set(statuses(linksurvey, "old.h5", "new.h5").values()) == {"pass"}


def test_logs_with_no_model_are_not_pooled_with_a_named_model(linksurvey):
    named = {f"h{number}.txt": log(f"h{number}", (55.3, 55.3)) for number in range(8)}
    survey = Imported(linksurvey, unnamed_fleet("a", 25.5) | named)
    assert set(statuses(linksurvey, survey.survey).values()) == {"pass"}
    assert "--model" in survey.remarks


def test_logs_with_no_model_are_each_other_s_peers_within_a_partition(linksurvey):
    survey = Imported(
        linksurvey, unnamed_fleet("h", 55.3) | {"h6.txt": log(None, (27, 27))}, "--partition", "p"
    )
    assert [name for name, status in statuses(linksurvey, survey.survey).items() if status != "pass"] == [
        "h6"
    ]


def test_the_model_option_fills_in_only_what_the_log_lacks(linksurvey):
    survey = Imported(linksurvey, {"n1.txt": log(), "n2.txt": log(None)}, "--model", "Other")
    assert [run["gpus"][0]["model"] for run in survey.runs] == ["Example", "Other"]
    assert "--model" not in survey.remarks
