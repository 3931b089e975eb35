"""Runs the pages of the manual that submit jobs, with this cluster's names in place of theirs."""

import re

import pytest
from support.manual import PAGES, commands, furnish, needs_slurm


def on_this_cluster(line):
    line = re.sub(r"-p [\w-]+,[\w-]+", "-p alpha,beta", line)
    line = re.sub(r"-p \w+ -N \d+ --gpus-per-node=\d+", "-p alpha -N 2 --gpus-per-node=2", line)
    return re.sub(r"--soak \d+", "--soak 2", line)


@pytest.mark.parametrize("page", [page for page in PAGES if needs_slurm(page)], ids=lambda page: page.name)
def test_the_page_s_commands_work(site, page):
    site.settings["PATH"] = f"{furnish(site.linksurvey, page)}:{site.slurm.environment['PATH']}"
    for line in commands(page):
        site("bash", "-o", "pipefail", "-c", on_this_cluster(line))
        site.slurm.wait_for_jobs()
    verdicts = list(site.folder.rglob("verdict.txt"))
    assert verdicts
    assert all("0 fail, 0 incomplete" in verdict.read_text() for verdict in verdicts), site.logs()
