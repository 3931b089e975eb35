"""Wrong usage, and standard streams that cannot be written."""

import subprocess

import pytest

NODE = '[[nodes]]\nnames = "n1"\ngpus = 1\n'
RUN = "run --simulate n.toml"
SIMULATE = "simulate n.toml"


@pytest.fixture(autouse=True)
def scenario(linksurvey):
    return linksurvey.write("n.toml", NODE)


def in_shell(linksurvey, command, redirection):
    line = f'"$0" {command} --profile quick -o out.h5 {redirection}'
    return subprocess.run(
        ["bash", "-o", "pipefail", "-c", line, linksurvey.binary],
        cwd=linksurvey.folder,
        env=linksurvey.environment(),
        capture_output=True,
        text=True,
        timeout=60,
    )


@pytest.mark.parametrize("command", ["check", "merge", "bogus"])
def test_wrong_usage_is_an_error_whatever_the_rank(linksurvey, command):
    assert "--help" in linksurvey.refuses(command, env={"PMIX_RANK": "1"})


def test_wrong_usage_on_one_rank_alone_stops_the_job(linksurvey):
    second = [":", "-n", 1, linksurvey.binary, "run", "--bogus"]
    assert "--bogus" in linksurvey.refuses(*RUN.split(), *second, ranks=1)


def test_again_refuses_another_results_folder(linksurvey):
    def refusal(output):
        # The stray word is refused next, so that Slurm is never called.
        return linksurvey.refuses("submit", "--again", "week1", "-o", output, "stray")

    (linksurvey.folder / "week1").mkdir()
    assert "cannot use -o week2: --again adds its results to week1" in refusal("week2")
    assert "cannot use 'stray'" in refusal(linksurvey.folder / "week1")


def test_placement_both_is_near_and_far(linksurvey):
    survey = linksurvey.simulate(NODE, "--profile", "quick", "--placement", "both")
    assert {row["placement"] for row in linksurvey.rows(survey)} == {"near", "far"}


def test_an_empty_value_keeps_the_default(linksurvey):
    survey = linksurvey.simulate(NODE, "--profile", "quick", "--soak", "", "--tests", "")
    assert {row["test"] for row in linksurvey.rows(survey)} == {"copy", "duplex"}


@pytest.mark.parametrize("command", [RUN, SIMULATE, "run --criteria n.toml", "merge --expect @n.toml"])
def test_force_does_not_replace_an_input(linksurvey, scenario, command):
    assert "another file" in linksurvey.refuses(*command.split(), "-o", "./n.toml", "--force")
    assert scenario.read_text() == NODE


@pytest.mark.parametrize("command", [RUN, SIMULATE])
@pytest.mark.parametrize(
    ("redirection", "status"),
    [("2>/dev/full", 0), ("2>&1 | true", 0), (">/dev/full", 2), ("<&- >&- 2>&-", 2)],
)
def test_a_survey_is_written_whatever_becomes_of_its_streams(linksurvey, command, redirection, status):
    done = in_shell(linksurvey, command, redirection)
    assert done.returncode == status
    assert ("cannot write to standard output" in done.stderr) == (redirection == ">/dev/full")
    linksurvey("check", "out.h5")
