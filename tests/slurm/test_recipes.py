"""Runs each command block of the pages on Slurm, on the health check, and on surveys without Slurm."""

import re
import shlex
from pathlib import Path

from slurm.nhc import nhc_with_line
from slurm.own_cluster import on_own_cluster
from slurm.recipes import FLEET, RECIPE_PAGES, Reader, runs_blocks, with_site_paths
from support.faults import Outcome, fault
from support.manual import blocks_by_heading
from support.program import ROOT

NARROW_LINK = fault("gpu07", "link", gpus=[0], link="gen5x4")
# Only the criteria fail it.
UNDER_CONTRACT = fault("gpu07", "scale", factor=0.93)


def test_every_block_of_those_pages_has_a_test():
    source = "".join(path.read_text() for path in Path(__file__).parent.glob("test_*.py"))
    tested = set(re.findall(r'@runs_blocks\("(.+)", "(.+)"\)', source))
    assert tested == {
        (page, heading) for page in RECIPE_PAGES for heading in blocks_by_heading(ROOT / "docs" / page)
    }


def statuses(reader, survey):
    reader.site.slurm.wait_for_jobs()
    return Outcome(reader.site.linksurvey, reader.folder / survey).statuses


@runs_blocks("slurm.md", "Survey a cluster with Slurm")
@on_own_cluster(partitions=FLEET)
def test_the_first_commands(site, blocks):
    submit, shown, next_steps = blocks
    reader = Reader(site)
    printed = reader.types(submit).stdout
    assert printed.replace(str(reader.folder), "/shared").startswith(shown)
    reader.types(next_steps, stop_on_error=True)
    assert statuses(reader, "week1/survey.h5") == dict.fromkeys(site.slurm.gpus, "pass")


@runs_blocks("slurm.md", "survey.sbatch")
@on_own_cluster(partitions=FLEET)
def test_a_job_of_one_s_own(site, blocks):
    (block,) = blocks
    reader = Reader(site)
    reader.types(block.replace("-N 64 --gpus-per-node=8", "-N 2 --gpus-per-node=2"))
    assert statuses(reader, "job-1/survey.h5") == {"gpu01": "pass", "gpu02": "pass"}


def with_gpu07_drained(site):
    """It has failed by the criteria of the submission."""
    reader = Reader(site)
    site.simulate(UNDER_CONTRACT)
    reader.types(
        with_site_paths(
            site, "linksurvey-submit -p a100,h100 -o week1 --criteria /etc/linksurvey/a100.toml --wait"
        ),
        1,
    )
    site.slurm.set_state("gpu07", "drain")
    return reader


def is_open_to_users(site):
    state = site("scontrol", "show", "node", "gpu07").stdout
    return "DRAIN" not in state and "gpu07" not in site("scontrol", "show", "reservations").stdout


@runs_blocks("slurm.md", "Proving a repaired node")
@on_own_cluster(partitions=FLEET)
def test_a_node_leaves_its_reservation_only_once_it_has_passed(site, blocks):
    recipe, _ = blocks
    reader = with_gpu07_drained(site)
    reader.types(recipe, status=1)
    assert not is_open_to_users(site)

    # Each command fails in turn, on a node that would pass.
    site.simulate()
    for program, failing in [
        ("scontrol", "create"),
        ("scontrol", "update"),
        ("linksurvey-submit", "--again"),
    ]:
        site.slurm.set_state("gpu07", "drain")
        site("scontrol", "delete", "ReservationName=repair-gpu07", status=None)
        broken = f'{program}() {{ [[ $1 != {failing} ]] || return 9; command {program} "$@"; }}\n'
        reader.types(broken + recipe, status=9)
        assert not is_open_to_users(site)

    site.slurm.set_state("gpu07", "drain")
    site("scontrol", "delete", "ReservationName=repair-gpu07")
    reader.types(recipe)
    assert is_open_to_users(site)
    # The reservation, which is gone, was for that call alone.
    reader.types("linksurvey-submit --again week1 -w gpu01 --wait")


@runs_blocks("slurm.md", "Proving a repaired node")
@on_own_cluster(partitions=FLEET)
def test_a_drained_node_is_resumed_only_once_a_run_by_hand_has_passed(site, blocks):
    _, recipe = blocks
    reader = with_gpu07_drained(site)
    assert reader.types(recipe, status=None).returncode in (1, 3)
    assert not is_open_to_users(site)
    site.simulate()
    (site.slurm.folder / "unreachable-gpu07").touch()
    reader.types(recipe, status=255)
    assert not is_open_to_users(site)
    (site.slurm.folder / "unreachable-gpu07").unlink()
    reader.types(recipe)
    assert is_open_to_users(site)


