"""`run` on simulated GPUs, under real mpirun."""

import re
import shlex
from collections import Counter

import h5py
import pytest
from support.program import RANK, ROOT

# GPUs 0 and 1 share an uplink; 2 and 3 have their own.
NODES = """
[[nodes]]
names = "{names}"
gpus = {gpus}
copy = [50, 50]
far = 0.8
hidden_uplinks = {hidden}
"""


def scenario(linksurvey, names="n1", gpus=4, more=""):
    hidden = [[0, 1]] if gpus > 1 else []
    return linksurvey.write("nodes.toml", NODES.format(names=names, gpus=gpus, hidden=hidden) + more)


def run(linksurvey, path, *options, **launch):
    return linksurvey("run", "--simulate", path, "-o", "out.h5", *options, **launch)


def with_views(linksurvey, views):
    """Returns the program in a wrapper that sets each rank's CUDA_VISIBLE_DEVICES to its entry of `views`."""
    pick = f"views=({shlex.join(views)}); export CUDA_VISIBLE_DEVICES=${{views[{RANK}]}}"
    wrapper = linksurvey.write("wrapper", f'#!/bin/bash\n{pick}\nexec "{linksurvey.binary}" "$@"\n')
    wrapper.chmod(0o755)
    return type(linksurvey)(wrapper, linksurvey.folder)


def rates(linksurvey, **wanted):
    rows = linksurvey.rows("out.h5", test="copy", direction="h2d", status="ok", **wanted)
    found = {(row["node"], int(row["gpu"])): float(row["gb_per_s"]) for row in rows}
    assert len(found) == len(rows), "a GPU was tested twice"
    return found


@pytest.mark.parametrize(("ranks", "names", "gpus"), [(1, "n1", 1), (4, "n1", 4), (16, "n[1-4]", 4)])
def test_shared_uplinks_split_and_far_is_slower(linksurvey, ranks, names, gpus):
    run(linksurvey, scenario(linksurvey, names, gpus), ranks=ranks)
    near = rates(linksurvey, scope="solo", placement="near")
    far = rates(linksurvey, scope="solo", placement="far")
    together = rates(linksurvey, scope="node", placement="near")
    assert len(near) == len(far) == ranks
    assert len(together) == (0 if gpus == 1 else ranks)
    for gpu, rate in near.items():
        assert rate == pytest.approx(50, rel=0.01)
        assert far[gpu] == pytest.approx(40, rel=0.01)
    for (_, position), rate in together.items():
        assert rate == pytest.approx(25 if position < 2 else 50, rel=0.01)
    assert sorted(path.name for path in linksurvey.folder.iterdir()) == ["nodes.toml", "out.h5"]


def test_ranks_and_the_plain_loop_give_the_same_figures(linksurvey):
    path = scenario(linksurvey, "n[1-2]")
    path.write_text("seed = 3\nnoise = 0.01\n" + path.read_text())
    run(linksurvey, path, "--profile", "full", "--soak", 2, ranks=8)
    linksurvey("simulate", path, "-o", "loop.h5", "--profile", "full", "--soak", 2)
    columns = ("node", "gpu", "test", "variant", "scope", "partner", "placement", "direction", "gb_per_s")

    def figures(survey):
        return sorted(tuple(row[column] for column in columns) for row in linksurvey.rows(survey))

    assert figures("out.h5") == figures("loop.h5")
    assert len({figure[2] for figure in figures("out.h5")}) == 12


def test_the_terminal_shows_progress_shares_bounds_and_sharing(linksurvey):
    done = run(linksurvey, scenario(linksurvey), "--dram-peak", 400, ranks=4)
    assert "duplex together far" in done.stderr
    assert "\r" not in done.stderr
    percentages = [int(percent) for percent in re.findall(r"n1: +(\d+)% ", done.stderr)]
    assert percentages == sorted(percentages) and percentages[0] == 0 and percentages[-1] > 80
    assert re.search(r"copy h2d +50\.0 +79% +40\.0 +63%", done.stdout)
    assert re.search(r"host-memory read, NUMA 0 +[\d.]+ +\d+%", done.stdout)
    for text in ("SIMULATED", "textbook bound", "true bound", "GPUs 0,1 share a link", "Limited by: uplink"):
        assert text in done.stdout


def test_a_simulated_soak_counts_towards_the_length_of_the_run(linksurvey):
    linksurvey("run", "--simulate", scenario(linksurvey), "--tests", "copy", "--soak", "600", "-o", "out.h5")
    with h5py.File(linksurvey.folder / "out.h5") as survey:
        assert survey["nodes"]["seconds"][0] >= 600


def test_a_total_that_memory_holds_back_is_explained(linksurvey):
    done = linksurvey("simulate", scenario(linksurvey, more="memory = 40\n"), "-o", "out.h5")
    assert "Limited by: memory" in done.stdout


