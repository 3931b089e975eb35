"""A baseline from a fleet judges one node alone."""

import pytest


def scenario(names, seed=1, keys="", fault=""):
    text = f'seed = {seed}\nnoise = 0.01\n[[nodes]]\nnames = "{names}"\ngpus = 4\nmemory = 150\n{keys}\n'
    return text + (f"[[faults]]\n{fault}\n" if fault else "")


def codes_alone(linksurvey, text, *options):
    survey = linksurvey.simulate(text, "--force", *options, name="alone")
    (node,) = linksurvey.json("check", survey, "--criteria", "criteria.toml", status=None)["nodes"]
    return node["status"], {finding["code"] for finding in node["findings"]}


@pytest.mark.parametrize("names", ["n01", "n[01-03]", "n[01-12]"])
def test_a_repaired_node_passes_and_a_slow_one_fails(linksurvey, names):
    linksurvey("baseline", linksurvey.simulate(scenario(names)), "-o", "criteria.toml")
    assert codes_alone(linksurvey, scenario("n01", seed=2)) == ("pass", set())
    quick = codes_alone(linksurvey, scenario("n01", seed=3), "--profile", "quick")
    assert quick == ("incomplete", {"not-tested"}), "a quick run does not measure every line"
    for fault, code in (
        ('"scale"\nfactor = 0.85', "below-criteria"),
        ('"memory"\nsocket = 0\nfactor = 0.35', "socket-slow"),
        ('"socket-link"\nfactor = 0.7', "far-slow"),
    ):
        slow = scenario("n01", seed=2, fault=f'nodes = "n01"\nkind = {fault}')
        assert codes_alone(linksurvey, slow) == ("fail", {code}), fault


def test_only_good_nodes_count(linksurvey):
    survey = linksurvey.simulate(
        scenario("n[01-06]", fault='nodes = "n[01-04]"\nkind = "scale"\nfactor = 0.5')
    )
    assert "from 2 good nodes" in linksurvey("baseline", survey, "-o", "criteria.toml").stderr
    assert "# From 2 good nodes: n[05-06]" in (linksurvey.folder / "criteria.toml").read_text()
    verdict = linksurvey("check", survey, "--criteria", "criteria.toml", "--names", "pass", status=1)
    assert verdict.stdout == "n[05-06]\n"


def test_it_declares_each_class_with_its_link_and_gpu_count(linksurvey):
    narrow = "slot = 'gen5x8'\nsystem = 'The \"narrow\" \\ one'"
    survey = linksurvey.simulate(
        scenario("n[01-02]", keys=narrow) + '[[nodes]]\nnames = "gh1"\nlink = "c2c"\ngpus = 2\n'
    )
    assert linksurvey.json("check", survey)["counts"]["warn"] == 2
    linksurvey("baseline", survey, "-o", "criteria.toml")
    assert linksurvey.json("check", survey, "--criteria", "criteria.toml")["counts"]["pass"] == 3
    assert codes_alone(linksurvey, scenario("n01", keys=narrow).replace("gpus = 4", "gpus = 3")) == (
        "fail",
        {"gpu-missing"},
    )
    assert codes_alone(linksurvey, scenario("n01", keys="system = 'other'")) == ("incomplete", {"not-tested"})


def test_its_commented_settings_are_valid_once_uncommented(linksurvey):
    survey = linksurvey.simulate(scenario("n01"), "--profile", "full")
    linksurvey("baseline", survey, "-o", "criteria.toml")
    lines = (linksurvey.folder / "criteria.toml").read_text().splitlines()
    edited = [
        line[2:] if line.startswith("# ") and (" = " in line or "[[" in line) else line for line in lines
    ]
    assert "[[waiver]]" in edited and any(line.startswith('"pageable') for line in edited)
    linksurvey("check", survey, "--criteria", linksurvey.write("edited.toml", "\n".join(edited)))


def test_simulated_criteria_never_judge_a_real_run(linksurvey):
    linksurvey("baseline", linksurvey.simulate(scenario("n01")), "-o", "criteria.toml")
    assert "simulated" in linksurvey.refuses("run", "--dry-run", "--criteria", "criteria.toml")


def test_it_loses_no_file(linksurvey):
    survey = linksurvey.simulate(scenario("n01"), "--profile", "quick")
    criteria = linksurvey.write("criteria.toml", "mine")
    assert "--force" in linksurvey.refuses("baseline", survey, "-o", criteria)
    assert "one of the surveys" in linksurvey.refuses("baseline", survey, "-o", survey, "--force")
    bad = linksurvey.simulate(scenario("n01", fault='nodes = "n01"\nkind = "corrupt"'), name="bad")
    assert "no node is good" in linksurvey.refuses("baseline", bad, "-o", criteria, "--force")
    assert criteria.read_text() == "mine"
    linksurvey("baseline", survey, "-o", criteria, "--force")
    assert "[[class]]" in criteria.read_text()


def test_it_replaces_the_file_behind_a_link(linksurvey):
    survey = linksurvey.simulate(scenario("n01"), "--profile", "quick")
    criteria = linksurvey.write("criteria.toml", "mine")
    link = linksurvey.folder / "current.toml"
    link.symlink_to(criteria)
    linksurvey("baseline", survey, "-o", link, "--force")
    assert link.is_symlink()
    assert "[[class]]" in criteria.read_text()
