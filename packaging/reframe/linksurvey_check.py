"""A ReFrame test that surveys every GPU of a Slurm partition. docs/slurm.md says how to run it."""

import csv
import json
import shlex
from pathlib import Path

import reframe as rfm
import reframe.utility.sanity as sn
from reframe.core.backends import getlauncher
from reframe.core.builtins import performance_function, run_before, sanity_function, variable
from reframe.core.exceptions import SanityError


@rfm.simple_test
class LinkSurvey(rfm.RunOnlyRegressionTest):
    descr = "Host-to-GPU bandwidth of every GPU, judged by linksurvey"
    valid_systems = ["+gpu"]
    valid_prog_environs = ["builtin"]
    tags = {"gpu", "bandwidth", "diagnostic"}
    time_limit = "30m"
    exclusive_access = True
    # A flexible test, on the nodes that --flex-alloc-nodes chooses.
    num_tasks = 0
    num_tasks_per_node = 1
    # An exclusive job gets all of a node's GPUs, however many it asks for.
    num_gpus_per_node = 1

    #: The folder share/linksurvey of the installation. By default it is the one that the module names.
    home = variable(str, value="")
    profile = variable(str, value="standard")
    #: The absolute path of a criteria file.
    criteria = variable(str, value="")

    @run_before("run")
    def survey_and_export(self) -> None:
        home = shlex.quote(self.home) if self.home else '"$LINKSURVEY_HOME"'
        criteria = f"--criteria {shlex.quote(self.criteria)}" if self.criteria else ""
        # The script starts its own steps, and repeats suspect nodes.
        self.job.launcher = getlauncher("local")()
        self.prerun_cmds += [
            f"export LINKSURVEY={home}/../../bin/linksurvey",
            f"export LINKSURVEY_JOBSCRIPTS={home}/jobscripts LINKSURVEY_RESULTS=.",
            f"export LINKSURVEY_PROFILE={shlex.quote(self.profile)}",
            f"export LINKSURVEY_CRITERIA={shlex.quote(self.criteria)}",
        ]
        self.executable = f"{home}/jobscripts/survey.sbatch"
        self.postrun_cmds += [
            'cp "job-$SLURM_JOB_ID/survey.h5" .',
            f'"$LINKSURVEY" check survey.h5 {criteria} --json > verdict.json',
            '"$LINKSURVEY" export survey.h5 > rates.csv',
        ]
        self.keep_files += ["survey.h5", "verdict.json"]

    @sanity_function
    def every_node_is_accepted(self) -> object:
        verdict = Path(self.stagedir, "verdict.json").read_text(encoding="utf-8")
        if not verdict:
            raise SanityError(Path(self.stagedir, self.job.stderr).read_text(encoding="utf-8"))
        causes = [
            f"{node['name']}: {finding['code']}"
            for node in json.loads(verdict)["nodes"]
            for finding in node["findings"]
            if finding["severity"] in ("fail", "incomplete")
        ]
        return sn.assert_false(causes, "; ".join(causes))

    def slowest_gpu(self, direction: str) -> float:
        """Alone and with near memory. A GPU that was repeated counts with its better run."""
        best: dict[tuple[str, str], float] = {}
        wanted = {
            "test": "copy",
            "scope": "solo",
            "placement": "near",
            "direction": direction,
            "status": "ok",
        }
        with Path(self.stagedir, "rates.csv").open(encoding="utf-8", newline="") as rates:
            for row in csv.DictReader(rates):
                if wanted.items() <= row.items():
                    gpu = row["node"], row["gpu"]
                    best[gpu] = max(best.get(gpu, 0), float(row["gb_per_s"]))
        return min(best.values())

    @performance_function("GB/s")
    def slowest_h2d(self) -> float:
        return self.slowest_gpu("h2d")

    @performance_function("GB/s")
    def slowest_d2h(self) -> float:
        return self.slowest_gpu("d2h")