@runs_blocks("health-check.md", "Rehearse without a GPU")
@on_own_cluster(partitions=FLEET)
def test_the_rehearsal_of_the_health_check(site, blocks):
    broken, failure, repaired, success = blocks
    reader = Reader(site)
    assert reader.types(broken, status=1).stdout == failure
    assert reader.types(repaired).stdout == success


@runs_blocks("health-check.md", "Check one node")
@on_own_cluster(partitions=FLEET)
def test_the_health_check_by_hand(site, blocks):
    (block,) = blocks
    assert Reader(site).types(with_site_paths(site, block)).stdout == "linksurvey (simulated): pass\n"


@runs_blocks("health-check.md", "With LBNL NHC")
@on_own_cluster(partitions=FLEET)
def test_the_line_of_nhc_conf(site, blocks):
    (line,) = blocks
    site.install()
    site.simulate(NARROW_LINK)
    (site.slurm.folder / "nodes.toml").symlink_to(site.folder / "nodes.toml")
    variables = {"LINKSURVEY_SCENARIO": site.slurm.folder / "nodes.toml", "SLURMD_NODENAME": "gpu07"}
    site.slurm.on_node("gpu07", *nhc_with_line(site, with_site_paths(site, line)), env=variables, status=1)
    assert "link-degraded" in site.slurm.reason("gpu07")


@runs_blocks("health-check.md", "As an epilog")
@on_own_cluster(partitions=FLEET)
def test_the_line_of_slurm_conf(site, blocks):
    assert_epilog_drains(site, blocks[0].removeprefix("Epilog="))


@runs_blocks("health-check.md", "As an epilog")
@on_own_cluster(partitions=FLEET)
def test_the_line_for_an_epilog_of_one_s_own(site, blocks):
    assert_epilog_drains(site, blocks[1].removeprefix("exec "))


def assert_epilog_drains(site, command):
    site.install()
    site.simulate(NARROW_LINK)
    epilog = with_site_paths(site, command)
    site.slurm.set_script(
        "epilog", f"LINKSURVEY_SCENARIO={shlex.quote(str(site.folder))}/nodes.toml exec {epilog}"
    )
    site("srun", "-p", "h100", "true")
    site.slurm.wait_for_jobs()
    assert "link-degraded" in site.slurm.reason("gpu07")


def on_three_nodes(block):
    return block.replace("gpu[01-64]", "gpu[01-02,07]")


def assert_one_job(reader):
    runs = Outcome(reader.site.linksurvey, reader.folder / "day1.h5").contents["nodes"]
    assert {(run["job"], run["partition"]) for run in runs} == {("day1", "a100")}


@runs_blocks("without-slurm.md", "With pdsh")
@on_own_cluster(partitions=FLEET)
def test_pdsh_and_merge_account_for_a_bad_node_and_for_one_that_is_unreachable(site, blocks):
    first, again = map(on_three_nodes, blocks)
    reader = Reader(site)
    site.simulate(NARROW_LINK)
    (site.slurm.folder / "unreachable-gpu02").touch()
    reader.types(first, status=1)
    assert statuses(reader, "day1.h5") == {"gpu01": "pass", "gpu02": "incomplete", "gpu07": "fail"}
    (site.slurm.folder / "unreachable-gpu02").unlink()
    reader.types(again, status=1)
    assert statuses(reader, "day1.h5") == {"gpu01": "pass", "gpu02": "pass", "gpu07": "fail"}
    assert_one_job(reader)


@runs_blocks("without-slurm.md", "With ClusterShell")
@on_own_cluster(partitions=FLEET)
def test_clustershell_and_merge(site, blocks):
    (block,) = blocks
    reader = Reader(site)
    site.simulate(NARROW_LINK)
    reader.types(on_three_nodes(block), status=1)
    assert statuses(reader, "day1.h5") == {"gpu01": "pass", "gpu02": "pass", "gpu07": "fail"}
    assert_one_job(reader)


@runs_blocks("without-slurm.md", "With mpirun")
@on_own_cluster(partitions=FLEET)
def test_mpirun_with_a_list_of_hosts(site, blocks):
    (block,) = blocks
    reader = Reader(site)
    site.slurm.make_nodes_remote()
    # MPICH would call /usr/bin/ssh, and not the one on PATH.
    reader.variables["HYDRA_LAUNCHER_EXEC"] = reader.folder / "ssh"
    reader.types(block.replace(":8", ":2").replace("-n 16", "-n 4"))
    assert statuses(reader, "day1.h5") == {"gpu01": "pass", "gpu02": "pass"}
    assert_one_job(reader)
