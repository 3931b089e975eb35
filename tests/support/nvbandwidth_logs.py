"""Writes logs in nvbandwidth's formats, with invented rates, and imports them."""

import json

COPIES = ("host_to_device_memcpy_ce", "device_to_host_memcpy_ce")
DUPLEX = ("host_to_device_bidirectional_memcpy_ce", "device_to_host_bidirectional_memcpy_ce")
UNIT = "memcpy CE CPU(row) -> GPU(column) bandwidth (GB/s)"
HEADER = "nvbandwidth Version: v0.8\nBuilt from Git version: v0.8\n\n"
NOTE = "NOTE: The reported results may not reflect the full capabilities of the platform.\n"
NO_DEVICE = (
    "[CUDA_ERROR_NO_DEVICE] no CUDA-capable device is detected in expression cuInit(0) "
    "in int main(int, char**)() : /src/nvbandwidth.cpp:251\n"
)


def log(host="n1.site.example", rates=(25.0, 24.0), tests=COPIES, model="Example", first_bus=0x1A):
    """With no host the log has the form of version 0.10, which lists no devices."""
    if host is None:
        lines = ["nvbandwidth Version: v0.10.0", "", "CUDA Runtime Version: 13.0 (13000)"]
        lines += ["CUDA Driver Version (API): 13.2 (13020)", "Driver Version: 550.54.15"]
    else:
        lines = [HEADER, "CUDA Runtime Version: 12040", "Driver Version: 550.54.15", "", host]
        lines += [f"Device {gpu}: {model} (00000000:{first_bus + gpu:02x}:00)" for gpu in range(len(rates))]
    for test in tests:
        lines += ["", f"Running {test}.", UNIT]
        lines.append("  " + "".join(f"{gpu:10}" for gpu in range(len(rates))))
        lines.append(" 0" + "".join(f"{rate:>10}" if rate == "N/A" else f"{rate:10.2f}" for rate in rates))
        lines += ["", f"SUM {test} 49.00", f"COEFFICIENT_OF_VARIATION {test} 0.00"]
    return "\n".join([*lines, "", NOTE])


def json_log(host="n1", matrix=(("25", "24.0"),), unit=UNIT, **more):
    cases = [
        {"name": name, "status": "Passed", "bandwidth_description": unit, "bandwidth_matrix": matrix}
        for name in COPIES
    ]
    cases.append({"name": "all_to_one_write_ce", "status": "Waived"})
    top = {"version": "v0.8", "Driver Version": "550.54.15", "testcases": cases}
    if host is not None:
        top["GPU Device list"] = [
            f"{gpu}: Example (00000000:{0x1A + gpu:02x}:00): ({host})" for gpu in range(2)
        ]
    text = json.dumps({"nvbandwidth": {**top, **more}}, indent="\t", separators=(",", " : "))
    return text.replace(" : {", " : \n\t{") + "\n"


class Imported:
    """The survey that `import` makes of some files, given by name and content."""

    def __init__(self, linksurvey, files, *options, survey="out.h5"):
        for name, content in files.items():
            (linksurvey.folder / name).parent.mkdir(exist_ok=True)
            linksurvey.write(name, content)
        self.survey = survey
        self.remarks = linksurvey("import", *files, "-o", survey, "--force", *options).stderr
        exported = json.loads(linksurvey("export", survey, "--format", "json").stdout)
        self.runs = exported["nodes"]
        self.rows = exported["measurements"]

    @property
    def names(self):
        """A node is listed once for each of its runs."""
        return sorted(run["name"] for run in self.runs)

    @property
    def failures(self):
        return {run["name"]: run["reason"] for run in self.runs if run["ending"] != "finished"}

    def rates(self, test="copy", scope="solo", direction="h2d"):
        """Each node's rates, by run and then by GPU."""
        rates = {}
        for row in self.rows:
            if (row["test"], row["scope"], row["direction"], row["status"]) == (test, scope, direction, "ok"):
                rates.setdefault(row["node"], []).append(round(row["gb_per_s"], 2))
        return rates


def statuses(linksurvey, *surveys):
    return {node["name"]: node["status"] for node in linksurvey.json("check", *surveys, status=None)["nodes"]}
