"""Tests that leave every node alive share one private Slurm."""

import pytest
from slurm.private_slurm import obstacle, private_slurm
from slurm.site import Site


@pytest.fixture(scope="session")
def slurm_can_run():
    if reason := obstacle():
        pytest.skip(reason)


@pytest.fixture(scope="module")
def cluster(slurm_can_run):
    with private_slurm() as slurm:
        yield slurm


@pytest.fixture
def site(cluster, binary, tmp_path):
    cluster.reset()
    yield (site := Site(cluster, binary, tmp_path))
    print(site.logs())
