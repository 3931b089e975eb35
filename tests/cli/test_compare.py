"""compare, on simulated surveys."""

import re
import shutil
import statistics

import h5py
import pytest
from support.fleet import editing, scale_rows

QUICK = ("--profile", "quick")
NARROW = 'kind = "link"\nlink = "gen5x8"'


def nodes(names, keys="", gpus=2):
    return f'[[nodes]]\nnames = "{names}"\ngpus = {gpus}\n{keys}\n'


def fault(names, gpu, keys):
    return f'[[faults]]\nnodes = "{names}"\ngpus = [{gpu}]\n{keys}\n'


def figure(group, quantity="rate", test="copy", scope="solo", placement="near", direction="h2d"):
    keys = ("quantity", "test", "scope", "placement", "direction")
    wanted = (quantity, test, scope, placement, direction)
    (found,) = [each for each in group["figures"] if tuple(each[key] for key in keys) == wanted]
    return found


def verdicts(group):
    return {each["difference"]["verdict"] for each in group["figures"] if each["difference"]}


@pytest.fixture
def jobs(linksurvey):
    """Simulates each scenario as a job of its own, with fresh noise."""

    def simulate(*scenarios, options=QUICK):
        return [
            linksurvey.simulate(f"seed = {seed}\nnoise = 0.005\n{text}", *options, name=f"job{seed}")
            for seed, text in enumerate(scenarios)
        ]

    return simulate


def test_figures_are_those_of_the_export(linksurvey, jobs):
    scenario = nodes("n[1-3]", "gpus_per_uplink = 2\nfar = 0.8\nsockets = 2", gpus=4)
    (survey,) = jobs(scenario + fault("n2", 3, 'kind = "scale"\nfactor = 0.7'), options=("--tests", "copy"))
    result = linksurvey.json("compare", survey)
    (group,) = result["groups"]
    rows = linksurvey.rows(survey, test="copy", scope="solo", placement="near", direction="h2d")
    rates = [float(row["gb_per_s"]) for row in rows]
    upload = figure(group)
    assert result["simulated"]
    assert (group["nodes"], group["gpus"], upload["values"]) == (["n1", "n2", "n3"], 12, 12)
    assert upload["median"] == pytest.approx(statistics.median(rates), rel=1e-3)
    assert upload["worst"] == {
        "value": pytest.approx(min(rates), rel=1e-3),
        "node": "n2",
        "gpu": 3,
        "numa": None,
    }
    assert 0.001 < upload["spread"] < 0.015
    assert upload["link_share"] == pytest.approx(0.85, abs=0.01)
    assert figure(group, "far-over-near", placement="far")["median"] == pytest.approx(0.8, abs=0.01)
    for scope in ("pair", "node"):
        assert figure(group, "together-over-alone", scope=scope)["median"] == pytest.approx(0.5, abs=0.01)


def test_equal_partitions_are_quiet_and_a_shift_of_five_per_cent_is_not(linksurvey, jobs):
    partitions = [
        ("a[1-8]", "base", 50),
        ("b[1-6]", "same", 50),
        ("c[1-6]", "slow", 47.5),
        ("d[1-2]", "tiny", 25),
    ]
    (survey,) = jobs(
        "".join(
            nodes(names, f'partition = "{name}"\ncopy = [{rate}, 50]', 4) for names, name, rate in partitions
        )
    )
    base, same, slow, tiny = linksurvey.json("compare", survey)["groups"]
    assert [group["name"] for group in (base, same, slow, tiny)] == ["base", "same", "slow", "tiny"]
    assert (verdicts(base), verdicts(same), verdicts(tiny)) == (set(), {"within-noise"}, {"too-few-nodes"})
    assert figure(slow)["difference"]["verdict"] == "beyond-noise"
    assert figure(slow)["difference"]["change"] == pytest.approx(-0.05, abs=0.01)
    assert figure(slow, direction="d2h")["difference"]["verdict"] == "within-noise"

    text = linksurvey("compare", survey).stdout
    assert text.startswith("SIMULATED")
    assert "[2] compared with [1]:\n    Within noise: 12 metrics" in text
    assert "[3] compared with [1]:\n    Beyond noise: 4 metrics" in text
    assert "[4] compared with [1]:\n    Too few nodes to tell: 12 metrics" in text
    assert "Each group needs 3 measured nodes." in text


