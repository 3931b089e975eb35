"""linksurvey-health, by itself, under NHC's conventions and as a real epilog."""

import shlex

import pytest
from slurm.private_slurm import SYSTEM_PATH
from slurm.site import JOBSCRIPTS
from support.faults import fault

HEALTH = JOBSCRIPTS / "linksurvey-health"
NARROW_LINK = fault("a1", "link", gpus=[1], link="gen5x4")


def check_a1(site, *options, status):
    """Its one line. The scenario does not name this host, so its first node stands in."""
    (line,) = site(HEALTH, *options, status=status).stdout.splitlines()
    return line


def test_passes_a_healthy_node(site):
    assert check_a1(site, status=0) == "linksurvey: pass"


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


def test_never_fails_a_node_whose_gpu_is_in_use(site):
    site.simulate(fault("a1", "busy"), fault("a1", "error", gpus=[0]))
    assert "in use" in check_a1(site, status=0)
    site.simulate(NARROW_LINK)
    site.script("nvidia-smi", "echo 4242")
    site.settings["PATH"] = f"{site.folder}:{SYSTEM_PATH}"
    assert "not tested, because the node is busy" in check_a1(site, status=0)


def test_does_not_measure_beside_a_running_job(site):
    site.simulate(NARROW_LINK)
    done = site("srun", "-p", "alpha", "-w", "a1", "env", "-u", "SLURM_JOB_ID", HEALTH)
    assert "not tested, because the node is busy" in done.stdout


def test_the_nhc_check_dies_only_for_a_failure(site):
    nhc = 'die() { echo "died: $2"; }; log() { echo "logged: $1"; }; source "$1"; check_linksurvey "${@:2}"'
    command = ["bash", "-c", nhc, "nhc", JOBSCRIPTS / "linksurvey.nhc", HEALTH]
    site.simulate(NARROW_LINK)
    assert site(*command, status=1).stdout.startswith("died: linksurvey: fail")
    assert site(*command, "--criterion").stdout.startswith("logged: linksurvey-health: cannot use")


def run_job_with_epilog(site, *options):
    command = [
        "env",
        f"LINKSURVEY={site.linksurvey.binary}",
        "OMPI_MCA_oob_tcp_if_include=lo",
        HEALTH,
        "--simulate",
        site.folder / "nodes.toml",
    ]
    log = shlex.quote(str(site.folder / "epilog-1.log"))
    site.slurm.set_epilog(f"{shlex.join(map(str, [*command, *options]))} &>> {log}")
    site("srun", "-p", "alpha", "-N2", "--gpus-per-node=1", "true")
    site.slurm.wait_for_jobs()
    return site.slurm.states()


def test_as_an_epilog_it_drains_the_bad_node_with_its_reason(site):
    """The bad GPU is not the one that the job had."""
    site.simulate(NARROW_LINK)
    assert run_job_with_epilog(site) == {"a1": "drained", "a2": "idle", "b1": "idle", "b2": "idle"}
    assert "link-degraded" in site("sinfo", "-h", "-n", "a1", "-o", "%E").stdout


def test_wrong_usage_is_an_error_but_drains_nothing(site):
    assert "absent.toml" in site(HEALTH, "--criteria", "absent.toml", status=2).stderr
    assert set(run_job_with_epilog(site, "--criteria", "absent.toml").values()) == {"idle"}
