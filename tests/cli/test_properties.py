"""What must hold for any fleet and any history of jobs. $LINKSURVEY_SEEDS tries more of them."""

import os
import re
import shutil

import h5py
import numpy as np
import pytest
from support.checks import OPEN, STATUSES, rows_with
from support.fleet import editing, matching
from support.random_fleet import SETTINGS, SOAK, Fleet

SEEDS = range(int(os.environ.get("LINKSURVEY_SEEDS", "10")))

# The quantities that a waiver of each code may change, if it has no `what`.
OVER_THE_LINK = "(copy|duplex|kernel-copy|pipeline|pageable|latency|soak|heated soak) .*"
ANY_RATE = f"{OVER_THE_LINK}|(device-copy|host-memory) .*"
NAMED_BY_CODE = {
    "outlier": ANY_RATE,
    "slow-link": OVER_THE_LINK,
    "uplink-slow": OVER_THE_LINK,
    "host-slow": f"{OVER_THE_LINK}|host-memory .*|near-over-far",
    "far-slow": ".* far",
    "device-copy-slow": "device-copy .*",
    "unstable": f"steadiness.*|{OVER_THE_LINK}|device-copy .*",
    "locality-wrong": f"near-over-far|{OVER_THE_LINK}",
    "no-overlap": "overlap-gain|pipeline .*",
    "link-degraded": f"hop|link|slot|{OVER_THE_LINK}",
    "link-errors": "replays|pcie-errors",
    "gpu-health": "slowdown",
    "timeout": "hang",
    "gpu-error": "error",
    "data-corrupt": "wrong-data",
    "gpu-missing": "missing|gpus",
}
GPU_IS_LOST = ("timeout", "gpu-error", "data-corrupt", "gpu-missing")


def open_nodes(jobs, *surveys, criteria):
    return {name for name, node in jobs.judge(*surveys, criteria=criteria).items() if node["status"] in OPEN}


def explain_faulty_nodes(jobs, fleet, surveys, criteria):
    return jobs.judge(*surveys, "--explain", ",".join(fleet.faults), criteria=criteria)


def waiver_names(waiver, name, row):
    """Whether the waiver may change this row of that node."""
    if name != waiver["names"]:
        return False
    kind, _, positions = row["part"].partition(" ")
    is_of_other_gpus = (
        "gpus" in waiver
        and kind in ("gpu", "pair", "uplink")
        and str(waiver["gpus"][0]) not in positions.split(",")
    )
    if waiver["code"] in GPU_IS_LOST and row["note"] == "no result":
        # A lost GPU takes with it its own results and those of everything that runs together.
        return kind != "gpu" or not is_of_other_gpus
    if is_of_other_gpus:
        return False
    if waiver["code"] == "disturbed":
        return (row["note"] or "").startswith("not counted")
    return re.fullmatch(waiver.get("what") or NAMED_BY_CODE[waiver["code"]], row["quantity"]) is not None


@pytest.mark.parametrize("seed", SEEDS)
def test_a_waiver_changes_only_the_checks_that_it_names(jobs, seed):
    fleet = Fleet(seed)
    surveys = fleet.history(jobs)
    before, changes = explain_faulty_nodes(jobs, fleet, surveys, fleet.criteria()), 0
    for count, waiver in enumerate(fleet.waivers, 1):
        after = explain_faulty_nodes(jobs, fleet, surveys, fleet.criteria(fleet.waivers[:count]))
        assert all(after[name]["status"] == before[name]["status"] for name in set(after) - {waiver["names"]})
        for name in fleet.faults:
            assert len(before[name]["checks"]) == len(after[name]["checks"])
            for old, new in zip(before[name]["checks"], after[name]["checks"]):
                if new == old:
                    continue
                changes += 1
                assert waiver_names(waiver, name, old) or old["limit_from"] == "waiver", (waiver, name, old)
                assert (new["status"], new["limit_from"]) == ("pass", "waiver")
                assert all(new[field] == old[field] for field in ("part", "quantity", "value", "attempts"))
        before = after
    assert changes > 0


def still_without_a_good_result(node):
    """A waiver for a lost GPU accepts that results are missing, whichever job was to give them."""
    excused = [row for row in node["checks"] if row["limit_from"] == "waiver" and row["value"] is None]
    return rows_with(node, *OPEN) | {(row["part"], row["quantity"]) for row in excused}


