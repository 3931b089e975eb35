"""What must hold for any fleet and any history of jobs. $LINKSURVEY_SEEDS tries more of them."""

import os
import random
import shutil

import pytest
from support.fleet import FIT, HOPPER, editing, faulty, table

SEEDS = range(int(os.environ.get("LINKSURVEY_SEEDS", "12")))
SOAK = ("--soak", "100")
SETTINGS = [
    (),
    (),
    SOAK,
    ("--profile", "quick"),
    ("--placement", "near"),
    ("--tests", "copy"),
    ("--tests", "device-copy,host-memory"),
    ("--profile", "quick", "--soak", "5"),
]
CRITERIA = ["", "", '[class.expected]\n"copy h2d" = 55\n[class.floors]\nduplex = 80\n']


def random_fault(rng, gpus):
    """Its keys. Slowdowns are 15% or more."""
    one, factor = {"gpus": [rng.randrange(gpus)]}, rng.uniform(0.2, 0.85)
    test = rng.choice(["copy", "duplex", "kernel-copy", "device-copy", "soak"])
    return rng.choice(
        [
            {"kind": "scale", "factor": factor, **one},
            {"kind": "scale", "factor": factor, "direction": rng.choice(["h2d", "d2h"]), **one},
            {"kind": "scale", "factor": factor, "tests": [test], **one},
            {"kind": "scale", "factor": factor, "tests": [test]},
            {"kind": "uplink", "factor": factor, **one},
            {"kind": "memory", "factor": factor, "socket": rng.randrange(2)},
            {"kind": "socket-link", "factor": factor},
            {"kind": "link", "link": rng.choice(["gen5x8", "gen4x16", "gen1x1"]), **one},
            {"kind": "flapping", "factor": factor, "share": rng.uniform(0.1, 0.9), **one},
            {"kind": "replays", "count": 10**6, **one},
            {"kind": rng.choice(["hang", "crash"]), "test": test, **one},
            {"kind": rng.choice(["swapped-locality", "no-overlap", "corrupt", "missing", "busy"]), **one},
        ]
    )


class Fleet:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.names = [f"n{number}" for number in range(rng.randint(9, 12))]
        gpus, per_uplink = rng.choice([(2, 1), (4, 1), (4, 2)])
        self.shape = {**HOPPER, "gpus": gpus, "gpus_per_uplink": per_uplink}
        self.criteria = rng.choice(CRITERIA)
        self.faults = {
            name: [self.new_fault() for _ in range(rng.randint(1, 2))] for name in rng.sample(self.names, 4)
        }

    def new_fault(self):
        return random_fault(self.rng, self.shape["gpus"])

    def scenario(self, names=None):
        names = names or self.names
        faults = [faulty(name, **keys) for name in names for keys in self.faults.get(name, [])]
        return table("nodes", {"names": ",".join(names), **self.shape}) + "".join(faults)

    def unfit(self, jobs, *surveys):
        verdict = jobs.judge(*surveys, criteria=self.criteria)
        return {name for name, node in verdict.items() if node["status"] not in FIT}

    def history(self, jobs):
        """Later jobs of any nodes and settings. Some are repeats of the job before."""
        number, surveys = 100, []
        for _ in range(3):
            number += self.rng.random() < 0.7
            names = self.rng.choice([self.names, list(self.faults), self.rng.sample(self.names, 3)])
            surveys.append(jobs.run(self.scenario(names), *self.rng.choice(SETTINGS), job=number))
        return surveys


@pytest.mark.parametrize("seed", SEEDS)
def test_a_fault_stays_until_it_is_repaired_and_retested(jobs, seed):
    fleet = Fleet(seed)
    settings = fleet.rng.choice([(), SOAK])
    surveys = [jobs.run(fleet.scenario(), *settings, job=100)]
    found = fleet.unfit(jobs, *surveys)
    assert found and found <= set(fleet.faults)
    for survey in fleet.history(jobs):
        surveys.append(survey)
        assert found <= fleet.unfit(jobs, *surveys) <= set(fleet.faults)

    shuffled = fleet.rng.sample(surveys, len(surveys)) + surveys[:1]
    assert jobs.text(*shuffled, "--json", criteria=fleet.criteria) == jobs.text(
        *surveys, "--json", criteria=fleet.criteria
    )

    repaired = fleet.rng.sample(sorted(found), (len(found) + 1) // 2)
    for name in repaired:
        del fleet.faults[name]
    surveys.append(jobs.run(fleet.scenario(sorted(found)), *SOAK, job=200))
    assert fleet.unfit(jobs, *surveys) & found == found - set(repaired)


@pytest.mark.parametrize("seed", SEEDS)
def test_repairing_one_of_two_faults_clears_neither_by_a_narrower_run(jobs, seed):
    fleet = Fleet(seed)
    left = {name: faults[:1] for name, faults in fleet.faults.items()}
    fleet.faults = left
    visible = fleet.unfit(jobs, jobs.run(fleet.scenario(), *SOAK))
    others = [
        {"kind": "scale", "factor": 0.8, "tests": [test]} for test in ("copy", "kernel-copy", "device-copy")
    ]
    fleet.faults = {name: [*faults, fleet.rng.choice(others)] for name, faults in left.items()}
    first = jobs.run(fleet.scenario(), *SOAK)
    fleet.faults = left
    assert visible <= fleet.unfit(jobs, first, jobs.run(fleet.scenario(), *fleet.rng.choice(SETTINGS)))


@pytest.mark.parametrize("seed", SEEDS)
def test_worse_never_reads_better(jobs, seed):
    fleet = Fleet(seed)
    settings = fleet.rng.choice(SETTINGS[:5])
    survey = jobs.run(fleet.scenario(), *settings)
    found = fleet.unfit(jobs, survey)
    for _ in range(3):
        slower = shutil.copy(survey, survey.with_name("slower.h5"))
        with editing(slower, "measurements") as rows:
            for name in found:
                own = (rows["node"] == fleet.names.index(name)).nonzero()[0]
                chosen = fleet.rng.sample(list(own), max(1, int(len(own) * fleet.rng.choice([0, 0.1, 0.5]))))
                rows["bytes_per_second"][chosen] *= fleet.rng.choice([0.97, 0.93, 0.8, 0.3])
        assert found <= fleet.unfit(jobs, slower)
    for faults in fleet.faults.values():
        faults.append(fleet.new_fault())
    assert found <= fleet.unfit(jobs, jobs.run(fleet.scenario(), *settings))
