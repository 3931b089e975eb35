"""A fault stays, and noise does not."""

import shutil

import h5py
import pytest
from support.fleet import FIT, faulty, matching, message, nodes, not_passing, scale_rows, slowed, troubles
from support.program import ROOT

FLEET = nodes("n[1-8]")
REAL_NOISE = "scatter = 1\nnode_noise = 0.003\ndips = 0.002"
SOLO_NEAR = {"scope": "solo", "placement": "near"}


def rows_of(survey):
    with h5py.File(survey) as file:
        return file["measurements"][:]


@pytest.mark.parametrize(
    "row",
    [
        {"test": "copy", "direction": "h2d", "gpu": 1, **SOLO_NEAR},
        {"test": "duplex", "gpu": 0, **SOLO_NEAR},
        {"test": "kernel-copy", "direction": "d2h", "gpu": 0},
        {"test": "copy", "direction": "d2h", "scope": "node", "placement": "near"},
        {"test": "copy", "direction": "h2d", "scope": "node", "placement": "far"},
        {"test": "device-copy", "variant": "kernel", "gpu": 1},
    ],
)
@pytest.mark.parametrize("factor", [0.8, 0.5])
def test_a_lone_low_figure_is_decided_by_its_repeat(jobs, row, factor):
    first = scale_rows(jobs.run(FLEET, job=1), factor, node=2, **row)
    verdict = jobs.judge(first)
    assert not_passing(verdict) == {"n3": "incomplete"} and list(troubles(verdict["n3"])) == ["unconfirmed"]
    repeat = jobs.run(nodes("n3"), job=1)
    verdict = jobs.judge(first, repeat)
    assert not_passing(verdict) == {} and "dip" in [finding["code"] for finding in verdict["n3"]["findings"]]
    low_again = [scale_rows(repeat, factor, **row)]
    if row["test"] == "duplex":
        assert not_passing(jobs.judge(first, *low_again)) == {"n3": "incomplete"}
        low_again.append(scale_rows(jobs.run(nodes("n3"), job=1), factor, **row))
    assert not_passing(jobs.judge(first, *low_again)) == {"n3": "fail"}


def test_two_dips_in_different_figures_are_no_fault(jobs):
    first = scale_rows(jobs.run(FLEET, job=1), 0.8, node=2, test="duplex", gpu=0, **SOLO_NEAR)
    repeat = scale_rows(jobs.run(nodes("n3"), job=1), 0.8, test="kernel-copy", direction="h2d", gpu=0)
    assert not_passing(jobs.judge(first, repeat)) == {}


def test_a_dip_of_a_later_job_confirms_an_open_one(jobs):
    surveys = [
        scale_rows(jobs.run(FLEET), 0.8, node=2, test="kernel-copy", direction="h2d", gpu=0) for _ in range(2)
    ]
    assert not_passing(jobs.judge(*surveys)) == {"n3": "fail"}


@pytest.mark.parametrize("row", [{}, {"direction": "h2d"}, {"test": "copy"}, {"placement": "far"}])
def test_figures_that_agree_fail_at_once(jobs, row):
    assert not_passing(jobs.judge(scale_rows(jobs.run(FLEET), 0.8, node=2, gpu=1, **row))) == {"n3": "fail"}


@pytest.mark.parametrize(
    "fault",
    [
        faulty("n3", "link", link="gen3x16"),
        faulty("n3", "corrupt"),
        faulty("n3", "hang"),
        faulty("n3", "missing", gpus=[1]),
    ],
)
def test_a_clean_repeat_clears_no_fact(jobs, fault):
    first = jobs.run(FLEET + fault, job=1)
    assert (
        troubles(jobs.judge(first, jobs.run(nodes("n3"), job=1))["n3"])
        == troubles(jobs.judge(first)["n3"])
        != {}
    )


@pytest.mark.parametrize("dipped_run", [0, 1])
def test_a_dip_in_far_copies_clears_no_swapped_locality(jobs, dipped_run):
    """A lone GPU, so that no peer shows its near copies to be slow."""
    swapped = nodes("n1", gpus=1, far=0.9) + faulty("n1", "swapped-locality")
    surveys = [jobs.run(swapped, job=1) for _ in range(2)]
    scale_rows(surveys[dipped_run], 0.85, placement="far")
    node = jobs.judge(*surveys)["n1"]
    assert (node["status"], troubles(node)) == ("fail", {"locality-wrong": [0]})


@pytest.mark.parametrize("dipped", [{}, {"direction": "h2d"}, {"direction": "d2h"}])
def test_a_repeat_clears_a_dip_in_near_copies_that_let_far_win(jobs, dipped):
    first, repeat = (jobs.run(nodes("n1", gpus=1, far=1), job=1) for _ in range(2))
    scale_rows(first, 0.85, test="copy", **dipped, **SOLO_NEAR)
    scale_rows(first, 0.85, test="duplex", **SOLO_NEAR)
    assert "faster than near memory" in message(jobs.judge(first)["n1"])
    assert not_passing(jobs.judge(first, repeat)) == {}


def test_a_figure_that_stands_out_is_measured_again_and_no_other(jobs):
    survey = jobs.run(FLEET + slowed("n3", 0.8, tests=["kernel-copy"], direction="h2d", gpus=[1]))
    rows = rows_of(survey)
    assert (
        (rows["attempts"] == 2) == matching(rows, node=2, gpu=1, test="kernel-copy", direction="h2d")
    ).all()
    assert troubles(jobs.judge(survey)["n3"]) == {"unconfirmed": [1]}, (
        "a second attempt comes too soon to confirm"
    )


def test_a_run_measures_again_what_is_under_the_criteria(linksurvey):
    scenario = linksurvey.write("node.toml", nodes("n1", gpus=1, sockets=1))
    criteria = linksurvey.write("criteria.toml", "[class.floors]\nduplex = 105\n")
    linksurvey("run", "--simulate", scenario, "--criteria", criteria, "-o", "run.h5", status=1)
    rows = rows_of(linksurvey.folder / "run.h5")
    assert ((rows["retests"] == 2) == matching(rows, test="duplex", placement="near")).all()


def test_real_noise_drains_nobody_and_hides_nothing(jobs):
    slow = slowed("n[7,70]", 0.85, gpus=[1])
    first = jobs.run(nodes("n[1-200]") + slow, job=1, noise=REAL_NOISE)
    rows = rows_of(first)
    mended = rows["other_bytes_per_second"] < 0.9 * rows["bytes_per_second"]
    suspects = [name for name, node in jobs.judge(first).items() if node["status"] not in FIT]
    assert len(suspects) - 2 < len(set(rows["node"][mended])), "most dips are mended within the run"
    verdict = jobs.judge(first, jobs.run(nodes(",".join(suspects)) + slow, job=1, noise=REAL_NOISE))
    assert [name for name, node in verdict.items() if node["status"] == "fail"] == ["n7", "n70"]


def test_real_runs_of_a_healthy_card_pass_with_their_repeat(jobs, tmp_path):
    """80 runs of one H200, as 40 nodes and their repeats."""
    surveys = [
        shutil.copy(ROOT / "tests" / "fixtures" / "h200" / name, tmp_path)
        for name in ("first.h5", "repeat.h5")
    ]
    verdict = jobs.judge(*surveys)
    assert len(verdict) == 40 and not_passing(verdict) == {}
    for survey in surveys:
        scale_rows(survey, 0.85, node=20, direction="h2d")
    assert not_passing(jobs.judge(*surveys)) == {"run21": "fail"}
