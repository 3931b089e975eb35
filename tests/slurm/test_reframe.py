"""The ReFrame test, run by ReFrame itself."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from slurm.own_cluster import on_own_cluster
from slurm.private_slurm import SYSTEM_PATH
from slurm.recipes import runs_blocks, with_site_paths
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
@runs_blocks("slurm.md", "ReFrame")
@on_own_cluster()
def test_reframe_passes_a_healthy_partition_and_names_the_bad_node_of_another(site, blocks):
    prefix = site.install()
    shutil.copytree(ROOT / "packaging/reframe", prefix / "share/linksurvey/reframe")
    (prefix / "share/modulefiles/linksurvey").mkdir(parents=True)
    shutil.copy(ROOT / "packaging/modulefile", prefix / "share/modulefiles/linksurvey/1")
    site.settings.update(
        LINKSURVEY_SCENARIO=site.folder / "nodes.toml",
        MODULEPATH=prefix / "share/modulefiles",
        PATH=f"{SYSTEM_PATH}:{REFRAME.parent}",
        RFM_CONFIG_FILES=configuration(site),
        RFM_PREFIX=site.slurm.folder / "reframe",
        RFM_REPORT_FILE="report.json",
    )
    site.simulate(fault("b1", "link", gpus=[1], link="gen5x4"))
    (block,) = blocks
    site(
        "bash", "-c", 'module() { eval "$(modulecmd bash "$@")"; }\n' + with_site_paths(site, block), status=1
    )

    (run,) = json.loads((site.folder / "report.json").read_text())["runs"]
    cases = {case["partition"]: case for case in run["testcases"]}
    assert cases["alpha"]["result"] == "pass", cases["alpha"]["fail_reason"]
    assert "b1: link-degraded" in cases["beta"]["fail_reason"]
    assert "b2" not in cases["beta"]["fail_reason"]
    rates = site.linksurvey.rows(Path(cases["alpha"]["outputdir"], "survey.h5"), test="copy", scope="solo")
    assert {row["node"] for row in rates} == {"a1", "a2"}
    slowest = min(float(row["gb_per_s"]) for row in rates if row["direction"] == "h2d")
    assert cases["alpha"]["perfvalues"]["private:alpha:slowest_h2d"][0] == slowest
