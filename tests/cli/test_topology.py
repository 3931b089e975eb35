"""`linksurvey topology`, on this machine and on exports."""

import json

import pytest

SETS = 'cpuset="{0}" complete_cpuset="{0}" nodeset="{0}" complete_nodeset="{0}"'
PORT = 'type="Bridge" bridge_type="1-1" bridge_pci="0000:[01-04]" pci_type="0604 [1000:c030] [0000:0000] b0"'

EXPORT = f"""<?xml version="1.0" encoding="UTF-8"?>
<topology version="2.0">
<object type="Machine" {SETS.format("0x3")}>
  <info name="DMIProductName" value="Bench"/>
  <object type="Package" {SETS.format("0x1")}>
    <object type="NUMANode" os_index="0" {SETS.format("0x1")} local_memory="68719476736"/>
    <object type="PU" os_index="0" {SETS.format("0x1")}/>
    <object type="Bridge" bridge_type="0-1" bridge_pci="0000:[00-04]">
      <object {PORT} pci_busid="0000:00:01.0"><object {PORT} pci_busid="0000:01:00.0">
        <object {PORT} pci_busid="0000:02:00.0">
          <object type="PCIDev" pci_busid="0000:03:00.0" pci_type="0302 [10de:2330] [0000:0000] a1">
            <info name="PCIDevice" value="H100"/><info name="PCISlot" value="7"/>
          </object>
        </object>
        <object {PORT} pci_busid="0000:02:01.0">
          <object type="PCIDev" pci_busid="0000:04:00.0" pci_type="0108 [144d:a80a] [0000:0000] 00"/>
        </object>
      </object></object>
    </object>
  </object>
  <object type="Package" {SETS.format("0x2")}>
    <object type="NUMANode" os_index="1" {SETS.format("0x2")} local_memory="68719476736"/>
    <object type="PU" os_index="1" {SETS.format("0x2")}/>
  </object>
</object>
</topology>
"""

TREE = """\
Bench: 2 sockets, 2 NUMA nodes, 128 GiB, 1 NVIDIA GPU
|- Socket 0
|  `- NUMA node 0: 64 GiB, 1 core
|     `- Root port 0000:00:01.0
|        |- Switch 0000:01:00.0
|        |  `- GPU 0  0000:03:00.0  H100  slot 7  near NUMA 0, far NUMA 1
|        `- Also on this uplink
|           `- 0000:04:00.0  NVMe: [144d:a80a]
`- Socket 1
   `- NUMA node 1: 64 GiB, 1 core
"""


def test_real_machines_agree_with_their_expected_values(linksurvey, shared):
    expected = json.loads((shared / "topologies" / "expected.json").read_text())
    assert expected
    for name, wanted in expected.items():
        export = shared / "topologies" / name
        gpus = linksurvey.json("topology", "--input", export)["gpus"]
        keys = ("pci", "near_numa", "root_port")
        assert [[gpu[key] for key in keys] for gpu in gpus] == [[gpu[key] for key in keys] for gpu in wanted]
        tree = linksurvey("topology", "--input", export)
        assert tree.stderr == ""
        for position, (gpu, want) in enumerate(zip(gpus, wanted, strict=True)):
            assert set(gpu["far_numa"]) <= set(want["far_numa_among"]), name
            assert bool(gpu["far_numa"]) == bool(want["far_numa_among"]), name
            assert f"GPU {position}  {gpu['pci']}" in tree.stdout


def test_an_export_with_most_processors_cut_away_keeps_its_near_nodes_and_warns(linksurvey, shared):
    machine = linksurvey.json("topology", "--input", shared / "topologies" / "cut-down-4h200.xml")
    assert sorted(gpu["near_numa"] for gpu in machine["gpus"]) == [[1], [2], [6], [7]]
    assert machine["notes"][0].startswith("GPUs 0, 1, 2, 3: the near NUMA node has no processor")


def test_the_plan_of_a_node_with_four_numa_nodes_to_a_socket_names_the_near_ones(linksurvey):
    scenario = '[[nodes]]\nnames = "n1"\ngpus = 4\nnuma_per_socket = 4\n'
    rows = linksurvey.rows(linksurvey.simulate(scenario), test="copy", scope="solo", direction="h2d")
    assert [int(row["numa"]) for row in rows] == [0, 2, 4, 6, 4, 6, 0, 2]
    plan = linksurvey("run", "--simulate", "survey.toml", "--dry-run").stdout
    assert "GPU 1: near is NUMA node 2, and far is 6" in plan


def test_a_scenario_is_shown_as_simulated(linksurvey):
    scenario = linksurvey.write("node.toml", '[[nodes]]\nnames = "n1"\ngpus = 4\n')
    tree = linksurvey("topology", "--simulate", scenario).stdout
    assert tree.startswith("SIMULATED") and "GPU 3" in tree
    assert "--input" in linksurvey.refuses("topology", "--simulate", scenario, "--input", "node.xml")


def test_this_machine_has_a_numa_node_with_cores(linksurvey):
    assert sum(node["allowed_cores"] for node in linksurvey.json("topology")["numa_nodes"]) >= 1
    assert "Socket 0" in linksurvey("topology").stdout


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_tree_of_an_export_as_windows_saves_it(linksurvey, encoding):
    export = linksurvey.write("node.xml", EXPORT.replace("\n", "\r\n").encode(encoding))
    assert linksurvey("topology", "--input", export).stdout == TREE


def test_json_holds_the_gpu_and_its_neighbour(linksurvey):
    machine = linksurvey.json("topology", "--input", linksurvey.write("node.xml", EXPORT))
    wanted = {"pci": "0000:03:00.0", "near_numa": [0], "far_numa": [1], "root_port": "0000:00:01.0"}
    assert [{key: gpu[key] for key in wanted} for gpu in machine["gpus"]] == [wanted]
    assert [device["pci"] for device in machine["neighbours"]] == ["0000:04:00.0"]


def test_names_in_an_export_stay_text(linksurvey):
    export = linksurvey.write("node.xml", EXPORT.encode().replace(b"H100", b"H\xff&#10;\xc2\x9b1"))
    assert r"H\xff\x0a\xc2\x9b1" in linksurvey("topology", "--input", export).stdout
    assert linksurvey.json("topology", "--input", export)["gpus"][0]["model"] == "H\ufffd\n\x9b1"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no XML"),
        ("Machine (31GB total)\n", "not XML"),
        (EXPORT[:900], "cut short"),
        (EXPORT.replace("complete_cpuset", "ignored"), "incomplete"),
    ],
    ids=["empty", "lstopo-text", "truncated", "damaged"],
)
def test_a_bad_export_gets_one_line(linksurvey, text, cause):
    message = linksurvey.refuses("topology", "--input", linksurvey.write("node.xml", text))
    assert "node.xml" in message and cause in message


def test_an_absent_or_huge_file_gets_one_line(linksurvey):
    assert "absent.xml" in linksurvey.refuses("topology", "--input", "absent.xml")
    assert "directory" in linksurvey.refuses("topology", "--input", ".")
    assert "cannot read" in linksurvey.refuses("topology", "--input", "")
    with linksurvey.write("huge.xml", "").open("wb") as huge:
        huge.truncate(1 << 32)
    assert "limit" in linksurvey.refuses("topology", "--input", "huge.xml")
