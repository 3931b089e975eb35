"""A user of the job scripts, in a folder whose name needs quoting."""

from slurm.private_slurm import GPUS
from support.faults import Outcome, quick_figures, saved_figures, scenario
from support.program import ROOT, Program
from support.waiting import wait_for

JOBSCRIPTS = ROOT / "jobscripts"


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
            "LINKSURVEY_TIMEOUT": 3,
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