def could_have_cleared(survey, name, quantity):
    """Whether a survey took the measurements behind a check. This reads the file, and no verdict."""
    with h5py.File(survey) as file:
        runs, rows = file["nodes"][:], file["measurements"][:]
    (indexes,) = np.nonzero(runs["name"] == name.encode())
    if len(indexes) == 0:
        return False
    run = runs[indexes[0]]

    def measured(**wanted):
        return matching(rows, node=indexes[0], status="ok", **wanted).any()

    if soak := re.fullmatch(r"(heated )?soak of (\d+) s", quantity):
        is_as_hard = run["soak_seconds"] >= int(soak[2]) and (run["heat"] or not soak[1])
        return is_as_hard and measured(test="soak")
    if rate := re.fullmatch(r"(\S+) (.*)(alone|pair|together) (near|far)", quantity):
        scope = {"alone": "solo", "pair": "pair", "together": "node"}[rate[3]]
        return measured(test=rate[1], scope=scope, placement=rate[4])
    if quantity == "overlap-gain":
        return measured(test="pipeline")
    if quantity == "near-over-far":
        return measured(test="copy", placement="far")
    if quantity in ("hop", "link", "slot", "replays"):
        return any(measured(test=test) for test in ("copy", "duplex", "soak"))
    # No scenario here reboots a node, and every other fact is read by any run.
    return quantity != "wrong-data"


@pytest.mark.parametrize("size", [None, 1], ids=["class", "lone node"])
@pytest.mark.parametrize("seed", SEEDS)
def test_no_later_run_clears_a_check_that_it_did_not_measure(jobs, seed, size):
    fleet = Fleet(seed, size)
    criteria = fleet.criteria(fleet.some_waivers())
    surveys = [jobs.run(fleet.scenario(), *SOAK, job=100)]
    before = explain_faulty_nodes(jobs, fleet, surveys, criteria)
    for number in (101, 102, 103):
        for name, faults in fleet.faults.items():
            faults[:] = [fault for fault in faults if fleet.rng.random() < 0.5]
            if fleet.rng.random() < 0.3:
                fleet.add_fault(name)
        surveys.append(
            jobs.run(fleet.scenario(fleet.some_nodes()), *fleet.rng.choice(SETTINGS[3:]), job=number)
        )
        after = explain_faulty_nodes(jobs, fleet, surveys, criteria)
        for name in fleet.faults:
            for part, quantity in rows_with(before[name], *OPEN) - still_without_a_good_result(after[name]):
                assert could_have_cleared(surveys[-1], name, quantity), (number, name, part, quantity)
        before = after


@pytest.mark.parametrize("size", [None, 3, 1], ids=["class", "small class", "lone node"])
@pytest.mark.parametrize("seed", SEEDS)
def test_the_status_of_a_node_is_that_of_its_worst_row(jobs, linksurvey, seed, size):
    fleet = Fleet(seed, size)
    arguments = *fleet.history(jobs), *jobs.options(fleet.criteria(fleet.some_waivers()))
    verdict = jobs.judge(*arguments, "--explain", ",".join(fleet.names))
    for node in verdict.values():
        assert node["status"] == max((row["status"] for row in node["checks"]), key=STATUSES.index)
        severities = [finding["severity"].replace("info", "pass") for finding in node["findings"]]
        assert node["status"] == max(severities, key=STATUSES.index, default="pass")

    statuses = {name: node["status"] for name, node in verdict.items()}
    worst = max(statuses.values(), key=STATUSES.index)
    brief = linksurvey("check", *arguments, "--brief", status={"fail": 1, "incomplete": 3}.get(worst, 0))
    assert {line.split()[0]: line.split()[1].rstrip(":") for line in brief.stdout.splitlines()} == statuses


def lowered(survey, names, factors_for):
    """A copy of a survey, in which each measurement of these nodes is multiplied by its factor."""
    copy = shutil.copy(survey, survey.with_suffix(".lowered.h5"))
    with h5py.File(copy) as file:
        (chosen,) = np.nonzero(np.isin(file["nodes"]["name"], [name.encode() for name in names]))
    with editing(copy, "measurements") as rows:
        factors = np.where(np.isin(rows["node"], chosen), factors_for(len(rows)), 1)
        for column in ("bytes_per_second", "other_bytes_per_second", "third_bytes_per_second"):
            rows[column] *= factors
    with editing(copy, "samples") as samples:
        samples["bytes"] = samples["bytes"] * factors[samples["measurement"]]
    return copy


