"""linksurvey-health by itself, as a real epilog, and under NHC."""

import shlex
import sys

import pytest
from slurm.nhc import nhc_command
from slurm.own_cluster import on_own_cluster
from slurm.private_slurm import SYSTEM_PATH
from slurm.site import JOBSCRIPTS, SHORT_TIMEOUT
from support.faults import fault
from support.waiting import wait_for

HEALTH = JOBSCRIPTS / "linksurvey-health"
# tests/site has the deadlines, against a clock of its own. Here they must never be reached.
NO_HURRY = "--deadline=360"
NARROW_LINK = fault("a1", "link", gpus=[1], link="gen5x4")

# Not in bash, which reaps a child that ends early.
KEEP_A_ZOMBIE = """
import os, signal
child = os.posix_spawn("./linksurvey", ["linksurvey"], {})
os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
print(child, flush=True)
signal.pause()
"""


def check_a1(site, *options, status):
    """Its one line."""
    done = site.slurm.on_node(
        "a1", HEALTH, NO_HURRY, *options, status=status, cwd=site.folder, env=site.settings
    )
    (line,) = (done.stdout + done.stderr).splitlines()
    return line


def stand_in(site, name, commands):
    site.script(name, commands)
    site.settings["PATH"] = f"{site.folder}:{SYSTEM_PATH}"


def health_command(site, *options):
    """For callers that pass on no environment."""
    variables = [f"LINKSURVEY={site.linksurvey.binary}", "LINKSURVEY_REPEAT_PAUSE=0"]
    return ["env", *variables, HEALTH, NO_HURRY, "--simulate", site.folder / "nodes.toml", *options]


def test_passes_a_healthy_node_with_an_empty_environment(site):
    done = site.slurm.on_node("a1", "env", "-i", *health_command(site))
    assert (done.stdout, done.stderr) == ("linksurvey (simulated): pass\n", "")


@pytest.mark.parametrize(
    ("trouble", "code"),
    [
        (NARROW_LINK, "link-degraded"),
        (fault("a1", "hang", gpus=[1]), "timeout"),
        (fault("a1", "crash", gpus=[0]), "gpu-error"),
    ],
    ids=["link", "hang", "crash"],
)
def test_fails_a_bad_node_with_one_line(site, trouble, code):
    site.simulate(trouble)
    assert code in check_a1(site, SHORT_TIMEOUT, status=1)


def as_if_real(site):
    """Only `run` is told of the scenario, so the health check does not take itself for a rehearsal."""
    scenario = site.settings.pop("LINKSURVEY_SCENARIO")
    site.wrap_program(f'[[ $1 != run ]] || set -- "$@" --simulate {scenario}')


def test_fails_a_node_whose_rates_are_low(site):
    site.simulate(fault("a1", "scale", gpus=[0], factor=0.4, tests=["copy"], direction="d2h"))
    assert "fail" in check_a1(site, status=1)


def test_is_held_only_to_the_lines_of_the_criteria_that_it_measures(site):
    site.simulate()
    lines = '[class]\nsoak_seconds = 600\n[class.floors]\n"kernel-copy h2d" = 1\n"copy h2d" = {}\n'
    site.linksurvey.write("met.toml", lines.format(1))
    assert check_a1(site, "--criteria=met.toml", status=0).endswith(": pass")
    site.linksurvey.write("unmet.toml", lines.format(1000))
    assert "below-criteria" in check_a1(site, "--criteria=unmet.toml", status=1)


def test_wrong_data_fails_on_a_busy_host_and_even_if_a_job_has_come_since(site):
    site.simulate(fault("a1", "corrupt", gpus=[1]), fault("a1", "busy-host", socket=0, count=8, factor=0.5))
    assert "data-corrupt" in check_a1(site, status=1)
    stand_in(site, "nvidia-smi", "mkdir asked || echo 1")
    assert "data-corrupt" in check_a1(site, status=1)


def test_a_warning_does_not_clear_a_failure(site):
    site.simulate(fault("a1", "health", gpus=[0], event="slowdown"))
    assert "gpu-health" in check_a1(site, "--state=state", status=0)
    site.simulate(NARROW_LINK)
    check_a1(site, "--state=state", status=1)
    site.simulate(fault("a1", "health", gpus=[0], event="slowdown"))
    assert "That is from an earlier check" in check_a1(site, "--state=state", status=1)


