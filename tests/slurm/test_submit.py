"""The job scripts on healthy nodes, and the choices of linksurvey-submit."""

import re
import shlex
import shutil

import pytest
from slurm.private_slurm import GPUS, SYSTEM_PATH
from slurm.site import JOBSCRIPTS, assert_only_bad, recorded_reason
from support.faults import Outcome, fault


@pytest.mark.parametrize("launcher", ["srun", "mpirun"])
@pytest.mark.parametrize("request_", ["--gpus-per-node=1", "--gpus-per-task=1"])
def test_one_submission_gives_one_file_and_compares_the_partitions(site, launcher, request_):
    label = 'rack "7"; $(echo x)'
    site.submit("-p", "alpha,beta", "--launcher", launcher, request_, "--", "--label", label)
    outcome = site.outcome()
    assert_only_bad(outcome)
    runs = [(run["name"], run["partition"], run["label"]) for run in outcome.contents["nodes"]]
    assert runs == [(node, {"a": "alpha", "b": "beta"}[node[0]], label) for node in GPUS]
    assert len({run["job"] for run in outcome.contents["nodes"]}) == 2
    assert not list(site.results.rglob("*.part"))
    comparison = (site.results / "comparison.txt").read_text()
    assert "alpha" in comparison
    assert "beta" in comparison
    verdict = (site.results / "verdict.txt").read_text()
    assert verdict.startswith(site.linksurvey("show", site.results / "survey.h5").stdout)
    assert verdict.endswith(site.linksurvey("check", site.results / "survey.h5").stdout)
    assert "no HTML report: linksurvey-report is not on PATH" in site.logs()


def test_plain_sbatch_on_an_installed_copy_ends_with_the_verdict_and_the_report(site):
    prefix = site.folder / "opt"
    installed = shutil.copytree(JOBSCRIPTS, prefix / "share/linksurvey/jobscripts")
    (prefix / "bin").mkdir()
    (prefix / "bin/linksurvey").symlink_to(site.settings.pop("LINKSURVEY"))
    (prefix / "bin/linksurvey-submit").symlink_to(installed / "linksurvey-submit")
    site.script("opt/bin/linksurvey-report", 'echo "of $1" > "$3"')
    assert (
        "/share/linksurvey/jobscripts/survey.sbatch"
        in site(prefix / "bin/linksurvey-submit", "-n", "-w", "a1").stdout
    )

    site.settings["PATH"] = f"{SYSTEM_PATH}:{prefix}/bin"
    site.simulate(fault("a2", "link", gpus=[1], link="gen5x4"))
    options = ["--parsable", "-p", "alpha", "-N2", "--ntasks-per-node=2", "--gpus-per-task=1"]
    job = site("sbatch", *options, installed / "survey.sbatch").stdout.strip()
    site.slurm.wait_for_jobs()
    survey = site.folder / f"job-{job}/survey.h5"
    assert "ExitCode=1:0" in site("scontrol", "show", "job", job).stdout, site.logs()
    assert Outcome(site.linksurvey, survey).statuses == {"a1": "pass", "a2": "fail"}
    assert (
        site.linksurvey("check", survey, status=1).stdout
        in (site.folder / f"linksurvey-{job}.log").read_text()
    )
    assert (survey.parent / "report.html").read_text() == f"of {survey}\n"


def test_a_site_can_say_how_many_gpus_its_nodes_have(site):
    """Slurm is then asked for none, and every rank sees them all."""
    site.settings["LINKSURVEY_GPUS"] = 2
    assert "--gpus" not in site.submit("-p", "alpha", "--dry-run").stdout
    site.submit("-p", "alpha")
    outcome = site.outcome()
    assert outcome.statuses == {"a1": "pass", "a2": "pass"}
    assert outcome.endings("a1") == outcome.endings("a2") == ["finished"]


def test_drained_nodes_are_reported_and_only_they_are_submitted_again(site):
    site.slurm.set_state("a2", "drain")
    site.slurm.set_state("b1", "down")
    site.linksurvey.write("nodes.csv", "Node Name\r\na1\r\na2\r\nb1\r\nb2\r\n".encode("utf-16"))
    assert (
        "a2 will not be tested: drained: set by a test"
        in site.submit("-w", "@nodes.csv", "--", "--label=x").stderr
    )
    outcome = site.outcome()
    assert_only_bad(outcome, a2="incomplete", b1="incomplete")
    assert "down: set by a test" in recorded_reason(outcome, "b1")

    site.slurm.reset()
    del site.settings["LINKSURVEY_PROFILE"]
    site.submit("--again", site.results)
    outcome = site.outcome()
    assert_only_bad(outcome)
    assert [(run["profile"], run["label"]) for run in outcome.contents["nodes"]] == [("quick", "x")] * 4
    assert "no node" in site.submit("--again", site.results).stderr


