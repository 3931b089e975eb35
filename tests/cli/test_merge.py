"""`linksurvey merge`. The choice among copies of a run is tested in tests/store."""

import json
import resource
import subprocess

import h5py
import pytest


def simulate(linksurvey, names, name):
    return linksurvey.simulate(f'[[nodes]]\nnames = "{names}"\ngpus = 2\n', "--profile", "quick", name=name)


def contents(linksurvey, survey):
    return json.loads(linksurvey("export", survey, "--format", "json").stdout)


def test_joins_surveys_and_accounts_for_every_node(linksurvey):
    first, second = simulate(linksurvey, "n[1-2]", "first"), simulate(linksurvey, "n10", "second")
    done = linksurvey("merge", second, first, "-o", "all.h5", "--expect", "n[1-4,10]")
    assert done.stdout == ""
    assert done.stderr == "linksurvey: wrote all.h5: 3 nodes from 2 files; 2 never reported (n[3-4])\n"
    assert linksurvey.rows("all.h5") == linksurvey.rows(first) + linksurvey.rows(second)


def test_replaces_a_file_only_with_force_and_can_be_repeated(linksurvey, tmp_path):
    simulate(linksurvey, "n[1-2]", "first")
    linksurvey("merge", ".", "-o", "all.h5")
    merged = (tmp_path / "all.h5").read_bytes()
    assert "--force" in linksurvey.refuses("merge", ".", "-o", "all.h5")
    assert "2 duplicates dropped" in linksurvey("merge", ".", "all.h5", "-o", "all.h5", "--force").stderr
    assert (tmp_path / "all.h5").read_bytes() == merged


def test_merges_into_one_file_at_once_lose_no_node(linksurvey):
    whole = simulate(linksurvey, "n0", "all")
    surveys = [simulate(linksurvey, f"n{number}", f"n{number}") for number in range(1, 5)]
    merges = [
        subprocess.Popen(linksurvey.command("merge", whole, one, "-o", whole, "--force")) for one in surveys
    ]
    assert [merge.wait() for merge in merges] == [0] * 4
    assert len(contents(linksurvey, whole)["nodes"]) == 5
    assert not list(linksurvey.folder.glob("*lock"))


def test_names_and_skips_what_is_damaged_in_a_folder(linksurvey):
    good = simulate(linksurvey, "n1", "good")
    linksurvey.write("cut.h5", good.read_bytes()[:5000])
    linksurvey.write("n2.7.part", b"\0" * 100)
    cut, part, account = linksurvey("merge", ".", "-o", "all.h5").stderr.splitlines()
    assert "cut.h5: it is truncated" in cut
    assert "n2.7.part" in part
    assert "2 inputs skipped" in account
    assert linksurvey.rows("all.h5") == linksurvey.rows(good)
    assert "cut.h5" in linksurvey.refuses("merge", good, "cut.h5", "-o", "other.h5")


def test_another_program_s_hdf5_file_in_the_folder_silences_nobody(linksurvey):
    simulate(linksurvey, "n1", "good")
    h5py.File(linksurvey.folder / "weights.h5", "w").close()
    assert "not a survey" in linksurvey("merge", ".", "-o", "all.h5").stderr
    assert [node["reason"] for node in contents(linksurvey, "all.h5")["expected"]] == [""]


def test_a_part_that_was_overwritten_is_known_by_the_id_of_its_run(linksurvey):
    run = contents(linksurvey, simulate(linksurvey, "n1", "good"))["nodes"][0]["run"]
    linksurvey.write(f"n2.{run}.part", "another file's bytes")
    linksurvey.write("n3.iso.part", "half a download")
    linksurvey("merge", ".", "-o", "all.h5")
    reasons = {node["name"]: node["reason"] for node in contents(linksurvey, "all.h5")["expected"]}
    assert reasons == {"n1": "", "n2": f"its result, n2.{run}.part, is damaged"}


def test_records_expected_nodes_where_none_reported(linksurvey):
    linksurvey.write("nodes.csv", "Node Name\r\nn1\r\nn2\r\n".encode("utf-16"))
    linksurvey(
        *("merge", "job.h5.parts", "-o", "job.h5", "--expect", "@nodes.csv", "--partition", "a100"),
        *("--not-tested", "n2=drained: fan=0, see log", "--not-tested", "n3=down"),
    )
    linksurvey("merge", "job.h5", "-o", "all.h5", "--expect", "n[3-4]")
    merged = contents(linksurvey, "all.h5")
    assert merged["nodes"] == merged["measurements"] == []
    assert [tuple(node.values())[:3] for node in merged["expected"]] == [
        ("n1", "a100", ""),
        ("n2", "a100", "drained: fan=0, see log"),
        ("n3", "a100", "down"),
        ("n4", "", ""),
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["."], "nothing to merge"),
        (["absent.h5", "--expect", "n1"], "absent.h5: No such file"),
        ([".", "--expect", "n[1-"], "never closed"),
        ([".", "--expect", "@absent.txt"], "absent.txt"),
        ([".", "--not-tested", "n1"], "HOSTLIST=REASON"),
        ([".", "--partition", "a100"], "--expect"),
    ],
)
def test_refuses_bad_usage_and_writes_nothing(linksurvey, tmp_path, arguments, cause):
    assert cause in linksurvey.refuses("merge", *arguments, "-o", "all.h5")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("room", [0, 2_000, 40_000])
def test_running_out_of_room_keeps_the_earlier_file(linksurvey, tmp_path, room):
    survey = simulate(linksurvey, "n[1-100]", "survey")
    earlier = linksurvey.write("all.h5", "earlier")
    before = sorted(tmp_path.iterdir())
    done = subprocess.run(
        linksurvey.command("merge", survey, "-o", earlier, "--force"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (2, f"linksurvey: cannot write {earlier}: File too large\n")
    assert earlier.read_text() == "earlier"
    assert sorted(tmp_path.iterdir()) == before


@pytest.mark.parametrize(
    "arguments",
    [
        ["merge", "--expect", "@nodes.txt"],
        ["merge", "--not-tested", "@nodes.txt=down"],
        ["simulate", "scenario.toml", "--node", "@nodes.txt"],
    ],
)
def test_the_output_never_replaces_the_node_list(linksurvey, arguments):
    linksurvey.write("scenario.toml", '[[nodes]]\nnames = "n1"\n')
    node_list = linksurvey.write("nodes.txt", "n1\n")
    assert "is the node list" in linksurvey.refuses(*arguments, "-o", node_list, "--force")
    assert node_list.read_text() == "n1\n"
