import random

import pytest
from linksurvey.report.text import gpu_list, host_list, printable


@pytest.mark.parametrize(
    ("names", "folded"),
    [
        ("gpu02 gpu01 gpu03 gpu09", "gpu[01-03,09]"),
        ("n9 n10 n11 login n", "login,n,n[9-11]"),
        ("r1n1-ib r1n2-ib r2n1-ib", "r1n1-ib,r1n2-ib,r2n1-ib"),
        ("r1n1 r1n2 r2n1 r2n2", "r[1-2]n[1-2]"),
        ("n1 n02", "n[1,02]"),
    ],
)
def test_host_lists_fold(names, folded):
    assert host_list(names.split()) == folded


@pytest.mark.parametrize("seed", range(4))
def test_host_lists_fold_as_the_program_folds_them(linksurvey, seed):
    draw = random.Random(seed)
    pieces = ["0", "1", "2", "9", "09", "10", "n", "-", "r", "9" * 9]
    names = {"".join(draw.choices(pieces, k=draw.randint(1, 5))) for _ in range(2000)}
    linksurvey("merge", "--expect", ",".join(["n1", *names]), "-o", "names.h5")
    folded = linksurvey("check", "names.h5", "--names", "incomplete", status=3).stdout
    assert host_list({"n1", *names}) == folded.strip()


def test_gpu_lists():
    assert [gpu_list(gpus) for gpus in ([], [4], [6, 0, 1, 2])] == ["", "GPU 4", "GPUs 0-2,6"]


def test_what_cannot_be_shown_is_spelt_out():
    assert printable("é\x1b\n\u202e\udcff日") == "é\\x1b\\n\\u202e\\udcff日"
