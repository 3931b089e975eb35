"""Tests that harm or reconfigure a cluster get their own. They mostly wait, so several run at a time."""

import inspect
import subprocess

from slurm.private_slurm import private_slurm
from slurm.site import Site


def on_own_cluster(**cluster):
    """The test takes `site` and its own parameters. conftest.py starts it, and pytest collects its result."""

    def decorate(case):
        def run(binary, folder, parameters):
            with private_slurm(**cluster) as slurm:
                site = Site(slurm, binary, folder)
                try:
                    case(site, **parameters)
                except (AssertionError, subprocess.TimeoutExpired) as error:
                    raise AssertionError(f"{error}\n{slurm.account()}\n{site.logs()}") from error

        def test(request, started_tests, **_):
            started_tests[request.node.nodeid].result()

        names = ["request", "started_tests", *list(inspect.signature(case).parameters)[1:]]
        test.__signature__ = inspect.Signature(
            [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names]
        )
        test.run_on_own_cluster = run
        return test

    return decorate
