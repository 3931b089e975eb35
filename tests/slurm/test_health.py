"""linksurvey-health by itself, as a real epilog, and under NHC."""

import os
import shlex
import sys
import time

import pytest
from slurm.own_cluster import on_own_cluster
from slurm.private_slurm import SYSTEM_PATH
from slurm.site import JOBSCRIPTS
from support.faults import fault
from support.waiting import wait_for

HEALTH = JOBSCRIPTS / "linksurvey-health"
NARROW_LINK = fault("a1", "link", gpus=[1], link="gen5x4")

# What LBNL NHC does around a check: it evaluates a reason between apostrophes, and resumes the node that it
# had drained once no check dies. LINKSURVEY_TEST_NHC names a checkout of the real one, to use instead.
NHC = r"""
export NHC_PID=$$
MARK_OFFLINE=1 ONLINE_NODE=mark_online
eval "$@"
mark_offline() { scontrol update "NodeName=$1" State=drain "Reason=NHC: ${*:2}"; }
mark_online() { [[ $(sinfo -h -n "$1" -o %E) != NHC:* ]] || scontrol update "NodeName=$1" State=resume; }
log() { echo "$*"; }
die() {
  ((MARK_OFFLINE == 0)) || eval mark_offline "$HOSTNAME" "'${*:2}'"
  exit "$1"
}
source "$INCDIR/linksurvey.nhc"
eval "$(sed 's/^.* || //' "$CONFFILE")"
((MARK_OFFLINE == 0)) || $ONLINE_NODE "$HOSTNAME"
"""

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
    done = site.slurm.on_node("a1", HEALTH, *options, status=status, cwd=site.folder, env=site.settings)
    (line,) = (done.stdout + done.stderr).splitlines()
    return line


def stand_in(site, name, commands):
    site.script(name, commands)
    site.settings["PATH"] = f"{site.folder}:{SYSTEM_PATH}"


def health_command(site, *options):
    """For callers that pass on no environment."""
    variables = [f"LINKSURVEY={site.linksurvey.binary}", "LINKSURVEY_REPEAT_PAUSE=0"]
    return ["env", *variables, HEALTH, "--simulate", site.folder / "nodes.toml", *options]


def nhc_command(site, check, *variables):
    """NHC cannot quote, so its files are in the cluster's folder, whose name is plain."""
    folder = site.slurm.folder
    site.slurm.set_script("check", f"exec {shlex.join(map(str, check))}")
    (folder / "nhc.conf").write_text(f"* || check_linksurvey {folder}/check\n")
    variables = [f"CONFFILE={folder}/nhc.conf", f"PATH={SYSTEM_PATH}", *variables]
    if real := os.environ.get("LINKSURVEY_TEST_NHC"):
        parts = ["scripts/common.nhc", "helpers/node-mark-offline", "helpers/node-mark-online"]
        site(
            "install",
            "-Dt",
            folder / "nhc",
            JOBSCRIPTS / "linksurvey.nhc",
            *(f"{real}/{part}" for part in parts),
        )
        places = [f"INCDIR={folder}/nhc", f"HELPERDIR={folder}/nhc", "LOGFILE=-", "TIMEOUT=58"]
        return ["bash", f"{real}/nhc", *places, "FORCE_SETSID=0", *variables]
    return ["bash", "-c", NHC, "nhc", f"INCDIR={JOBSCRIPTS}", *variables]


def test_passes_a_healthy_node_with_an_empty_environment(site):
    done = site.slurm.on_node("a1", "env", "-i", *health_command(site))
    assert (done.stdout, done.stderr) == ("linksurvey: pass\n", "")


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
    assert code in check_a1(site, "--timeout=2", status=1)


@pytest.mark.parametrize("figures", [{}, {"tests": ["copy"], "direction": "d2h"}], ids=["all", "one"])
@on_own_cluster()
def test_a_low_rate_fails_only_where_a_second_run_confirms_it(site, figures):
    del site.settings["LINKSURVEY_REPEAT_PAUSE"]
    site.simulate(fault("a1", "scale", gpus=[0], factor=0.4, once="dipped", **figures))
    check_a1(site, status=0)
    assert (site.folder / "dipped").exists()
    site.simulate(fault("a1", "scale", gpus=[0], factor=0.4, **figures))
    site.settings["LINKSURVEY_REPEAT_PAUSE"] = 50
    assert "could not be repeated in time" in check_a1(site, status=0)
    del site.settings["LINKSURVEY_REPEAT_PAUSE"]
    assert "slow-link" in check_a1(site, status=1)


def test_never_fails_a_node_whose_gpu_is_in_use(site):
    site.simulate(fault("a1", "busy"), fault("a1", "error", gpus=[0]))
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
    beside_a_job = ["srun", "-p", "alpha", "-w", "a1", "env", "-u", "SLURM_JOB_ID", HEALTH]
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
        assert "no run has passed since" in line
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
    assert "cannot write absent/a1.prom" in site(HEALTH, "--prometheus=absent/a1.prom").stderr


def test_a_check_that_cannot_run_tells_syslog(site):
    stand_in(site, "logger", 'echo "$*" > syslog')
    site.settings["LINKSURVEY"] = site.script("broken", "echo 'libmpi.so: not found' >&2; exit 127")
    assert "libmpi.so: not found" in check_a1(site, status=2)
    assert "could not run: the run left no result: libmpi.so" in (site.folder / "syslog").read_text()


@pytest.mark.parametrize(("hung", "status"), [("gpus", 1), ("everything", 2), ("nothing-but-slow", 0)])
@on_own_cluster(partitions={"alpha": {"a1": 8}})
def test_ends_before_slurmd_would_kill_it(site, hung, status):
    site.simulate(fault("a1", "hang"))
    if hung == "nothing-but-slow":
        site.simulate(pace=30)
    if hung == "everything":
        for name in "scontrol", "nvidia-smi", "logger", "program":
            stand_in(site, name, "trap '' TERM; sleep 600")
        site.settings["LINKSURVEY"] = site.folder / "program"
    start = time.monotonic()
    check_a1(site, "--timeout=60", status=status)
    assert time.monotonic() - start < 55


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