def test_again_keeps_the_settings_that_came_from_the_environment(site):
    site.slurm.set_state("a2", "drain")
    given = {
        "LINKSURVEY_GPUS": 2,
        "LINKSURVEY_STEP_SECONDS": 99,
        "SBATCH_ACCOUNT": "lab",
        "SBATCH_JOB_NAME": "ours",
    }
    site("env", *(f"{name}={value}" for name, value in given.items()), *site.submit_command("-p", "alpha"))
    site.slurm.wait_for_jobs()
    site.slurm.reset()
    site.script(
        "sbatch", 'echo "$LINKSURVEY_GPUS $LINKSURVEY_STEP_SECONDS $SBATCH_JOB_NAME $*" > asked; exit 1'
    )
    site.settings["PATH"] = f"{site.folder}:{SYSTEM_PATH}"
    site.submit("--again", site.results, status=2)
    asked = (site.folder / "asked").read_text()
    assert asked.startswith("2 99 ours ")
    assert "--account=lab" in asked


def test_a_dry_run_submits_nothing_and_prints_commands_that_work(site):
    printed = site.submit(
        "-p", "alpha,beta", "-x", "a2", "--dry-run", "-A", "our lab", "--comment=it's"
    ).stdout
    assert not site.slurm.jobs()
    assert not site.results.exists()
    words = shlex.split(printed)
    assert words.count("--account=our lab") == 3
    assert words.count("--comment=it's") == 2
    site("bash", "-ec", printed)
    assert site.outcome().statuses == {"a1": "pass", "b1": "pass", "b2": "pass"}


def test_the_time_limit_follows_the_plan(site):
    def minutes(*options):
        return int(re.search(r"--time=(\d+)", site.submit("-n", "-p", "alpha", *options).stdout)[1])

    assert minutes() < 20
    assert minutes("--", "--soak", "1800") > 60
    assert (
        "survey.sbatch --soak=5 --heat" in site.submit("-n", "-p", "alpha", "--", "--soak=5", "--heat").stdout
    )
    # The second node needs a batch of its own in the survey and in the repeat, each of twice the soak.
    soak = ("--", "--soak", "1800")
    assert 120 < minutes("--parallel=1", *soak) - minutes(*soak) < 130


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "name partitions"),
        (["-p"], "--partition"),
        (["-p", "alpha", "--criteria", "--wait"], "--criteria needs a value"),
        (["-p", "alpha", "--nice", "5"], "cannot use '5'"),
        (["-p", "alpha", "-N2"], "cannot use '-N2'"),
        (["-p", "gamma"], "partition named gamma"),
        (["-w", "a[1-"], "never closed"),
        (["-w", "c1"], "c1 will not be tested: Slurm has no such node"),
        (["-p", "alpha", "--launcher", "ssh"], "srun or mpirun"),
        (["-p", "alpha", "--profile", "fast"], "quick"),
        (["-p", "alpha", "--criteria", "absent.toml"], "absent.toml"),
        (["-p", "alpha", "--parallel=0"], "whole number"),
        (["-p", "alpha", "--", "--soak", "long"], "long"),
        (["-p", "alpha", "--acount=x"], "unrecognized option"),
        (["--again", ".", "-o", "."], "not the folder of a submission"),
    ],
)
def test_refuses_wrong_usage_and_submits_nothing(site, arguments, cause):
    assert cause in site.submit(*arguments, status=2).stderr
    assert not site.slurm.jobs()


def test_the_program_submits_by_itself_with_the_settings_of_survey_sbatch(site):
    scripts = shutil.copytree(JOBSCRIPTS, site.folder / "jobscripts")
    text = (scripts / "survey.sbatch").read_text()
    (scripts / "survey.sbatch").write_text(
        text.replace("LINKSURVEY_JOB_NODES:=64", "LINKSURVEY_JOB_NODES:=1")
    )
    site.settings["LINKSURVEY_JOBSCRIPTS"] = scripts
    done = site(site.settings.pop("LINKSURVEY"), "submit", "-p", "alpha", "-o", site.results, "--wait")
    assert re.findall(r"surveys (\S+)", done.stdout) == ["a1", "a2"]


@pytest.mark.parametrize("name", ["survey.sbatch", "merge.sbatch", "linksurvey-submit", "linksurvey-health"])
def test_each_command_has_help(site, name):
    assert name in site(JOBSCRIPTS / name, "--help").stdout