def test_h5py_reads_the_job_and_its_label(linksurvey):
    slurm = {"SLURM_JOB_ID": "4711", "SLURM_JOB_PARTITION": "new"}
    run(linksurvey, scenario(linksurvey, gpus=1), "--label", "räck 7", env=slurm)
    with h5py.File(linksurvey.folder / "out.h5") as survey:
        node = survey["nodes"][0]
    assert (node["job"], node["partition"], node["label"].decode()) == (b"4711", b"new", "räck 7")


def test_with_no_launcher_it_starts_its_own_ranks(linksurvey):
    run(linksurvey, scenario(linksurvey), "--profile", "quick")
    assert len(rates(linksurvey, scope="node")) == 4


def test_a_repeat_stores_the_job_that_it_belongs_to(linksurvey):
    run(linksurvey, scenario(linksurvey, gpus=1), env={"SLURM_JOB_ID": "12", "LINKSURVEY_JOB": "11"})
    assert {row["job"] for row in linksurvey.rows("out.h5")} == {"11"}


def test_options_name_the_job_the_partition_and_the_node(linksurvey):
    slurm = {
        "SLURM_JOB_ID": "12",
        "LINKSURVEY_JOB": "11",
        "SLURM_JOB_PARTITION": "old",
        "SLURMD_NODENAME": "a",
    }
    names = ("--job", "week 1", "--partition", "new", "--node-name", "räck-7")
    run(linksurvey, scenario(linksurvey, gpus=2), "--profile", "quick", *names, env=slurm)
    rows = linksurvey.rows("out.h5")
    assert {(row["job"], row["partition"], row["node"]) for row in rows} == {("week 1", "new", "räck-7")}


def test_nodes_that_run_apart_with_one_job_merge_into_one_survey(linksurvey):
    """As under pdsh. --node-name also picks the node of the scenario."""
    path = scenario(linksurvey, "n[1-2]", more='[[nodes]]\nnames = "small"\ngpus = 2\nmodel = "other"\n')
    for node in ("n1", "n2", "small"):
        options = ("--profile", "quick", "--job", "7", "--node-name", node)
        linksurvey("run", "--simulate", path, *options, "-o", f"{node}.h5")
    linksurvey("merge", "n1.h5", "n2.h5", "small.h5", "-o", "out.h5")
    assert Counter(node for node, _ in rates(linksurvey, scope="solo")) == {"n1": 4, "n2": 4, "small": 2}
    assert {row["job"] for row in linksurvey.rows("out.h5")} == {"7"}


def test_nodes_differ_in_gpu_count_and_a_surplus_rank_idles(linksurvey):
    more = '[[nodes]]\nnames = "small"\ngpus = 2\nmodel = "other"\n'
    run(linksurvey, scenario(linksurvey, more=more), "--profile", "quick", ranks=8)
    assert sorted(rates(linksurvey, scope="solo")) == [
        *(("n1", gpu) for gpu in range(4)),
        ("small", 0),
        ("small", 1),
    ]


@pytest.mark.parametrize("by", ["index", "uuid"])
def test_each_rank_may_see_one_gpu(linksurvey, by):
    path = scenario(linksurvey)
    linksurvey("simulate", path, "-o", "names.h5", "--profile", "quick")
    uuids = [row["uuid"] for row in linksurvey.rows("names.h5", test="copy", scope="solo", direction="h2d")]
    views = reversed(uuids) if by == "uuid" else ["3", "2", "1", "0"]
    run(with_views(linksurvey, views), path, "--profile", "quick", ranks=4)
    assert [
        row["uuid"] for row in linksurvey.rows("out.h5", test="copy", scope="node", direction="h2d")
    ] == uuids


def test_too_few_ranks_leave_the_node_incomplete(linksurvey):
    done = run(linksurvey, scenario(linksurvey), "--profile", "quick", ranks=3, status=3)
    assert "too few ranks" in done.stdout


def test_a_mig_device_is_skipped_with_its_reason(linksurvey):
    run(linksurvey, scenario(linksurvey, more="mig = [3]\n"), "--profile", "quick", ranks=4, status=3)
    rows = linksurvey.rows("out.h5", gpu=3)
    assert rows
    assert all(row["status"] == "skipped" and "MIG" in row["reason"] for row in rows)


@pytest.mark.parametrize(("gpus", "env"), [(1, {}), (4, {"CUDA_VISIBLE_DEVICES": "2"})])
def test_two_ranks_on_one_gpu_are_refused(linksurvey, gpus, env):
    path = scenario(linksurvey, gpus=gpus)
    line = linksurvey.refuses("run", "--simulate", path, "-o", "out.h5", ranks=2, env=env)
    assert "--gpus-per-task=1" in line
    assert "--share-gpu" in line
    assert list(linksurvey.folder.iterdir()) == [path]


