"""Follow-up experiments, and the part on which they place the limit of a slow copy."""

import shutil

import pytest
from support.checks import GRACE, floors, set_column
from support.fleet import editing, faulty, nodes, slowed
from support.program import ROOT

QUICK = ("--profile", "quick")
FOLLOW_UPS = (
    "cached_gb_per_s",
    "kernel_gb_per_s",
    "far_gb_per_s",
    "gpu_latency_seconds",
    "core_latency_seconds",
)
FOUR = {"gpus": 4, "memory": 300}


def failures(jobs, survey, criteria=""):
    verdict = jobs.judge(survey, criteria=criteria)
    return [found for node in verdict.values() for found in node["findings"] if found["severity"] == "fail"]


def real(name, folder):
    return shutil.copy(ROOT / "tests" / "fixtures" / "h100" / name, folder)


def test_only_a_slow_gpu_is_followed_up(jobs, linksurvey):
    survey = jobs.run(nodes("n1") + slowed("n1", 0.5, gpus=[1]), *QUICK, noise="")
    sound, slow = linksurvey.rows(survey, test="copy", scope="solo", direction="h2d")
    assert not any(sound[column] for column in FOLLOW_UPS)
    assert [float(slow[column]) for column in FOLLOW_UPS] == pytest.approx(
        [27.5, 0.93 * 27.5, 0.8 * 27.5, 1200e-9, 130e-9]
    )
    assert {row["test"] for row in linksurvey.rows(survey)} == {"copy", "duplex"}


@pytest.mark.parametrize("profile", ["quick", "standard"])
@pytest.mark.parametrize(
    ("shape", "faults", "limit", "gpus", "evidence"),
    [
        (
            {},
            faulty("n1", "memory", socket=0, factor=0.1),
            "memory",
            {0, 1},
            "the link is sound: d2h is 55.0",
        ),
        ({}, slowed("n1", 0.5, gpus=[1]), "link", {1}, "GPU 0 gets 55.0 GB/s from the same host memory"),
        (
            {},
            slowed("n1", 0.5, gpus=[1], tests=["copy", "duplex"]),
            "copy-engine",
            {1},
            "loads 51.1 GB/s over the same link",
        ),
        (
            {"gpus": 8, "gpus_per_uplink": 2},
            faulty("n1", "uplink", factor=0.5, gpus=[0]),
            "uplink",
            {0, 1},
            "GPU 2 gets 55.0",
        ),
        (
            {"gpus": 8, "gpus_per_uplink": 2},
            slowed("n1", 0.5, gpus=[0, 1]),
            "link",
            {0, 1},
            "GPU 2 gets 55.0",
        ),
        ({}, slowed("n1", 0.6), "undecided", {0, 1, 2, 3}, "a buffer in the processor's cache (33.0 GB/s)"),
    ],
    ids=["memory", "link", "copy engine", "uplink", "two links on a sound uplink", "undecided"],
)
def test_the_limit_is_placed_with_its_evidence(jobs, profile, shape, faults, limit, gpus, evidence):
    found = failures(jobs, jobs.run(nodes("n1", **FOUR | shape) + faults, "--profile", profile, noise=""))
    placed = [finding for finding in found if finding["limited_by"]]
    assert {finding["limited_by"] for finding in placed} == {limit}
    assert {gpu for finding in placed for gpu in finding["gpus"]} == gpus
    assert evidence in placed[0]["message"]
    assert any("another slot" in finding["message"] for finding in found) == (
        (limit, len(gpus)) == ("link", 1)
    )


@pytest.mark.parametrize(
    ("fault", "limit", "evidence"),
    [
        (slowed("n1", 0.5, gpus=[0]), "link", "are ruled out"),
        (slowed("n1", 0.5, gpus=[0], direction="h2d"), "undecided", "in either direction reached 295.0 GB/s"),
        (faulty("n1", "memory", socket=0, factor=0.1), "memory", "the link is sound: d2h is 295.0 GB/s"),
    ],
    ids=["slow both ways", "slow one way", "slow memory"],
)
def test_a_c2c_link_is_sound_only_near_the_rate_of_a_healthy_copy(jobs, fault, limit, evidence):
    survey = jobs.run(nodes("n[1-4]", **GRACE | {"sockets": 2, "gpus": 2}) + fault, *QUICK, noise="")
    (found,) = failures(jobs, survey)
    assert found["limited_by"] == limit and evidence in found["message"]


def test_the_link_is_not_blamed_in_a_guest_that_only_its_missing_port_reveals(jobs):
    survey = jobs.run(nodes("n1", sockets=1, gpus=1) + slowed("n1", 0.5), *QUICK)
    assert [found["limited_by"] for found in failures(jobs, survey)] == ["link"]
    set_column(survey, "hops", "upper_pci", b"")
    assert [found["limited_by"] for found in failures(jobs, survey)] == ["undecided"]


