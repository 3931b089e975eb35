"""A busy host, the GPU's health and the host's settings, as the simulator gives them."""

import json

import pytest

NODE = '[[nodes]]\nnames = "n1"\ngpus = 2\n'


def fault(**keys):
    return '[[faults]]\nnodes = "n1"\n' + "".join(
        f"{key} = {json.dumps(value)}\n" for key, value in keys.items()
    )


def stored(linksurvey, survey):
    return json.loads(linksurvey("export", survey, "--format", "json").stdout)["nodes"][0]


def test_the_load_of_others_is_stored_for_the_socket_of_each_figures_memory(linksurvey):
    survey = linksurvey.simulate(NODE + fault(kind="busy-host", socket=1, count=14, factor=0.5))
    rows = linksurvey.rows(survey, gpu=0, test="copy", scope="solo", direction="h2d")
    assert [float(row["foreign_cores"]) for row in rows] == pytest.approx([0, 14])
    assert [float(row["foreign_cores_node"]) for row in rows] == pytest.approx([14, 14])
    assert float(rows[1]["gb_per_s"]) == pytest.approx(0.5 * 0.9 * float(rows[0]["gb_per_s"]), rel=0.01)


def test_health_events_and_settings_reach_the_export(linksurvey):
    events = fault(kind="health", event="xid", count=79, gpus=[1]) + fault(
        kind="health", event="remap-pending"
    )
    node = stored(linksurvey, linksurvey.simulate(f'{NODE}governor = "powersave"\ndimms = 15\n{events}'))
    assert (node["governor"], node["dimms"]) == ("powersave", 15)
    assert [(gpu["xids"], gpu["remap_pending"], gpu["replays_after"]) for gpu in node["gpus"]] == [
        ("", 1, 0),
        ("79", 1, 0),
    ]