def test_the_refusal_names_the_gpu_on_which_the_ranks_collide(linksurvey):
    path = scenario(linksurvey)
    linksurvey("simulate", path, "-o", "names.h5", "--profile", "quick")
    address = linksurvey.rows("names.h5", gpu=1)[0]["pci"]
    line = with_views(linksurvey, ["0", "1", "1"]).refuses("run", "--simulate", path, ranks=3)
    assert f"the same GPU, {address}:" in line


def test_if_all_nodes_refuse_each_reason_is_printed_once_with_its_nodes(linksurvey):
    program = with_views(linksurvey, ["0", "0", "", "", "0", "0"])
    done = run(program, scenario(linksurvey, "n[1-3]", gpus=2), ranks=6, status=2)
    assert sorted(re.findall(r"^linksurvey: (\S+): ([^:,]+)", done.stderr, re.MULTILINE)) == [
        ("n2", "no GPU to survey"),
        ("n[1,3]", "several ranks can only see the same GPU"),
    ]


def test_ranks_that_share_a_gpu_split_its_link(linksurvey):
    run(linksurvey, scenario(linksurvey, gpus=1), "--share-gpu", ranks=2)
    assert list(rates(linksurvey, scope="node", placement="near").values()) == pytest.approx(
        [25, 25], rel=0.01
    )


@pytest.mark.parametrize("ranks", [None, 4])
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--bogus"], "--bogus"),
        (["--profile", "fast"], "unknown profile 'fast'"),
        (["--tests", "copy,dupelx"], "unknown test 'dupelx'"),
        (["--soak", "soon"], "not a time"),
        (["-o", "missing/out.h5"], "missing"),
        (["-o", "nodes.toml"], "--force"),
        (["--criteria", "absent.toml"], "absent.toml"),
        (["--node-name", "n[1-2]"], "the name of one node"),
        (["--job", "7" * 65], "--job is over the limit of 64 bytes"),
        (["--partition", "a\nb"], "cannot be printed"),
    ],
)
def test_bad_usage_gets_one_line_before_anything_is_measured(linksurvey, ranks, options, cause):
    path = scenario(linksurvey)
    assert cause in linksurvey.refuses("run", "--simulate", path, *options, ranks=ranks)
    assert list(linksurvey.folder.iterdir()) == [path]


def test_a_bad_scenario_gets_one_line_from_all_ranks(linksurvey):
    path = scenario(linksurvey, more="gpsu = 2\n")
    assert "gpsu" in linksurvey.refuses("run", "--simulate", path, ranks=4)


@pytest.mark.parametrize(
    "launcher",
    [{"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0"}, {"PMI_SIZE": "4", "PMI_RANK": "1"}],
    ids=["srun without MPI", "another MPI's launcher"],
)
def test_ranks_that_started_alone_are_refused(linksurvey, launcher):
    path = scenario(linksurvey)
    line = linksurvey.refuses("run", "--simulate", path, env=launcher)
    assert "each of these 4 ranks started alone" in line
    assert "--mpi=pmix" in line
    assert list(linksurvey.folder.iterdir()) == [path]


def test_no_gpu_is_an_error_and_never_a_simulation(linksurvey):
    assert "no GPU to survey" in linksurvey.refuses("run", env={"CUDA_VISIBLE_DEVICES": ""})
    assert not list(linksurvey.folder.iterdir())


def test_a_dry_run_plans_and_writes_nothing(linksurvey):
    path = scenario(linksurvey, gpus=8)
    text = run(linksurvey, path, "--dry-run", ranks=2).stdout
    assert re.search(r"copy pair near +8 ", text)
    assert len(re.findall(r"Estimated duration: [\d.]+ s", text)) == 1
    assert "1.002 GiB for each GPU" in text
    assert list(linksurvey.folder.iterdir()) == [path]


def test_a_dry_run_gives_its_duration_as_json(linksurvey):
    path = scenario(linksurvey)
    plan = linksurvey.json("run", "--simulate", path, "--dry-run", "--soak", 60)
    assert plan["seconds"] == pytest.approx(sum(stage["seconds"] for stage in plan["stages"]))
    assert f"duration: {plan['seconds']:.2f} s" in run(linksurvey, path, "--dry-run", "--soak", 60).stdout
    assert plan["ranks"] == 4
    assert "--dry-run" in linksurvey.refuses("run", "--simulate", path, "--json")


def test_rates_of_four_digits_do_not_wrap_the_table(linksurvey):
    printed = linksurvey("simulate", ROOT / "examples" / "cluster.toml", "-o", "out.h5").stdout
    assert re.search(r"^  device-copy memcpy +1\d{3}\.\d +\d+% +1\d{3} to 1\d{3}$", printed, re.MULTILINE)