def test_a_failure_that_release_a43fd69_stored_outlives_a_rehearsal_and_ends_with_a_real_pass(site):
    site.unpack("a43fd69-health-state.tar.gz", site.folder / "state")
    site.settings["SLURMD_NODENAME"] = "a2"
    assert check_a1(site, "--state=state", status=1).startswith("linksurvey: fail: link-degraded GPU 0")
    as_if_real(site)
    assert check_a1(site, "--state=state", status=0) == "linksurvey: pass"
    assert not list((site.folder / "state").iterdir())


def test_never_fails_a_node_whose_gpu_is_in_use(site):
    site.simulate(fault("a1", "busy"), fault("a1", "scale", gpus=[0], factor=0.4))
    assert "in use" in check_a1(site, status=0)
    site.simulate(NARROW_LINK)
    stand_in(site, "nvidia-smi", "echo 1")
    assert "not tested, because the node is busy" in check_a1(site, status=0)


def test_its_own_rank_that_outlives_sigkill_does_not_make_the_node_busy(site):
    """A zombie stands in for it."""
    site("cp", "/bin/true", "linksurvey")
    site("bash", "-c", 'exec &> pid; "$@" &', "-", sys.executable, "-c", KEEP_A_ZOMBIE)
    zombie = wait_for(lambda: (site.folder / "pid").read_text().strip(), "the zombie")
    assert site("ps", "-o", "stat=,comm=", zombie).stdout.split()[:2] == ["Z", "linksurvey"]
    site.simulate(NARROW_LINK)
    stand_in(site, "nvidia-smi", "cat pid")
    assert "link-degraded" in check_a1(site, status=1)


def test_does_not_measure_beside_a_job_even_where_listpids_prints_nothing(site):
    site.simulate(NARROW_LINK)
    beside_a_job = ["srun", "-p", "alpha", "-w", "a1", "env", "-u", "SLURM_JOB_ID", HEALTH, NO_HURRY]
    assert "not tested, because the node is busy" in site(*beside_a_job).stdout
    stand_in(site, "scontrol", "exit 1")
    assert "not tested, because the node is busy" in site(*beside_a_job).stdout


def test_a_failure_stands_until_a_run_passes(site):
    site.simulate(NARROW_LINK)
    check_a1(site, "--state=state", status=1)
    site.simulate(fault("a1", "busy"))
    for options in [], ["--criteria=absent.toml"], ["--criterion"]:
        line = check_a1(site, "--state=state", *options, status=1)
        assert "link-degraded" in line
        assert "That is from an earlier check" in line
    site.simulate()
    check_a1(site, "--state=state", status=0)
    site.simulate(fault("a1", "busy"))
    check_a1(site, "--state=state", status=0)


def test_metrics_are_those_of_the_latest_run_that_was_judged(site):
    def status_in_metrics():
        lines = (site.folder / "a1.prom").read_text().splitlines()
        (line,) = [
            line for line in lines if line.startswith("linksurvey_node_status") and line.endswith(" 1")
        ]
        return line

    site.simulate(NARROW_LINK)
    check_a1(site, "--prometheus=a1.prom", status=1)
    site.simulate(fault("a1", "busy"))
    check_a1(site, "--prometheus=a1.prom", status=0)
    assert 'status="fail"' in status_in_metrics()
    site.simulate()
    check_a1(site, "--prometheus=a1.prom", status=0)
    assert 'status="pass"' in status_in_metrics()
    assert "cannot write absent/a1.prom" in site(HEALTH, NO_HURRY, "--prometheus=absent/a1.prom").stderr


