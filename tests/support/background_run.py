"""A `linksurvey run` in the background, whose ranks a test can signal."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from support.faults import quick_figures, saved_figures
from support.waiting import wait_for

SOLO_COPIES = quick_figures(2, ["copy"], ["solo"])
RUN = ("run", "--profile", "quick", "--simulate", "nodes.toml", "-o", "survey.h5")


def descendants(pid):
    """MPICH's ranks are the children of a proxy."""
    with contextlib.suppress(OSError):
        for child in map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()):
            yield from descendants(child)
            yield child


def mpi_rank(pid):
    with contextlib.suppress(OSError):
        for variable in Path(f"/proc/{pid}/environ").read_text().split("\0"):
            name, _, value = variable.partition("=")
            if name in ("OMPI_COMM_WORLD_RANK", "PMI_RANK"):
                return int(value)
    return None


class BackgroundRun:
    """With `ranks=None` there is no launcher, and the process of GPU 0 counts as rank 0."""

    def __init__(self, linksurvey, *options, ranks=4):
        self.linksurvey = linksurvey
        self.under_mpi = ranks is not None
        self.process = subprocess.Popen(
            linksurvey.command(*RUN, *options, ranks=ranks),
            cwd=linksurvey.folder,
            env=linksurvey.environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            self.signal_ranks(signal.SIGKILL)
            self.process.kill()
            self.process.wait()

    def signal_ranks(self, number, *ranks):
        """To all of them where none is named."""
        for position, process in enumerate(list(descendants(self.process.pid))):
            rank = mpi_rank(process) if self.under_mpi else position
            if not ranks or rank in ranks:
                with contextlib.suppress(OSError):
                    os.kill(process, number)

    def wait_for_copies(self, *nodes):
        folder = self.linksurvey.folder
        for node in nodes:
            wait_for(lambda node=node: saved_figures(self.linksurvey, folder, node) >= SOLO_COPIES, node)

    def finish(self):
        self.errors = self.process.communicate(timeout=150)[1]
        return self.process.returncode
