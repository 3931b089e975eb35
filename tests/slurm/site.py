"""A user of the job scripts, in a folder whose name needs quoting."""

import shutil

from slurm.private_slurm import GPUS
from support.faults import Outcome, quick_figures, saved_figures, scenario
from support.program import ROOT, Program
from support.waiting import wait_for

JOBSCRIPTS = ROOT / "jobscripts"
RELEASED = ROOT / "tests/slurm/released"
# For tests that wait for a timeout to pass. A simulated GPU answers long before it, even on a busy machine.
SHORT_TIMEOUT = "--timeout=10"


class Site:
    def __init__(self, slurm, binary, folder):
        folder /= "a site's files"
        folder.mkdir()
        self.slurm = slurm
        self.folder = folder
        self.results = folder / "100% results"
        self.linksurvey = Program(binary, folder)
        self.settings = {
            "LINKSURVEY": binary,
            "LINKSURVEY_PROFILE": "quick",
            "LINKSURVEY_REPEAT_PAUSE": 0,
            "LINKSURVEY_SCENARIO": "nodes.toml",
        }
        self.simulate()

    def simulate(self, *faults, pace=0):
        self.linksurvey.write("nodes.toml", scenario(self.slurm.gpus, *faults, pace=pace))

    def script(self, name, text):
        path = self.linksurvey.write(name, f"#!/bin/bash\n{text}\n")
        path.chmod(0o755)
        return path

    def wrap_program(self, before):
        """Has every start of the program run these shell commands first."""
        self.settings["LINKSURVEY"] = self.script(
            "wrapped", f'{before}\nexec "{self.linksurvey.binary}" "$@"'
        )

    def install(self):
        """Returns a prefix as `cmake --install` leaves it. NHC and ReFrame need its name to be plain."""
        prefix = self.slurm.folder / "opt"
        scripts = shutil.copytree(JOBSCRIPTS, prefix / "share/linksurvey/jobscripts")
        (prefix / "bin").mkdir()
        (prefix / "bin/linksurvey").symlink_to(self.linksurvey.binary)
        for name in "linksurvey-submit", "linksurvey-health":
            (prefix / "bin" / name).symlink_to(scripts / name)
        return prefix

    def unpack(self, archive, folder):
        """One of the files that earlier releases left."""
        folder.mkdir(exist_ok=True)
        self("tar", "-xf", RELEASED / archive, "-C", folder)

    def occupy(self, partition, nodes):
        """Starts the job of another user, whose name is "user"."""
        self("sbatch", "-p", partition, "-w", nodes, "--exclusive", "-J", "user", "--wrap=sleep 3000")
        wait_for(lambda: "RUNNING" in self.slurm.jobs().values(), "the user's job", interval=0.2)

    def __call__(self, *command, status=0):
        return self.slurm(*command, status=status, cwd=self.folder, env=self.settings)

    def submit_command(self, *arguments):
        return [JOBSCRIPTS / "linksurvey-submit", "-o", self.results, *arguments]

    def submit(self, *arguments, status=0):
        return self(*self.submit_command(*arguments), status=status)

    def wait_for_copies(self, *nodes):
        """Until the nodes are in the middle of their run."""
        for node in nodes:
            wanted = quick_figures(GPUS[node], ["copy"], ["solo"])
            wait_for(
                lambda node=node, wanted=wanted: saved_figures(self.linksurvey, self.results, node) >= wanted,
                f"the copies of {node}",
                interval=0.1,
            )

    def merge(self, *arguments, status):
        return self(JOBSCRIPTS / "merge.sbatch", self.results, *arguments, status=status)

    def logs(self):
        return "".join(path.read_text() for path in sorted(self.folder.rglob("*-[0-9]*.log")))

    def outcome(self):
        """Of the submission, once its jobs have ended by themselves."""
        self.slurm.wait_for_jobs()
        return Outcome(self.linksurvey, self.results / "survey.h5")


def assert_only_bad(outcome, **bad):
    """Those nodes have those statuses, and all others have passed with complete results."""
    assert outcome.statuses == {node: bad.get(node, "pass") for node in GPUS}
    assert all(outcome.is_complete(node, gpus) for node, gpus in GPUS.items() if node not in bad)


def recorded_reason(outcome, node):
    """Why the survey says that the node was not tested."""
    return next(entry["reason"] for entry in outcome.contents["expected"] if entry["name"] == node)


def blamed(outcome, node):
    """The code and the GPU of each finding that fails the node."""
    return {(code, gpu) for code, gpus in outcome.findings(node) for gpu in gpus}
