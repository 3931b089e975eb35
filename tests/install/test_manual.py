"""Runs the commands and the Python that the README and the manual show, page by page."""

import os
import subprocess
import sys

import pytest
from support.manual import PAGES, code_blocks, commands, furnish, needs_slurm


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if (commands(page) or code_blocks(page, "python")) and not needs_slurm(page)],
    ids=lambda page: page.name,
)
def test_the_page_s_examples_work(linksurvey, page):
    environment = linksurvey.environment({"PATH": f"{furnish(linksurvey, page)}:{os.environ['PATH']}"})
    if not commands(page):
        linksurvey("simulate", "examples/cluster.toml", "-o", "survey.h5")
    examples = [["bash", "-o", "pipefail", "-c", line] for line in commands(page)]
    examples += [[sys.executable, "-c", block] for block in code_blocks(page, "python")]
    for example in examples:
        done = subprocess.run(example, cwd=linksurvey.folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, f"{example[-1]}\n{done.stdout}{done.stderr}"
