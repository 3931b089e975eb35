"""Simulated jobs, edits that no scenario can say, and their verdicts."""

import itertools
import json
from contextlib import contextmanager

import h5py
import numpy as np

DAY = 86_400
HOPPER = {"gpus": 2, "copy": 55, "duplex": 50, "far": 0.8, "memory": 190}
FIT = ("pass", "warn")


def table(name, keys):
    return f"[[{name}]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


def nodes(names, **keys):
    return table("nodes", {"names": names, **HOPPER, **keys})


def faulty(names, kind, **keys):
    return table("faults", {"nodes": names, "kind": kind, **keys})


def slowed(names, factor, **keys):
    return faulty(names, "scale", factor=factor, **keys)


def waiver(names, code, **keys):
    return table("waiver", {"nodes": names, "code": code, "reason": "known", **keys})


def troubles(node):
    """The GPUs of each code that counts."""
    found = {}
    for finding in node["findings"]:
        if finding["severity"] != "info":
            found[finding["code"]] = sorted(found.get(finding["code"], []) + finding["gpus"])
    return found


def not_passing(verdict):
    return {name: node["status"] for name, node in verdict.items() if node["status"] != "pass"}


def message(node):
    return node["findings"][0]["message"]


@contextmanager
def editing(survey, name):
    with h5py.File(survey, "r+") as file:
        rows = file[name][:]
        yield rows
        file[name][...] = rows


def matching(rows, **wanted):
    mask = np.ones(len(rows), bool)
    for column, value in wanted.items():
        names = h5py.check_enum_dtype(rows.dtype[column])
        mask &= rows[column] == (names[value] if names else value)
    return mask


def scale_rows(survey, factor, **wanted):
    """As a dip does that the run did not notice."""
    with editing(survey, "measurements") as rows:
        mask = matching(rows, **wanted)
        assert mask.any()
        rows["bytes_per_second"][mask] *= factor
        rows["other_bytes_per_second"][mask] = np.nan
    return survey


class Jobs:
    def __init__(self, linksurvey):
        self.linksurvey = linksurvey
        self.numbers = itertools.count(1)

    def run(self, scenario, *options, job=None, shift=0, noise="noise = 0.004"):
        """A job that is later than those before it, unless its clocks are shifted by some seconds."""
        number = next(self.numbers)
        survey = self.linksurvey.simulate(
            f"seed = {number}\n{noise}\n{scenario}", *options, name=f"job{number}"
        )
        with editing(survey, "nodes") as runs:
            runs["started_unix_seconds"] += shift
            if job is not None:
                runs["job"] = str(job).encode()
        return survey

    def with_repeats(self, scenario, *options):
        """Three runs in one job, which is as many as a job takes to confirm a low rate."""
        job = 1000 + next(self.numbers)
        return [self.run(scenario, *options, job=job) for _ in range(3)]

    def options(self, criteria):
        return ["--criteria", self.linksurvey.write("criteria.toml", criteria)] if criteria else []

    def judge(self, *arguments, criteria=""):
        verdict = self.linksurvey.json("check", *arguments, *self.options(criteria), status=None)
        return {node["name"]: node for node in verdict["nodes"]}

    def text(self, *arguments, criteria=""):
        return self.linksurvey("check", *arguments, *self.options(criteria), status=None).stdout
