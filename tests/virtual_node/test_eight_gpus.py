"""Two NUMA nodes, four switches and eight GPUs."""

import contextlib
import statistics
import struct

import pytest
from virtual_node.guest import Shape

SHAPE = Shape(numa_nodes=2, gpus_per_switch=2)
ALL_GPUS = [SHAPE.pci(gpu) for gpu in SHAPE.gpus]
NODE_0 = "/sys/devices/system/node/node0"
BAD_TLP = 1 << 6
INJECTED_ERRORS = 40


def device(pci):
    return f"/sys/bus/pci/devices/{pci}"


def at_first_round(script):
    """For a GPU with the fault wait=/tmp/pipe, whose first round begins when the script has ended."""
    return f"exec 3> /tmp/pipe\n{script}\nexec 3>&-"


def correctable_errors(guest, pci, count):
    """Through the kernel's aer_inject, one at a time, since errors that are pending merge into one."""
    bus, slot = int(pci[5:7], 16), int(pci[8:10], 16)
    (guest.folder / "error").write_bytes(struct.pack("3B7I", bus, slot, 0, 0, BAD_TLP, 0, 0, 0, 0, 0))
    return f"""
        for count in $(seq {count}); do
          dd if=/exchange/error of=/dev/aer_inject status=none
          until grep -qx "TOTAL_ERR_COR $count" {device(pci)}/aer_dev_correctable; do sleep 0.01; done
        done"""


def hidden_locality(guest):
    """As firmware that names no NUMA node for any device."""
    functions = [
        (place(gpu), SHAPE.near(gpu)) for gpu in SHAPE.gpus for place in (SHAPE.root_port, SHAPE.pci)
    ]
    return guest.changed(
        "\n".join(f"echo -1 > {device(pci)}/numa_node" for pci, _ in functions),
        undo="\n".join(f"echo {numa} > {device(pci)}/numa_node" for pci, numa in functions),
    )


def free_mebibytes_on_node_0(guest, left):
    """Reserved huge pages take the rest, without the time that touching it would."""
    pages = f"{NODE_0}/hugepages/hugepages-2048kB/nr_hugepages"
    wanted = f"awk '/MemFree/ {{ print int(($4 / 1024 - {left}) / 2) }}' {NODE_0}/meminfo"
    return guest.changed(f"echo 1 > /proc/sys/vm/drop_caches; {wanted} > {pages}", undo=f"echo 0 > {pages}")


@pytest.fixture(scope="module", autouse=True)
def pipe(guest):
    guest.root("mkfifo -m 666 /tmp/pipe")


def test_a_healthy_node_passes_with_pages_and_threads_near_and_far(survey):
    found = survey("--tests copy --placement near,far")
    assert found.verdict["findings"] == []
    assert found.of_gpus("pci") == ALL_GPUS
    assert found.of_gpus("root_port") == [SHAPE.root_port(gpu) for gpu in SHAPE.gpus]
    for gpu in SHAPE.gpus:
        assert found.whereabouts(gpu, "near") == {(SHAPE.near(gpu),) * 2}
        assert found.whereabouts(gpu, "far") == {(SHAPE.far(gpu),) * 2}
    assert max(found.upload_rates(placement="far")) < 0.9 * min(found.upload_rates())
    assert {hop["correctable_after"] for hop in found.node["hops"]} == {0}


def test_each_bad_link_is_named_by_its_ends(guest, survey):
    with contextlib.ExitStack() as faults:
        faults.enter_context(guest.with_setting([SHAPE.pci(1), SHAPE.port(1)], "width", 8, usual=16))
        faults.enter_context(guest.with_setting([SHAPE.switch(4), SHAPE.root_port(4)], "width", 4, usual=16))
        # GPU 2's slot is built for Gen3, which this kernel may not show in max_link_speed.
        faults.enter_context(guest.with_setting([SHAPE.port(2)], "max-generation", 3, usual=4))
        faults.enter_context(guest.with_setting([SHAPE.pci(2), SHAPE.port(2)], "generation", 3, usual=4))
        errors = correctable_errors(guest, SHAPE.port(7), INJECTED_ERRORS)
        found = survey(
            launcher="mpirun --oversubscribe -n 8",
            meanwhile=at_first_round(errors),
            STANDIN_FAULTS="wait@7=/tmp/pipe,slot-generation@2=3",
        )

    def hops(code):
        return {(f["hop"]["lower_pci"], f["hop"]["upper_pci"]): f["gpus"] for f in found.findings(code)}

    assert hops("link-degraded") == {
        (SHAPE.pci(1), SHAPE.port(1)): [1],
        (SHAPE.switch(4), SHAPE.root_port(4)): [4, 5],
    }
    assert hops("link-limited") == {(SHAPE.pci(2), SHAPE.port(2)): [2]}
    assert hops("link-errors") == {(SHAPE.pci(7), SHAPE.port(7)): [7]}
    assert f"{INJECTED_ERRORS} corrected" in found.findings("link-errors")[0]["message"]


