"""`standard` runs few of the pairs, and must still find every shared uplink."""

import random

import pytest
from support.fleet import nodes


def random_wiring(rng, gpus):
    """Groups of up to four, in any order on the bus."""
    left = rng.sample(range(gpus), gpus)
    groups = []
    while left:
        size = rng.choice([1, 1, 2, 2, 3, 4])
        groups.append(sorted(left[:size]))
        left = left[size:]
    return sorted(group for group in groups if len(group) > 1)


def shared(linksurvey, survey):
    return {group["partition"]: group["shared"] for group in linksurvey.json("show", survey)["groups"]}


def pair_count(linksurvey, survey):
    return len(linksurvey.rows(survey, scope="pair", placement="near", direction="h2d")) // 2


@pytest.mark.parametrize("memory", [2000, 120], ids=["ample memory", "memory limits the node"])
@pytest.mark.parametrize("gpus", [3, 8, 16])
def test_uplinks_that_the_topology_hides_are_all_found(linksurvey, gpus, memory):
    rng = random.Random(gpus)
    wirings = {f"n{number}": random_wiring(rng, gpus) for number in range(12)}
    scenario = "noise = 0.005\n" + "".join(
        nodes(name, partition=name, gpus=gpus, memory=memory, hidden_uplinks=wiring)
        for name, wiring in wirings.items()
    )
    assert shared(linksurvey, linksurvey.simulate(scenario, "--tests", "copy")) == wirings


@pytest.mark.parametrize(("on_uplink", "pairs"), [(1, 4), (2, 4), (4, 6)])
def test_a_node_that_is_wired_as_it_says_needs_few_pairs(linksurvey, on_uplink, pairs):
    scenario = nodes("n1", gpus=8, gpus_per_uplink=on_uplink, memory=2000)
    few = linksurvey.simulate(scenario, "--tests", "copy", name="few")
    every = linksurvey.simulate(scenario, "--tests", "copy", "--profile", "full")
    assert (pair_count(linksurvey, few), pair_count(linksurvey, every)) == (pairs, 28)
    assert shared(linksurvey, few) == shared(linksurvey, every)