def test_a_partition_of_two_classes_is_split_and_a_class_in_two_partitions_is_not(linksurvey, jobs):
    (survey,) = jobs(
        nodes("a[1-3]", 'partition = "p"')
        + nodes("b1", 'partition = "q"')
        + nodes("c1", 'partition = "p"\nmodel = "Other"')
    )
    result = linksurvey.json("compare", survey)
    assert [group["nodes"] for group in result["groups"]] == [["a1", "a2", "a3"], ["c1"], ["b1"]]
    assert result["notes"] == ["The partition 'p' is split into 2 groups by hardware class"]
    assert "[2] compared with [1] (they have different hardware)" in linksurvey("compare", survey).stdout
    by_class = linksurvey.json("compare", survey, "--by", "Class")["groups"]
    assert [group["nodes"] for group in by_class] == [["a1", "a2", "a3", "b1"], ["c1"]]


def test_unlike_buffers_are_shown_and_not_judged(linksurvey):
    quick = linksurvey.simulate(nodes("a[1-4]"), *QUICK, name="quick")
    standard = linksurvey.simulate(nodes("b[1-3]", "copy = 30"), "--tests", "copy", name="standard")
    _, second = linksurvey.json("compare", quick, standard)["groups"]
    assert verdicts(second) == {"unlike-settings"}
    assert figure(second)["difference"]["unlike"] == ["buffer size"]
    assert "because the settings differ: buffer size" in linksurvey("compare", quick, standard).stdout


def test_all_at_once_is_compared_only_between_equal_numbers_of_gpus(linksurvey, jobs):
    (survey,) = jobs(
        nodes("a[1-5]", 'partition = "four"', 4)
        + nodes("b[1-3]", 'partition = "two"')
        + fault("a5", 0, 'kind = "missing"')
    )
    result = linksurvey.json("compare", survey)
    four, two = result["groups"]
    assert (figure(four)["nodes"], figure(four, scope="node")["nodes"]) == (5, 4)
    assert result["notes"][-1].endswith("for example because one hung: a5")
    assert figure(two)["difference"]["verdict"] == "within-noise"
    assert figure(two, scope="node")["difference"]["unlike"] == ["2 GPUs at once against 4"]


def test_the_latest_job_counts_once_and_disturbed_gpus_do_not(linksurvey, jobs):
    first, second = jobs(
        nodes("n[1-3]") + fault("n1", 0, NARROW) + fault("n3", 1, 'kind = "busy"'), nodes("n1")
    )
    result = linksurvey.json("compare", second, first, second)
    upload = figure(result["groups"][0])
    assert upload["values"] == 5
    assert upload["worst"]["value"] > 50
    assert [note.split(": ")[-1] for note in result["notes"]] == ["n1", "n3"]
    assert result == linksurvey.json("compare", first, second)


def test_by_run_folds_unchanged_nodes_and_names_those_that_changed(linksurvey, jobs):
    surveys = jobs(
        nodes("n[01-20]") + fault("n03", 1, NARROW),
        nodes("n[01-21]") + fault("n07", 0, 'kind = "scale"\nfactor = 0.8'),
    )
    result = linksurvey.json("compare", *reversed(surveys), "--by", "run")
    changed = {node["name"]: node for node in result["nodes"] if not node["unchanged"]}
    assert set(changed) == {"n03", "n07"}
    assert (changed["n03"]["before"]["codes"], changed["n03"]["after"]["status"]) == (
        ["link-degraded"],
        "pass",
    )
    move = changed["n07"]["moves"][0]
    assert (move["gpu"], move["after"] / move["before"]) == (0, pytest.approx(0.8, abs=0.03))
    assert verdicts(result["groups"][1]) == {"within-noise"}

    text = linksurvey("compare", *surveys, "--by", "run").stdout
    assert "  n[01-02,04-06,08-20]: unchanged, pass\n" in text
    assert re.search(r"  n03: fail \(link-degraded\) -> pass\n +\d+ rates rose, such as copy h2d alone", text)
    assert "  n21: surveyed only once\n" in text


def test_by_run_starts_with_the_retested_node_and_quotes_the_plain_copy_of_each_gpu(linksurvey, jobs):
    slow = 'kind = "scale"\nfactor = 0.8'
    surveys = jobs(nodes("n[1-6]") + fault("n1", 0, slow), nodes("n1") + fault("n1", 1, slow), options=())
    text = linksurvey("compare", *surveys, "--by", "run").stdout
    assert text.startswith("SIMULATED Before and after")
    assert "rates fell, such as copy h2d alone near on GPU 1" in text
    assert "rates rose, such as copy h2d alone near on GPU 0" in text
    assert "Too few nodes" not in text

    text = linksurvey("compare", *surveys, "--by", "run", "--all").stdout
    assert "\nBy job\n[1] job " in text


