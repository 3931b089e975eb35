"""`linksurvey import`, on files in which a tool has collected the output of several nodes."""

import itertools
import json

import pytest
from support.nvbandwidth_logs import COPIES, DUPLEX, HEADER, NO_DEVICE, Imported, json_log, log

RATES = {"n1": [25, 24], "n2": [23, 22], "n3": [21, 6]}
UNREACHABLE = "ssh: connect to host n5 port 22: No route to host\n"


def in_turn(streams):
    return "".join(itertools.chain.from_iterable(itertools.zip_longest(*streams, fillvalue="")))


def labelled(label):
    """The nodes' lines in turn. `label` is given the host, its rank and the number of the line."""

    def collect(outputs):
        streams = [
            [f"{label(host, rank, number)}{line}\n" for number, line in enumerate(text.splitlines())]
            for rank, (host, text) in enumerate(outputs.items())
        ]
        return in_turn(streams)

    return collect


def headed(heading):
    return lambda outputs: "".join(heading.format(host) + "\n" + text for host, text in outputs.items())


def stamped(collect, stamp):
    def collect_and_stamp(outputs):
        lines = collect(outputs).splitlines()
        return "".join(f"{stamp.format(number % 60)}{line}\n" for number, line in enumerate(lines))

    return collect_and_stamp


def pssh_in_blocks(outputs):
    """`parallel-ssh -P` labels each block that it reads, and not each line."""
    blocks = [
        [f"{host}: {block}\n" for block in text.rstrip().split("\n\n") if block]
        + [f"[1] 09:30:00 [SUCCESS] {host}\n"]
        for host, text in outputs.items()
    ]
    return in_turn(blocks)


def mpirun_in_blocks(time=""):
    """Open MPI 4 tags each line, and also each block that starts in the middle of a line."""

    def tag_block(rank, block):
        return "".join(f"{time}[1,{rank}]<stdout>:{line}" for line in block.splitlines(keepends=True))

    def collect(outputs):
        blocks = [
            [tag_block(rank, text[start : start + 53]) for start in range(0, len(text), 53)]
            for rank, text in enumerate(outputs.values())
        ]
        return in_turn(blocks)

    return collect


def ansible_one_line(outputs):
    escaped = {host: text.rstrip().replace("\n", "\\n") for host, text in outputs.items()}
    return "".join(f"{host} | CHANGED | rc=0 | (stdout) {text}\n" for host, text in escaped.items())


def playbook(result, indent=4):
    def collect(outputs):
        lines = ["PLAY [gpu] *****", "TASK [Measure] *****", *(f"changed: [{host}]" for host in outputs)]
        lines.append("TASK [debug] *****")
        lines += [
            f"ok: [{host}] => {json.dumps(result(text), indent=indent)}" for host, text in outputs.items()
        ]
        lines += ["PLAY RECAP *****", *(f"{host}   : ok=2  changed=1  failed=0" for host in outputs)]
        return "\n".join(lines)

    return collect


def registered(text):
    return {"cmd": ["nvbandwidth"], "rc": 0, "stderr": "", "stdout": text, "stdout_lines": text.splitlines()}


PDSH = labelled(lambda host, rank, line: f"{host}: ")
SRUN = labelled(lambda host, rank, line: f"{rank + 8:2}: ")
DSHBAK = headed("----------------\n{}\n----------------")
CLUSH = headed("---------------\n{}\n---------------")
ANSIBLE = headed("{} | CHANGED | rc=0 >>")
PSSH = headed("[1] 09:30:00 [SUCCESS] root@{}")