def history_with_failures(jobs, fleet, criteria):
    """Adds faults until a node fails despite the waivers. Returns the surveys and the failed nodes."""
    while True:
        surveys = fleet.history(jobs)
        verdict = jobs.judge(*surveys, criteria=criteria)
        if failed := {name for name, node in verdict.items() if node["status"] == "fail"}:
            return surveys, failed
        fleet.add_fault(next(iter(fleet.faults)))


@pytest.mark.parametrize("seed", SEEDS)
def test_lowering_any_rates_of_a_failed_node_never_gets_it_accepted(jobs, seed):
    fleet = Fleet(seed)
    criteria = fleet.criteria(fleet.some_waivers())
    surveys, failed = history_with_failures(jobs, fleet, criteria)
    generator = np.random.default_rng(seed)
    for share in (0.03, 0.3, 1):

        def factors_for(count, share=share):
            return np.where(
                generator.random(count) < share, generator.choice([0.97, 0.9, 0.8, 0.3], count), 1
            )

        slower = [lowered(survey, failed, factors_for) for survey in surveys]
        assert failed <= open_nodes(jobs, *slower, criteria=criteria)


@pytest.mark.parametrize("seed", SEEDS)
def test_lowering_all_rates_of_a_failed_lone_node_never_makes_check_exit_0(jobs, linksurvey, seed):
    """Lowering only some could rightly pass a node that fails against its own other GPUs alone."""
    fleet = Fleet(seed, size=1)
    criteria = fleet.criteria(fleet.some_waivers())
    surveys, failed = history_with_failures(jobs, fleet, criteria)
    for factor in (0.95, 0.85, 0.8, 0.5):
        slower = [lowered(survey, failed, lambda _, factor=factor: factor) for survey in surveys]
        assert linksurvey("check", *slower, *jobs.options(criteria), status=None).returncode in (1, 3), factor


@pytest.mark.parametrize("seed", SEEDS)
def test_a_fault_stays_until_it_is_repaired_and_retested(jobs, seed):
    fleet = Fleet(seed)
    criteria = fleet.criteria()
    surveys = [jobs.run(fleet.scenario(), *fleet.rng.choice([(), SOAK]), job=100)]
    found = open_nodes(jobs, *surveys, criteria=criteria)
    assert found and found <= set(fleet.faults)
    for survey in fleet.later_jobs(jobs, 3):
        surveys.append(survey)
        assert found <= open_nodes(jobs, *surveys, criteria=criteria) <= set(fleet.faults)

    repaired = fleet.rng.sample(sorted(found), (len(found) + 1) // 2)
    for name in repaired:
        del fleet.faults[name]
    fleet.shape["boot"] = 2
    surveys.append(jobs.run(fleet.scenario(sorted(found)), *SOAK, "--heat", job=200))
    assert open_nodes(jobs, *surveys, criteria=criteria) & found == found - set(repaired)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_further_fault_never_gets_a_node_accepted(jobs, seed):
    fleet = Fleet(seed)
    settings = fleet.rng.choice(SETTINGS[:5])
    found = open_nodes(jobs, jobs.run(fleet.scenario(), *settings), criteria=fleet.criteria())
    for name in fleet.faults:
        fleet.add_fault(name)
    assert found <= open_nodes(jobs, jobs.run(fleet.scenario(), *settings), criteria=fleet.criteria())


@pytest.mark.parametrize("seed", SEEDS)
def test_the_order_of_the_files_and_a_file_given_twice_change_nothing(jobs, seed):
    fleet = Fleet(seed)
    surveys = [jobs.run(fleet.scenario(), job=100), *fleet.later_jobs(jobs, 2)]
    shuffled = fleet.rng.sample(surveys, len(surveys)) + surveys[:1]
    options = "--json", *jobs.options(fleet.criteria(fleet.some_waivers()))
    assert jobs.text(*shuffled, *options) == jobs.text(*surveys, *options)
