"""The ReFrame test, run by ReFrame itself."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from slurm.own_cluster import on_own_cluster
from slurm.site import JOBSCRIPTS
from support.faults import fault
from support.program import ROOT

REFRAME = Path(sys.executable).with_name("reframe")


def configuration(site):
    partitions = [
        {
            "name": name,
            "scheduler": "squeue",
            "launcher": "srun",
            "access": [f"--partition={name}"],
            "environs": ["builtin"],
            "features": ["gpu"],
            "resources": [{"name": "_rfm_gpu", "options": ["--gpus-per-node={num_gpus_per_node}"]}],
        }
        for name in ("alpha", "beta")
    ]
    system = {"name": "private", "hostnames": ["head"], "partitions": partitions}
    return site.linksurvey.write("site.json", json.dumps({"systems": [system]}))


@pytest.mark.skipif(not REFRAME.exists(), reason="ReFrame is not installed")
@on_own_cluster()
def test_reframe_passes_a_healthy_partition_and_names_the_bad_node_of_another(site):
    home = site.folder / "opt/share/linksurvey"
    shutil.copytree(JOBSCRIPTS, home / "jobscripts")
    (site.folder / "opt/bin").mkdir()
    (site.folder / "opt/bin/linksurvey").symlink_to(site.linksurvey.binary)
    site.settings.update(LINKSURVEY_HOME=home, LINKSURVEY_SCENARIO=site.folder / "nodes.toml")
    site.simulate(fault("b1", "link", gpus=[1], link="gen5x4"))
    options = [
        "-C",
        configuration(site),
        "--prefix",
        site.slurm.folder / "reframe",
        "--report-file=report.json",
    ]
    site(REFRAME, *options, "-c", ROOT / "packaging/reframe", "-S", "profile=quick", "--run", status=1)

    (run,) = json.loads((site.folder / "report.json").read_text())["runs"]
    cases = {case["partition"]: case for case in run["testcases"]}
    assert cases["alpha"]["result"] == "pass", cases["alpha"]["fail_reason"]
    assert "b1: link-degraded" in cases["beta"]["fail_reason"]
    assert "b2" not in cases["beta"]["fail_reason"]
    rates = site.linksurvey.rows(Path(cases["alpha"]["outputdir"], "survey.h5"), test="copy", scope="solo")
    assert {row["node"] for row in rates} == {"a1", "a2"}
    slowest = min(float(row["gb_per_s"]) for row in rates if row["direction"] == "h2d")
    assert cases["alpha"]["perfvalues"]["private:alpha:slowest_h2d"][0] == slowest
