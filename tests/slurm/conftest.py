"""Tests that leave every node alive share one private Slurm."""

from concurrent.futures import ThreadPoolExecutor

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


@pytest.fixture(scope="session")
def started_tests(request, slurm_can_run, binary, tmp_path_factory):
    """The future of each selected test that has a cluster of its own."""
    with ThreadPoolExecutor(6) as pool:
        futures = {}
        for item in request.session.items:
            if run := getattr(getattr(item, "function", None), "run_on_own_cluster", None):
                parameters = item.callspec.params if hasattr(item, "callspec") else {}
                futures[item.nodeid] = pool.submit(run, binary, tmp_path_factory.mktemp("site"), parameters)
        yield futures
        pool.shutdown(cancel_futures=True)
