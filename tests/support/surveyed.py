"""What a run of one node left: its records, its verdict, and where the stand-in found pages and threads."""

import json


class Surveyed:
    def __init__(self, linksurvey, path, log=""):
        (self.node,) = json.loads(linksurvey("export", path, "--format", "json").stdout)["nodes"]
        (self.verdict,) = linksurvey.json("check", path, status=None)["nodes"]
        self.gpus = self.node["gpus"]
        self.rows = linksurvey.rows(path)
        self.log = log.splitlines()

    def of_gpus(self, field):
        return [gpu[field] for gpu in self.gpus]

    def findings(self, code):
        return [finding for finding in self.verdict["findings"] if finding["code"] == code]

    def blamed(self, code):
        return sorted(gpu for finding in self.findings(code) for gpu in finding["gpus"])

    def failing_codes(self):
        return {finding["code"] for finding in self.verdict["findings"] if finding["severity"] == "fail"}

    def rows_where(self, **wanted):
        return [row for row in self.rows if all(row[key] == str(value) for key, value in wanted.items())]

    def upload_rates(self, scope="solo", placement="near"):
        rows = self.rows_where(test="copy", direction="h2d", scope=scope, placement=placement, status="ok")
        return [float(row["gb_per_s"]) for row in rows if not row["partner"]]

    def whereabouts(self, gpu, placement):
        """The NUMA nodes of the pages and of the thread, over all of its rounds."""
        rounds = [line.split()[1:] for line in self.log if line.startswith(f"round {gpu} ")]
        return {(int(pages), int(thread)) for _, _, where, pages, thread in rounds if where == placement}