@pytest.mark.parametrize("status", [1, 127], ids=["old-glibc", "no-library"])
def test_a_program_that_cannot_start_tells_syslog_drains_nothing_and_clears_nothing(site, status):
    stand_in(site, "logger", 'echo "$*" > syslog')
    broken = site.script("broken", f"echo 'libhdf5.so: not found' >&2; exit {status}")
    site.settings["LINKSURVEY"] = broken
    assert "libhdf5.so: not found" in check_a1(site, status=2)
    assert "libhdf5.so: not found" in (site.folder / "syslog").read_text()
    site.settings["SLURM_SCRIPT_CONTEXT"] = "epilog_slurmd"
    check_a1(site, status=0)
    (site.folder / "a1.failure").write_text("fail: earlier\n")
    assert "fail: earlier. That is from an earlier check" in check_a1(site, "--state", ".", status=1)


def test_a_check_that_cannot_run_tells_syslog(site):
    stand_in(site, "logger", 'echo "$*" > syslog')
    assert "whole number" in check_a1(site, "--timeout=soon", status=2)
    assert "could not run: --timeout must be" in (site.folder / "syslog").read_text()
    assert "--state needs a value" in check_a1(site, "--state", status=2)


def run_job_with_epilog(site, command):
    log = shlex.quote(str(site.folder / "epilog-1.log"))
    site.slurm.set_script("epilog", f"{shlex.join(map(str, command))} &>> {log}")
    site("srun", "-p", "alpha", "-N2", "--gpus-per-node=1", "true")
    site.slurm.wait_for_jobs()
    return site.slurm.states()


def test_as_an_epilog_it_drains_the_bad_node_with_its_reason(site):
    """The bad GPU is not the one that the job had."""
    site.simulate(NARROW_LINK)
    states = run_job_with_epilog(site, health_command(site))
    assert states == {"a1": "drained", "a2": "idle", "b1": "idle", "b2": "idle"}
    assert site.slurm.reason("a1").startswith("linksurvey (simulated): ")
    assert "link-degraded" in site.slurm.reason("a1")


@on_own_cluster(slurm_elsewhere=True)
def test_as_an_epilog_it_finds_a_slurm_that_is_not_in_usr_bin(site):
    site.simulate(NARROW_LINK)
    site.slurm.on_node(
        "a1", "sh", "-c", "! test -x /usr/bin/scontrol || mount --bind /bin/false /usr/bin/scontrol"
    )
    assert run_job_with_epilog(site, health_command(site))["a1"] == "drained"
    assert "link-degraded" in site.slurm.reason("a1")


def test_wrong_usage_is_an_error_but_drains_nothing(site):
    assert "absent.toml" in check_a1(site, "--criteria", "absent.toml", status=2)
    states = run_job_with_epilog(site, health_command(site, "--criteria", "absent.toml"))
    assert set(states.values()) == {"idle"}


def test_nhc_drains_for_a_degraded_link_and_resumes_only_after_a_pass(site):
    def state_after_nhc(*options):
        check = health_command(site, "--state", site.folder / "state", *options)
        site.slurm.on_node("a1", *nhc_command(site, check), status=None)
        return site.slurm.states()["a1"].rstrip("*")

    site.simulate(NARROW_LINK)
    assert state_after_nhc() == "drained"
    assert "link-degraded" in site.slurm.reason("a1")
    site.simulate(fault("a1", "busy"))
    assert state_after_nhc() == "drained"
    site.simulate()
    assert state_after_nhc("--criteria=absent.toml") == "drained"
    assert state_after_nhc("--criteria=absent.toml", "--state=/absent") == "drained"
    assert state_after_nhc() == "idle"


def test_nhc_takes_a_reason_as_text(site):
    check = [
        "bash",
        "-c",
        'echo "$0"; exit 1',
        f"GPU 1's link'; touch {site.slurm.folder}/run; $(x)\nand more",
    ]
    site.slurm.on_node("a1", *nhc_command(site, check), status=1)
    assert site.slurm.reason("a1") == f"NHC: GPU 1s link; touch {site.slurm.folder}/run; $(x); and more"


def test_under_nhc_in_an_epilog_draining_is_left_to_nhc(site):
    site.simulate(NARROW_LINK)
    nhc = nhc_command(site, health_command(site), "MARK_OFFLINE=0")
    command = ["bash", "-c", '"$@"; echo "nhc on $SLURMD_NODENAME exits $?"', "-", *nhc]
    assert set(run_job_with_epilog(site, command).values()) == {"idle"}
    assert "nhc on a1 exits 1" in site.logs()