def test_by_run_quotes_another_test_if_the_copy_changed_much_less(linksurvey, jobs):
    collapse = fault("n1", 0, 'kind = "scale"\nfactor = 0.5\ntests = ["duplex"]')
    slightly_slow = fault("n1", 0, 'kind = "scale"\nfactor = 0.83\ntests = ["copy"]')
    surveys = jobs(nodes("n1"), nodes("n1") + collapse + slightly_slow)
    assert "such as duplex alone near on GPU 0" in linksurvey("compare", *surveys, "--by", "run").stdout


def test_by_run_sets_each_class_beside_its_own_earlier_run(linksurvey, jobs):
    fleet = nodes("a[1-3]") + nodes("b[1-3]", 'link = "gen4x16"')
    text = linksurvey("compare", *jobs(fleet, fleet), "--by", "run", "--all").stdout
    headers = [re.findall(r"\[(\d)\]", line) for line in text.splitlines() if "spread" in line]
    assert headers == [["1"], ["2"], ["3", "1"], ["4", "2"]]


def test_by_run_does_not_call_a_node_unchanged_on_unlike_settings(linksurvey):
    before = linksurvey.simulate(nodes("n1"), *QUICK, name="before")
    after = linksurvey.simulate(nodes("n1"), "--tests", "copy", name="after")
    (node,) = linksurvey.json("compare", before, after, "--by", "run")["nodes"]
    assert (node["unchanged"], node["figures_compared"], node["unlike"]) == (False, 0, ["buffer size"])


SWAPPED = nodes("n1", 'cards = { 0 = "n2:1" }') + nodes("n2", 'cards = { 1 = "n1:0" }')
REPLACED = nodes("n1", 'cards = { 0 = "spare:0" }')


@pytest.mark.parametrize(
    ("after", "fate", "words"),
    [
        (SWAPPED + fault("n2", 1, NARROW), "followed-card", "to n2 GPU 1: replace the card"),
        (nodes("n9", 'cards = { 1 = "n1:0" }') + fault("n9", 1, NARROW), "followed-card", "to n9 GPU 1"),
        (SWAPPED + fault("n1", 0, NARROW), "stayed-in-slot", "stayed in the slot"),
        (REPLACED + fault("n1", 0, NARROW), "stayed-in-slot", "stayed in the slot"),
        (
            SWAPPED + fault("n1", 0, NARROW) + fault("n2", 1, NARROW),
            "card-and-slot",
            "one of the two slots may be faulty too: try the card in a healthy slot",
        ),
        (SWAPPED, "went-away", "the card is healthy at n2 GPU 1"),
        (REPLACED, "left-with-card", "has not been tested since"),
        (nodes("n1"), "went-away", "went away"),
        (nodes("n1") + fault("n1", 0, NARROW), "persists", "with the same card"),
        (nodes("n1", "mig = [0]"), "not-retested", "was not tested again"),
    ],
    ids=lambda value: "scenario" if "\n" in value else value,
)
def test_a_fault_is_traced_to_card_or_slot(linksurvey, jobs, after, fate, words):
    surveys = jobs(nodes("n[1-2]") + fault("n1", 0, NARROW), after)
    (trace,) = linksurvey.json("compare", *surveys, "--by", "run")["faults"]
    assert (trace["node"], trace["gpu"], trace["code"], trace["fate"]) == ("n1", 0, "link-degraded", fate)
    assert words in " ".join(
        linksurvey("compare", *surveys, "--by", "run").stdout.split("Card or slot")[1].split()
    )


def test_a_fault_has_not_gone_away_where_its_test_did_not_run(linksurvey):
    scenario = nodes("n1") + fault("n1", 1, 'kind = "no-overlap"')
    before = linksurvey.simulate(scenario, name="before")
    after = linksurvey.simulate(scenario, "--tests", "copy", name="after")
    (trace,) = linksurvey.json("compare", before, after, "--by", "run")["faults"]
    assert (trace["code"], trace["fate"]) == ("no-overlap", "not-retested")


