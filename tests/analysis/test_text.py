import random
import re

import pytest
from linksurvey.report.text import gpu_list, host_list, printable


def expand(folded):
    for prefix, ranges, suffix in re.findall(r"([^,\[]+)(?:\[(.*?)\]([^,]*))?", folded):
        if not ranges:
            yield prefix
        for first, last in re.findall(r"(\d+)-?(\d*)", ranges):
            for number in range(int(first), int(last or first) + 1):
                yield f"{prefix}{number:0{len(first)}}{suffix}"


@pytest.mark.parametrize(
    ("names", "folded"),
    [
        ("gpu02 gpu01 gpu03 gpu09", "gpu[01-03,09]"),
        ("n9 n10 n11 login n", "login,n,n[9-11]"),
        ("r1n1-ib r1n2-ib r2n1-ib", "r1n[1-2]-ib,r2n1-ib"),
        ("n1 n02", "n[1,02]"),
    ],
)
def test_host_lists_fold(names, folded):
    assert host_list(names.split()) == folded


def test_a_folded_list_expands_to_its_names():
    draw = random.Random(1)
    for _ in range(200):
        names = {
            f"{draw.choice(['a', 'r2n'])}{draw.randrange(14):0{draw.choice([1, 2, 3])}}" for _ in range(20)
        }
        assert sorted(expand(host_list(names))) == sorted(names)


def test_gpu_lists():
    assert [gpu_list(gpus) for gpus in ([], [4], [6, 0, 1, 2])] == ["", "GPU 4", "GPUs 0-2,6"]


def test_what_cannot_be_shown_is_spelt_out():
    assert printable("é\x1b\n\u202e\udcff日") == "é\\x1b\\n\\u202e\\udcff日"