# These name the host.
NAMING = {
    "pdsh": PDSH,
    "clush in colour": labelled(lambda host, rank, line: f"\x1b[94m{host}: \x1b[0m"),
    "dshbak": DSHBAK,
    "clush -b": CLUSH,
    "parallel-ssh -i": PSSH,
    "parallel-ssh -P": pssh_in_blocks,
    "ansible": ANSIBLE,
    "ansible -o": ansible_one_line,
    "playbook, stdout_lines": playbook(lambda text: {"result.stdout_lines": text.splitlines()}),
    "playbook, stdout": playbook(lambda text: {"msg": text}),
    "playbook, whole result": playbook(lambda text: {"result": registered(text)}),
    "playbook -v": playbook(registered, indent=None),
    "mpirun, detailed tags": labelled(lambda host, rank, line: f"[1,{rank}][{host}:{700 + rank}]<stdout>: "),
    "kubectl logs --prefix": labelled(lambda host, rank, line: f"[pod/{host}/main] "),
    "kubectl logs --prefix --timestamps": labelled(
        lambda host, rank, line: f"[pod/{host}/main] 2027-01-31T08:00:{line % 60:02}.123456789Z "
    ),
    "docker compose": labelled(lambda host, rank, line: f"{host}  | "),
    "GNU parallel --tag": labelled(lambda host, rank, line: f"{host}\t"),
    "syslog": labelled(
        lambda host, rank, line: f"Jan  3 08:00:{line % 60:02} {host} nvbandwidth[{90 + rank}]: "
    ),
    "grep": labelled(lambda host, rank, line: f"logs/{host}.log:"),
    "tail": headed("==> {}.log <=="),
    "echo with rules": headed("===== {} ====="),
    "echo in a box": headed("##########\n{}\n##########"),
    "echo with words": headed("### Running nvbandwidth on {} (rack 4)"),
    "echo with a date": headed("== {} run 2, Sun Jan 31 08:00:00 UTC 2027 =="),
    "echo with a key": headed("Host: {}"),
    "echo with a section": headed("=== {} ===\n--- bandwidth ---"),
    "pdsh in GitHub Actions": stamped(PDSH, "2027-01-31T08:00:{:02}.1234567Z "),
    "dshbak in Jenkins": stamped(DSHBAK, "[2027-01-31T08:00:{:02}.123Z] "),
    "ansible in GitLab": stamped(ANSIBLE, "2027-01-31T08:00:{:02}.123456Z 01O "),
    "clush -b in gh run view": stamped(CLUSH, "accept\tMeasure it\t2027-01-31T08:00:{:02}.1234567Z "),
    "pdsh through ts": stamped(PDSH, "17985852{:02}.123456 "),
}
# These only keep the hosts' lines apart.
NUMBERING = {
    "srun -l": SRUN,
    "mpirun --tag-output": labelled(lambda host, rank, line: f"[1,{rank}]<stdout>:"),
    "mpirun with job names": labelled(lambda host, rank, line: f"[prterun-login1-77@1,{rank}]<stdout>: "),
    "mpirun with times": labelled(
        lambda host, rank, line: f"Sun Jan 31 08:00:{line % 60:02} 2027[1,{rank}]<stdout>:"
    ),
    "mpirun with broken lines": mpirun_in_blocks(),
    "mpirun with times and broken lines": mpirun_in_blocks("Sun Jan 31 08:00:00 2027"),
    "mpiexec -l": labelled(lambda host, rank, line: f"[{rank}] "),
    "cat": lambda outputs: "".join(outputs.values()),
    "cat with timestamps": stamped(lambda outputs: "".join(outputs.values()), "08:00:{:02}  "),
}


@pytest.mark.parametrize("tool", NAMING)
def test_a_label_or_heading_names_the_nodes(linksurvey, tool):
    """The logs name no host. nvbandwidth did not start on n4, and n5 was down."""
    outputs = {host: log(None, rates) for host, rates in RATES.items()}
    outputs |= {"n4": HEADER + NO_DEVICE, "n5": UNREACHABLE}
    survey = Imported(linksurvey, {"all.txt": NAMING[tool](outputs)})
    assert (survey.names, survey.rates()) == (list(outputs), RATES)
    assert sorted(survey.failures) == ["n4", "n5"]
    assert "CUDA_ERROR_NO_DEVICE" in survey.failures["n4"]
    assert "No route to host" in survey.failures["n5"]


@pytest.mark.parametrize("tool", [*NAMING, *NUMBERING])
def test_text_json_and_single_tests_are_read_under_every_tool(linksurvey, tool):
    outputs = {
        "n1": log("n1.site.example", RATES["n1"]),
        "n2": json_log("n2", [RATES["n2"]]),
        "n3": "".join(log("n3", RATES["n3"], [test]) for test in [*COPIES, *DUPLEX]),
    }
    survey = Imported(linksurvey, {"all.txt": (NAMING | NUMBERING)[tool](outputs)})
    assert (survey.names, survey.rates(), survey.failures) == (list(RATES), RATES, {})


@pytest.mark.parametrize("tool", NUMBERING)
def test_nodes_that_nothing_names_stay_apart(linksurvey, tool):
    outputs = {host: log(None, rates) for host, rates in RATES.items()} | {"n4": HEADER + NO_DEVICE}
    survey = Imported(linksurvey, {"all.txt": NUMBERING[tool](outputs)})
    assert len(set(survey.names)) == 4
    assert sorted(survey.rates().values()) == sorted(RATES.values())
    assert len(survey.failures.keys() - survey.rates().keys()) == 1


@pytest.mark.parametrize("indent", [4, None])
def test_json_that_ansible_has_parsed_is_read(linksurvey, indent):
    collect = playbook(lambda text: {"msg": json.loads(text)}, indent)
    survey = Imported(
        linksurvey, {"all.txt": collect({host: json_log(None, [RATES[host]]) for host in RATES})}
    )
    assert (survey.rates(), survey.failures) == (RATES, {})


def test_hostname_before_each_call_names_the_node(linksurvey):
    outputs = {host: f"{host}\n{log(None, rates)}" for host, rates in RATES.items()}
    assert Imported(linksurvey, {"all.txt": SRUN(outputs)}).rates() == RATES


