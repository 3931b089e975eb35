"""Fails if a test was skipped for a reason that CI does not expect.

Usage: skips.py REPORT...   The reports are the JUnit XML files of pytest and of GoogleTest.
"""

import re
import sys
from xml.etree import ElementTree

# What CI's machine may lack, and CI cannot install. Each is a pattern for the test and one for its reason.
EXPECTED = [
    (r"test_gpu\.|^test_cuda:", r"no NVIDIA driver|no GPU"),
    (r"", r"no third-party test inputs"),
    (r"^test_hardware:Binding\.", r"this machine has several NUMA nodes|this kernel"),
    (r"^test_io:Drive\.", r"the build folder's file system has no direct I/O"),
    (r"test_only_root_can_tell_a_capped_port", r"this guest's kernel shows the cap to all"),
]


def unexpected_skips(report):
    program = re.sub(r".*/|\.xml$", "", str(report))
    for case in ElementTree.parse(report).iter("testcase"):
        for skip in case.iter("skipped"):
            test = f"{program}:{case.get('classname')}.{case.get('name')}"
            reason = f"{skip.get('message', '')} {skip.text or ''}"
            if not any(re.search(name, test) and re.search(cause, reason) for name, cause in EXPECTED):
                yield f"{test}: {' '.join(reason.split())}"


if __name__ == "__main__":
    skips = [skip for report in sys.argv[1:] for skip in unexpected_skips(report)]
    if skips:
        sys.exit("\n".join(["These tests were skipped, and CI does not expect that:", *skips]))
