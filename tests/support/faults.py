"""Scenarios with faults, and what a survey says became of each node."""

import json


def fault(node, kind, **keys):
    lines = [f"{key} = {json.dumps(value)}" for key, value in {"nodes": node, "kind": kind, **keys}.items()]
    return "\n".join(["[[faults]]", *lines, ""])


def scenario(gpus, *faults, pace=0):
    """`gpus` gives each node's number of GPUs."""
    nodes = [f'[[nodes]]\nnames = "{name}"\ngpus = {count}\nsockets = 1\n' for name, count in gpus.items()]
    return "".join([f"pace = {pace}\n", *nodes, *faults])


class Outcome:
    """A survey or a part, as `export` and `check` see it."""

    def __init__(self, linksurvey, path):
        self.contents = json.loads(linksurvey("export", path, "--format", "json").stdout)
        self.verdicts = {node["name"]: node for node in linksurvey.json("check", path, status=None)["nodes"]}
        self.statuses = {name: node["status"] for name, node in self.verdicts.items()}

    def endings(self, node):
        return [run["ending"] for run in self.contents["nodes"] if run["name"] == node]

    def findings(self, node):
        found = self.verdicts[node]["findings"]
        return [(finding["code"], finding["gpus"]) for finding in found if finding["severity"] == "fail"]

    def figures(self, node, run=None):
        """What was measured on the node, by default in any run."""
        return {
            (row["gpu"], row["test"], row["scope"], row["direction"])
            for row in self.contents["measurements"]
            if row["node"] == node and row["status"] == "ok" and run in (None, row["run"])
        }

    def is_complete(self, node, gpus):
        """Whether one finished run has every figure of the quick profile."""
        runs = [
            run["run"] for run in self.contents["nodes"] if (run["name"], run["ending"]) == (node, "finished")
        ]
        return any(self.figures(node, run) >= quick_figures(gpus) for run in runs)


def quick_figures(gpus, tests=("copy", "duplex"), scopes=("solo", "node")):
    return {
        (gpu, test, scope, direction)
        for gpu in range(gpus)
        for test in tests
        for scope in scopes
        for direction in ("h2d", "d2h")
        if scope == "solo" or gpus > 1
    }


def saved_figures(linksurvey, folder, node):
    """What the node's parts under `folder` hold at this moment."""
    rows = []
    for part in folder.rglob(f"{node}.*.part"):
        exported = linksurvey("export", part, "--format", "json", status=None)
        rows += json.loads(exported.stdout)["measurements"] if exported.returncode == 0 else []
    return {
        (row["gpu"], row["test"], row["scope"], row["direction"]) for row in rows if row["status"] == "ok"
    }