def test_gpus_that_are_lost_fail_and_one_for_a_virtual_machine_does_not(guest, survey):
    to_stub = f"""cd {device(SHAPE.pci(5))}
        echo {SHAPE.pci(5)} > driver/unbind
        echo pci-stub > driver_override
        echo {SHAPE.pci(5)} > /sys/bus/pci/drivers_probe"""
    remove_all = f"for pci in {' '.join(ALL_GPUS)}; do echo 1 > {device('$pci')}/remove || true; done"
    with (
        guest.changed(to_stub, undo=f"{remove_all}; echo 1 > /sys/bus/pci/rescan"),
        guest.with_setting([SHAPE.pci(2)], "fallen-off", 1, usual=0),
        guest.with_setting([SHAPE.pci(3), SHAPE.pci(6)], "fails-to-start", 1, usual=0),
    ):
        guest.root(f"echo {SHAPE.pci(4)} > {device(SHAPE.pci(4))}/driver/unbind")
        found = survey(
            meanwhile=at_first_round(f"echo 1 > {device(SHAPE.pci(1))}/remove"),
            STANDIN_FAULTS="wait@1=/tmp/pipe",
        )
    assert found.blamed("gpu-error") == [1]
    assert found.blamed("gpu-missing") == [2, 3, 4, 6]
    assert found.blamed("not-tested") == [5]
    for gpu, words in {2: "fallen off", 3: "failed to initialise", 4: "no driver", 5: "pci-stub"}.items():
        assert words in found.gpus[gpu]["reason"]


def test_hidden_locality_is_measured_and_a_full_node_leaves_it_unknown(guest, survey):
    # Against the order of the bus, which is what a guess follows.
    wiring = {"STANDIN_NUMA": "1,1,1,1,0,0,0,0", "CUDA_VISIBLE_DEVICES": "0,7"}
    with hidden_locality(guest):
        assert "Locality hidden" in guest.root(guest.as_user("linksurvey topology"))
        found = survey(**wiring)
        with free_mebibytes_on_node_0(guest, left=150):
            short_of_memory = survey(**wiring)
    assert [(found.gpus[gpu]["locality"], found.gpus[gpu]["near_numa"]) for gpu in (0, 7)] == [
        ("measured", 1),
        ("measured", 0),
    ]
    assert set(short_of_memory.of_gpus("locality")) == {"unknown"}
    assert not short_of_memory.failing_codes()


def test_the_kernels_reserve_is_left_alone(guest, survey):
    reserve = "/proc/sys/vm/min_free_kbytes"
    usual = guest.root(f"cat {reserve}").strip()
    # Each node keeps 400 MiB. Four GPUs ask for more than the rest, and for less than is free.
    with guest.changed(f"echo 800000 > {reserve}", undo=f"echo {usual} > {reserve}"):
        found = survey(STANDIN_BUFFER="80MiB", CUDA_VISIBLE_DEVICES="4,5,6,7")
    assert guest.root("grep oom_kill /proc/vmstat").split() == ["oom_kill", "0"]
    assert any("NUMA node 1 leaves only" in row["reason"] for row in found.rows)
    assert not found.failing_codes()


def test_pages_that_move_during_a_round_give_no_figure(survey):
    found = survey(STANDIN_FAULTS="host-page-tables,migrate=1", CUDA_VISIBLE_DEVICES="0")
    assert {row["cause"] for row in found.rows_where(gpu=0)} == {"misplaced"}


def test_a_thread_that_is_moved_during_a_round_gives_no_figure(survey):
    move = at_first_round("pidof linksurvey | xargs -n 1 taskset --all-tasks --pid --cpu-list 3")
    found = survey(meanwhile=move, STANDIN_FAULTS="wait=/tmp/pipe", CUDA_VISIBLE_DEVICES="0")
    assert [(row["direction"], row["cause"]) for row in found.rows_where(gpu=0)] == [
        ("h2d", "misplaced"),
        ("d2h", ""),
    ]


def test_another_users_load_is_found_on_its_own_socket(guest, survey):
    hide_and_spin = """mount -o remount,hidepid=2 /proc
        for cpu in 2 3; do
          taskset -c $cpu /opt/spin > /dev/null & echo $! >> /run/spin
        done"""
    undo = "kill $(cat /run/spin); mount -o remount,hidepid=0 /proc"
    with guest.with_priority(), guest.changed(hide_and_spin, undo):
        rows = survey("--tests soak --soak 3", CUDA_VISIBLE_DEVICES="0").rows_where(gpu=0, status="ok")
    own_socket, node = (
        statistics.mean(float(row[key]) for row in rows) for key in ("foreign_cores", "foreign_cores_node")
    )
    # An emulated processor loses the ticks that come while the host runs something else. So only the
    # place of the load is tested here, and tests/measure has its size.
    assert own_socket < node / 2


def test_only_root_can_tell_a_capped_port_on_a_kernel_before_6_13(guest):
    if [int(part) for part in guest.root("uname -r").split(".")[:2]] >= [6, 13]:
        pytest.skip("this guest's kernel shows the cap to all")
    heading = "What cannot be seen or used from here"
    without_root = guest.root(guest.as_user("linksurvey topology"))
    assert heading in without_root and "capped by design" in without_root
    assert heading not in guest.root("/opt/linksurvey topology")


def test_a_driver_that_blocks_hwloc_still_leaves_a_file(guest, survey):
    with guest.with_setting(ALL_GPUS, "hung", 1, usual=0):
        found = survey(timeout=1)
    assert found.verdict["status"] != "pass"