def test_a_slow_card_retested_alone_is_still_judged_against_its_class(linksurvey, jobs):
    slow = fault("n1", 0, 'kind = "scale"\nfactor = 0.85') + fault("n1", 1, 'kind = "scale"\nfactor = 0.85')
    surveys = jobs(nodes("n[1-8]") + slow, nodes("n1") + slow)
    traces = linksurvey.json("compare", *surveys, "--by", "run")["faults"]
    assert {(trace["gpu"], trace["fate"]) for trace in traces} == {(0, "persists"), (1, "persists")}


def test_names_stay_text(linksurvey):
    survey = linksurvey.simulate(nodes("n1", r'partition = "a\u001b[2Jb{}"'), *QUICK, "--label", "x\ny")
    text = linksurvey("compare", survey).stdout
    assert '[1] partition a\\x1b[2Jb{} "x\\x0ay"' in text
    assert "\x1b" not in text
    assert linksurvey.json("compare", survey)["groups"][0]["name"] == "a\x1b[2Jb{}"


def test_unusable_input_is_refused(linksurvey, tmp_path):
    survey = linksurvey.simulate(nodes("n1"), *QUICK)
    assert "partition, class" in linksurvey.refuses("compare", survey, "--by", "rack")
    assert "notes.txt" in linksurvey.refuses("compare", survey, linksurvey.write("notes.txt", "no survey"))

    real = shutil.copy(survey, tmp_path / "real.h5")
    with h5py.File(real, "r+") as file:
        rows = file["nodes"][:]
        rows["simulated"] = 0
        file["nodes"][:] = rows
    assert "real.h5 is real" in linksurvey.refuses("compare", survey, real)


def test_a_second_attempt_does_not_take_a_node_out_of_its_group(linksurvey):
    """A run measures kernel copies on both sockets at once, but measures a low one again by itself."""
    noise = "seed = 1\ndips = 0.02\n"
    survey = linksurvey.simulate(noise + nodes("n[1-40]", gpus=4), "--tests", "kernel-copy")
    assert {row["concurrent_gpus"] for row in linksurvey.rows(survey, test="kernel-copy")} == {"1", "2"}
    comparison = linksurvey.json("compare", survey)
    assert comparison["notes"] == []
    assert figure(comparison["groups"][0], test="kernel-copy")["values"] == 160


def test_both_directions_of_kernel_duplex_move_as_one_rate(linksurvey):
    only = ("--tests", "kernel-duplex", "--placement", "near")
    slow = 'kind = "scale"\nfactor = 0.7'
    before = linksurvey.simulate(nodes("n1", gpus=1), *only, name="before")
    after = linksurvey.simulate(nodes("n1", gpus=1) + fault("n1", 0, slow), *only, name="after")
    ((move,),) = [node["moves"] for node in linksurvey.json("compare", before, after, "--by", "run")["nodes"]]
    both = sum(float(row["gb_per_s"]) for row in linksurvey.rows(before, test="kernel-duplex"))
    assert (move["test"], move["before"]) == ("kernel-duplex", pytest.approx(both, rel=0.001))


def test_the_share_of_the_link_is_that_of_the_best_run(linksurvey, jobs):
    slow, fast = jobs(nodes("n1", "copy = 27"), nodes("n1", "copy = 55"))
    for survey in (slow, fast):
        with editing(survey, "nodes") as runs:
            runs["job"] = b"7"
    upload = figure(linksurvey.json("compare", slow, fast)["groups"][0])
    assert (upload["median"], upload["worst"]["value"]) == pytest.approx((55, 27), rel=0.02)
    assert upload["link_share"] == pytest.approx(55 / 63, rel=0.02)


def test_jobs_with_two_nodes_in_common_are_told_that_they_need_three(linksurvey, jobs):
    surveys = jobs(nodes("n[1-3]"), nodes("n[2-4]"))
    text = " ".join(linksurvey("compare", *surveys, "--by", "run", "--all").stdout.split())
    assert "The groups need 3 measured nodes in common." in text
    assert "too few nodes in common to judge the group" in text


def test_a_change_of_host_memory_names_its_numa_node(linksurvey, jobs):
    surveys = jobs(nodes("n1"), nodes("n1"), options=("--tests", "host-memory"))
    scale_rows(surveys[1], 0.5, test="host-memory", numa=1)
    (node,) = linksurvey.json("compare", *surveys, "--by", "run")["nodes"]
    assert {(move["gpu"], move["numa"]) for move in node["moves"]} == {(None, 1)}
    assert "host-memory read alone near on NUMA 1" in linksurvey("compare", *surveys, "--by", "run").stdout