def test_srun_s_report_names_a_rank_that_did_not_start(linksurvey):
    text = "srun: job 7 queued and waiting for resources\nsrun: error: n2: task 9: Exited with exit code 1\n"
    text += SRUN({"n1": log("n1"), "n2": HEADER + NO_DEVICE})
    text += "slurmstepd-n2: error: cleaning up\nsrun: error: Node failure on n7\n"
    survey = Imported(linksurvey, {"slurm-7.out": text})
    assert (survey.names, sorted(survey.failures)) == (["n1", "n2", "n7"], ["n2", "n7"])
    assert "CUDA_ERROR_NO_DEVICE" in survey.failures["n2"]


@pytest.mark.parametrize(
    ("collect", "failure", "cause"),
    [
        (PDSH, "pdsh@login: n2: ssh exited with exit code 255\n", "255"),
        (PDSH, "n2: Permission denied (publickey).\n", "Permission denied"),
        (PDSH, "clush: n2: command timeout\n", "timeout"),
        (CLUSH, "n2: Permission denied (publickey).\nclush: n2: exited with exit code 255\n", "denied"),
        (PSSH, "[2] 09:30:01 [FAILURE] n2 Timed out, Killed by signal 9\n", "Timed out"),
        (
            PSSH,
            f"[2] 09:30:01 [FAILURE] n2 Exited with error code 1\n{HEADER}Stderr: {NO_DEVICE}",
            "NO_DEVICE",
        ),
        (ANSIBLE, 'n2 | UNREACHABLE! => {\n    "msg": "Connection timed out"\n}\n', "timed out"),
        (
            ANSIBLE,
            f"n2 | FAILED | rc=1 >>\n{HEADER.strip()}{NO_DEVICE.strip()}non-zero return code\n",
            "NO_DEVICE",
        ),
        (
            ANSIBLE,
            f"fatal: [n2]: FAILED! => {json.dumps({'stderr': NO_DEVICE, 'stdout': HEADER})}\n",
            "NO_DEVICE",
        ),
        (headed("=== {} ==="), "=== n2 ===\n", "empty"),
        (NUMBERING["cat"], "ssh: Could not resolve hostname n2: Name or service not known\n", "resolve"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_a_node_that_only_the_tool_mentions_is_kept(linksurvey, collect, failure, cause):
    text = collect({"n1": log("n1")}) + failure + collect({"n3": log("n3")})
    survey = Imported(linksurvey, {"all.txt": text})
    assert (survey.names, list(survey.failures)) == (["n1", "n2", "n3"], ["n2"])
    assert cause in survey.failures["n2"]


@pytest.mark.parametrize(
    "text",
    [
        DSHBAK({"n[1-2]": log(None), "m7,n[3-4]": HEADER + NO_DEVICE}),
        CLUSH({"n[1-2] (2)": log(None), "m7,n[3-4] (3)": HEADER})
        + "clush: n[3-4] (2): exited with exit code 1\n",
        PDSH({"n[1-2]": log(None), "m7,n[3-4]": HEADER + NO_DEVICE}),
    ],
    ids=["dshbak -c", "clush -b", "clush -L"],
)
def test_output_that_several_nodes_share_counts_for_each(linksurvey, text):
    survey = Imported(linksurvey, {"all.txt": text})
    assert survey.rates() == {"n1": [25, 24], "n2": [25, 24]}
    assert sorted(survey.failures) == ["m7", "n3", "n4"]


def test_a_fleet_with_no_nvbandwidth_at_all_is_imported(linksurvey):
    text = PDSH(dict.fromkeys(RATES, "bash: nvbandwidth: command not found"))
    assert sorted(Imported(linksurvey, {"all.txt": text}).failures) == list(RATES)


def test_other_lines_with_a_colon_are_not_nodes(linksurvey):
    text = "Warning: Permanently added 'n1'\nDate: today\n" + PDSH({"n1": log(None), "n2": log(None)})
    assert Imported(linksurvey, {"all.txt": text + "real: 12 s\n"}).names == ["n1", "n2"]


def test_a_file_for_each_test_gives_one_run_for_each_node(linksurvey):
    files = {f"{test}.txt": PDSH({host: log(None, RATES[host], [test]) for host in RATES}) for test in DUPLEX}
    survey = Imported(linksurvey, files)
    assert survey.names == list(RATES)
    assert survey.rates("duplex") == survey.rates("duplex", direction="d2h") == RATES


def test_mixed_lines_with_no_labels_pass_no_node(linksurvey):
    """Without -l, srun prints each node's header first, and then their tests as they finish."""
    headers, tests = zip(*(log(host, RATES[host]).split("\nRunning", 1) for host in RATES), strict=True)
    survey = Imported(linksurvey, {"all.txt": "".join(headers) + "".join("Running" + test for test in tests)})
    assert sorted(survey.failures) == list(RATES)
    assert "may be mixed: collect them with srun --label" in survey.failures["n3"]