def test_the_copy_engine_is_ruled_out_only_if_a_kernel_has_copied(jobs):
    survey = jobs.run(nodes("n1") + slowed("n1", 0.5, gpus=[1]), *QUICK)
    (found,) = failures(jobs, survey)
    assert "Host memory and the copy engine are ruled out" in found["message"]
    set_column(survey, "gpus", "kernel_h2d_bytes_per_second", float("nan"))
    (found,) = failures(jobs, survey)
    assert "Host memory is ruled out" in found["message"] and "kernel" not in found["message"]


def test_an_experiment_that_reached_the_rate_of_a_sound_link_is_not_called_slow(jobs):
    survey = jobs.run(nodes("n1", gpus=1) + slowed("n1", 0.82), *QUICK, noise="")
    criteria = floors('"copy h2d" = 52')
    (found,) = failures(jobs, survey, criteria)
    assert "uploads are still slow with a buffer in the processor's cache (45.1 GB/s)" in found["message"]
    set_column(survey, "gpus", "cached_h2d_bytes_per_second", 49e9)
    (found,) = failures(jobs, survey, criteria)
    assert found["limited_by"] == "undecided"
    assert "are not clearly faster with a buffer in the processor's cache (49.0 GB/s)" in found["message"]


def test_slow_far_copies_are_placed_on_the_socket_link(jobs):
    (found,) = failures(jobs, jobs.run(nodes("n[1-6]") + faulty("n1", "socket-link", factor=0.5)))
    assert (found["code"], found["limited_by"]) == ("far-slow", "socket-link")
    assert "ns to far memory" in found["message"]


def test_a_link_that_retrains_is_suspected_only_where_it_counted_recoveries(jobs):
    survey = jobs.run(nodes("n1") + faulty("n1", "flapping", factor=0.3, share=0.4, gpus=[0]))

    def suspected():
        (found,) = [f for f in jobs.judge(survey)["n1"]["findings"] if f["code"] == "unstable"]
        return found["suspected"]

    assert suspected() == "a link that keeps retraining"
    with editing(survey, "gpus") as rows:
        rows["recoveries"] = 0
    assert suspected() == "other traffic on the host"


def test_the_advice_fits_a_guest(jobs):
    faults = faulty("n1", "memory", socket=0, factor=0.1) + slowed("n1", 0.5, gpus=[3])
    survey = jobs.run(nodes("n1", **FOUR) + faults, *QUICK)
    with editing(survey, "gpus") as rows:
        rows["virtualisation"] = b"passthrough"
    found = failures(jobs, survey)
    assert {finding["code"] for finding in found} == {"host-slow", "slow-link"}
    assert all("virtual machine" in finding["next_step"] for finding in found)


def test_a_real_slow_host_is_not_blamed_on_its_card(jobs, tmp_path):
    (found,) = failures(jobs, real("slow-host.h5", tmp_path))
    assert (found["code"], found["limited_by"], found["hop"]) == ("host-slow", "memory", None)
    assert "d2h is 53.3 GB/s over a buffer that fits the processor's cache, and 40.4" in found["message"]
    assert "memory in 316 ns, which is slow" in found["message"] and "virtual machine" in found["next_step"]


def test_a_real_middling_host_is_undecided(jobs, tmp_path):
    survey = real("middling-host.h5", tmp_path)
    assert failures(jobs, survey) == []
    (node,) = jobs.judge(survey, criteria="[class.floors]\n'copy h2d' = 52\n").values()
    found = node["findings"][0]
    assert (found["code"], found["limited_by"], found["hop"]) == ("unconfirmed", "undecided", None)


def test_a_finding_on_a_download_says_why_it_quotes_experiments_on_uploads(jobs):
    survey = jobs.run(nodes("n1", gpus=1) + slowed("n1", 0.8), *QUICK, noise="")
    (finding,) = failures(jobs, survey, floors('"copy d2h" = 50'))
    assert finding["seen"].startswith("copy d2h")
    assert "Its uploads are about as slow (44.0 GB/s), so the experiments look at those." in finding["seen"]
    (finding,) = failures(jobs, survey, floors('"copy h2d" = 50'))
    assert "look at those" not in finding["seen"]


def test_the_summary_does_not_count_its_example_among_the_other_gpus(linksurvey):
    scenario = linksurvey.write("slow.toml", nodes("n[1-2]") + slowed("n[1-2]", 0.5, gpus=[1]))
    printed = linksurvey("simulate", scenario, "-o", "slow.h5", status=None).stdout
    assert "gave the same result for 1 more slow GPU, on n2." in " ".join(printed.split())
