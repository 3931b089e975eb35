"""`compare --by run` over many jobs: steps of a class, and drift of one GPU."""

import pytest
from support.faults import fault
from support.fleet import editing
from support.program import Program

QUICK = ("--profile", "quick")
TO_RUN = ("--by", "run")


def month(program, number, more="", names="n[01-24]", driver="550", noise=0.005):
    nodes = f'[[nodes]]\nnames = "{names}"\ngpus = 4\ndriver = "{driver}"\n'
    scenario = f"seed = {number}\nnoise = {noise}\n{nodes}{more}"
    return program.simulate(scenario, *QUICK, name=f"month{number}")


@pytest.fixture(scope="module")
def year(binary, tmp_path_factory):
    """A driver costs 4% from the eighth month, and one GPU loses 0.9% a month."""
    program = Program(binary, tmp_path_factory.mktemp("year"))
    surveys = []
    for number in range(12):
        faults = fault("n07", "scale", gpus=[2], factor=0.991**number)
        if number >= 7:
            faults += fault("n[01-24]", "scale", factor=0.96)
        surveys.append(month(program, number, faults, driver="570" if number >= 7 else "550"))
    return surveys


def drifts(linksurvey, surveys):
    (trend,) = linksurvey.json("compare", *surveys, *TO_RUN)["trends"]
    return trend["drifts"]


def test_a_year_names_the_driver_and_the_gpu_on_one_screen(linksurvey, year):
    (trend,) = linksurvey.json("compare", *reversed(year), *TO_RUN)["trends"]
    assert [bool(job["steps"]) for job in trend["jobs"]] == [number == 7 for number in range(12)]
    assert trend["jobs"][7]["steps"][0]["change"] == pytest.approx(-0.04, abs=0.004)
    assert trend["jobs"][7]["changes"] == ["driver 550 -> 570"]
    (drift,) = trend["drifts"]
    assert (drift["node"], drift["gpu"], drift["direction"]) == ("n07", 2, "")
    assert drift["loss_per_job"] == pytest.approx(0.009, abs=0.001)
    text = linksurvey("compare", *year, *TO_RUN).stdout
    assert len(text.splitlines()) <= 25
    assert "driver 550 -> 570" in " ".join(text.split()) and "DRIFT n07 GPU 2" in text


def test_the_gpu_is_named_by_the_sixth_month(linksurvey, year):
    assert [(drift["node"], drift["gpu"]) for drift in drifts(linksurvey, year[:6])] == [("n07", 2)]
    assert "It takes 5 jobs" in linksurvey("compare", *year[:3], *TO_RUN).stdout


def test_a_card_that_was_replaced_is_forgotten(linksurvey, year):
    spare = month(linksurvey, 12, 'cards = { 2 = "spare:0" }\n', names="n07", driver="570")
    (trend,) = linksurvey.json("compare", *year, spare, *TO_RUN)["trends"]
    assert (len(trend["jobs"]), trend["drifts"]) == (12, [])


def test_a_fall_that_lasts_is_named_with_its_job_and_dips_are_not(linksurvey):
    surveys = []
    for number in range(8):
        faults = fault("n1", "scale", gpus=[0], factor=0.93, direction="d2h") if number >= 5 else ""
        faults += fault("n2", "scale", gpus=[1], factor=0.8) if number in (2, 6, 7) else ""
        surveys.append(month(linksurvey, number, faults, names="n[1-6]"))
    (drift,) = drifts(linksurvey, surveys)
    assert (drift["node"], drift["direction"], drift["loss_per_job"]) == ("n1", "d2h", 0)
    assert drift["loss"] == pytest.approx(0.07, abs=0.015)
    assert drift["since_job"] == linksurvey.rows(surveys[5])[0]["job"]


def test_a_noisy_fleet_that_does_not_change_shows_nothing(linksurvey):
    surveys = [month(linksurvey, number, noise=0.03) for number in range(6)]
    text = linksurvey("compare", *surveys, *TO_RUN).stdout
    assert "; no sudden change" in text and "No GPU has become slower" in text


def test_only_cards_with_five_jobs_are_said_not_to_drift(linksurvey):
    """No node is in more than four of the five jobs, until n5 is surveyed once more."""
    surveys = [month(linksurvey, first, names=f"n[{first}-{first + 3}]") for first in range(1, 6)]
    text = linksurvey("compare", *surveys, *TO_RUN).stdout
    assert "It takes 5 jobs with the same card" in text and "No GPU has become slower" not in text

    surveys.append(month(linksurvey, 6, names="n5"))
    text = linksurvey("compare", *surveys, *TO_RUN).stdout
    assert "No GPU has become slower than the rest of its group, of the 4 with at least 5 jobs." in text


def flash(survey, *positions):
    with editing(survey, "gpus") as gpus:
        for position in positions:
            gpus["vbios"][gpus["gpu"] == position] = b"96.00"
    return survey


def last_version_changes(linksurvey, *surveys):
    (trend,) = linksurvey.json("compare", *surveys, *TO_RUN)["trends"]
    return trend["jobs"][-1]["changes"]


def test_a_new_vbios_on_any_gpu_is_named_once(linksurvey):
    before = month(linksurvey, 0, names="n[1-3]")
    after = flash(month(linksurvey, 1, names="n[1-3]"), 2, 3)
    assert last_version_changes(linksurvey, before, after) == ["VBIOS simulated -> 96.00"]


def test_cards_that_changed_places_keep_their_vbios(linksurvey):
    before = flash(month(linksurvey, 0, names="n1"), 0)
    after = flash(month(linksurvey, 1, 'cards = { 0 = "n1:3", 3 = "n1:0" }\n', names="n1"), 3)
    assert last_version_changes(linksurvey, before, after) == []
