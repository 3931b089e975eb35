"""Gives tests the command blocks of the manual's pages on jobs, to run as they are written."""

import pytest
from support.manual import blocks_by_heading
from support.program import ROOT

RECIPE_PAGES = ("slurm.md", "health-check.md", "without-slurm.md")
# The nodes and partitions that those pages name.
FLEET = {"a100": {"gpu01": 2, "gpu02": 2}, "h100": {"gpu07": 2}}

# It logs in to an emulated node, and reaches nothing else.
SSH = """
while [[ $1 == -* ]]; do
  [[ $1 != -[lop] ]] || shift
  shift
done
slurmd=$(cat "{cluster}/slurmd-$1.pid") && [[ ! -e "{cluster}/unreachable-$1" ]] || exit 255
exec nsenter --target="$slurmd" --uts --mount env --chdir="$PWD" bash -c "${{*:2}}"
"""

# On a node, `run` measures that node's simulated GPUs.
PROGRAM = """
if [[ $1 == run && $* != *--simulate* ]]; then
  [[ $* == *--node-name* ]] || set -- "$@" --node-name "$HOSTNAME"
  set -- "$@" --simulate "{scenario}"
fi
exec "{binary}" "$@"
"""


def runs_blocks(page, heading):
    """The test gets the blocks under that heading as `blocks`."""
    return pytest.mark.parametrize("blocks", [blocks_by_heading(ROOT / "docs" / page)[heading]], ids=[page])


def with_site_paths(site, block):
    """Puts the installation and the criteria in the cluster's folder."""
    folder = site.slurm.folder
    (folder / "a100.toml").write_text('[[class]]\n[class.floors]\n"copy h2d solo near" = 52\n')
    return block.replace("/opt/linksurvey", f"{folder}/opt").replace("/etc/linksurvey", str(folder))


class Reader:
    """Someone who types the manual's blocks, in a folder whose name is plain."""

    def __init__(self, site):
        self.site = site
        self.folder = site.slurm.folder / "home"
        self.folder.mkdir()
        (self.folder / "jobscripts").symlink_to(ROOT / "jobscripts")
        scenario = site.folder / "nodes.toml"
        self.add_command("ssh", SSH.format(cluster=site.slurm.folder))
        self.add_command("linksurvey", PROGRAM.format(scenario=scenario, binary=site.linksurvey.binary))
        path = f"{self.folder}:{ROOT}/jobscripts:{site.slurm.environment['PATH']}"
        self.variables = {**site.settings, "LINKSURVEY_SCENARIO": scenario, "PATH": path, "USER": "root"}

    def add_command(self, name, text):
        (self.folder / name).write_text(f"#!/bin/bash\n{text}\n")
        (self.folder / name).chmod(0o755)

    def types(self, block, status=0, stop_on_error=False):
        """Like an interactive shell, it goes on after a command that fails, unless `stop_on_error`."""
        options = "-ec" if stop_on_error else "-c"
        return self.site.slurm("bash", options, block, status=status, cwd=self.folder, env=self.variables)
