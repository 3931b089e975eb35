"""Two NUMA nodes to a socket, one more without processors, and four GPUs. The kernel is not given AER."""

import json

import pytest
from support.program import Program
from support.surveyed import Surveyed
from virtual_node.guest import Shape
from virtual_node.slurm import start_slurm

SHAPE = Shape(numa_nodes=4, gpus_per_switch=1, memory_only_node=True, kernel_options="pcie_ports=compat")


@pytest.fixture(scope="module", autouse=True)
def slurm(guest):
    start_slurm(guest)


def test_topology_shows_the_near_node_of_each_gpu_and_what_it_cannot_see(guest):
    machine = json.loads(guest.root(guest.as_user("linksurvey topology --json")))
    assert [node["socket"] for node in machine["numa_nodes"]] == [0, 0, 1, 1]
    assert [gpu["near_numa"] for gpu in machine["gpus"]] == [[SHAPE.near(gpu)] for gpu in SHAPE.gpus]
    assert [gpu["far_numa"] for gpu in machine["gpus"]] == [[SHAPE.far(gpu)] for gpu in SHAPE.gpus]
    assert any("NUMA node 4" in note for note in machine["notes"])


def test_the_job_script_surveys_the_node_inside_its_cgroups(guest, binary):
    submit = (
        "sbatch --wait -N 1 --gpus-per-node=4 /opt/jobscripts/survey.sbatch --tests copy --placement near,far"
    )
    settings = {"LINKSURVEY_PROFILE": "quick", "LINKSURVEY_TIMEOUT": 300, "STANDIN_LOG": "/tmp/job/log"}
    guest.root(guest.as_user(f"mkdir job; cd job; {submit} || ! cat *.log", **settings))
    folder = guest.fetch("/tmp/job")
    found = Surveyed(
        Program(binary, folder), next(folder.glob("job-*/survey.h5")), (folder / "log").read_text()
    )
    assert (found.verdict["status"], found.node["partition"]) == ("pass", "all")
    for gpu in SHAPE.gpus:
        assert found.whereabouts(gpu, "near") == {(SHAPE.near(gpu),) * 2}
        assert found.whereabouts(gpu, "far") == {(SHAPE.far(gpu),) * 2}
    # Zeros that nothing could have raised are no evidence.
    assert {hop["correctable_after"] for hop in found.node["hops"]} == {-1}


def test_a_broken_gpu_fails_though_only_its_own_rank_may_open_it(guest, survey):
    with guest.with_setting([SHAPE.pci(1)], "fails-to-start", 1, usual=0):
        found = survey(launcher="srun --mpi=pmix --exclusive --mem=0 -n 4 --gpus-per-task=1")
    assert found.of_gpus("state") == ["ready", "missing", "ready", "ready"]


def test_a_gpu_with_no_core_near_it_gives_no_figure(survey):
    found = survey(launcher="srun --mpi=none --mem=0 -n 1 -c 1 --gpus=4 env CUDA_VISIBLE_DEVICES=1")
    assert found.node["numa_nodes"][1]["allowed_cores"] == 0, "Slurm gives out a socket's first core first"
    assert found.whereabouts(1, "near") == set()
    assert "no core" in found.rows_where(gpu=1)[0]["reason"]
    assert found.verdict["status"] == "incomplete"


def test_a_memory_limit_is_named_and_kills_nothing(guest, survey):
    launcher = "srun --mpi=none --mem=300M -n 1 -c 4 --gpus=4 env CUDA_VISIBLE_DEVICES=0"
    assert "memory limit" in survey(launcher=launcher, STANDIN_BUFFER="").rows_where(gpu=0)[0]["reason"]
    assert guest.root("grep oom_kill /proc/vmstat").split() == ["oom_kill", "0"]


def test_the_health_check_names_a_degraded_link(guest):
    with guest.with_setting([SHAPE.pci(2), SHAPE.port(2)], "width", 4, usual=16):
        # Emulation is slow, and the deadlines have tests of their own in tests/site.
        printed = guest.root(guest.as_user("linksurvey-health --timeout 300 --deadline 2000; echo exit $?"))
    assert "link-degraded" in printed and printed.endswith("exit 1\n")


def test_the_binding_tests_pass_here_and_do_not_fail_in_a_crossed_cpuset(guest):
    crossed = "/sys/fs/cgroup/crossed"
    guest.root(f"mkdir {crossed}; echo 0 > {crossed}/cpuset.cpus; echo 3 > {crossed}/cpuset.mems")
    tests = guest.as_user("test_hardware --gtest_filter='Binding.*'")
    assert "OK ] Binding.MemoryIsAlignedTouchedAndOnItsNode" in guest.root(tests)
    guest.root(f"echo $$ > {crossed}/cgroup.procs; {tests}")
