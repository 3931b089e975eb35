"""Reads the table of checks that `check --explain --json` prints."""

from support.fleet import editing, matching

STATUSES = ("pass", "warn", "incomplete", "fail")
OPEN = ("incomplete", "fail")
GRACE = {"sockets": 1, "gpus": 1, "link": "c2c", "copy": [410, 295], "duplex": 180, "memory": 900}


def explain(jobs, name, *surveys, criteria=""):
    """The verdict of one node, with its rows under "checks"."""
    return jobs.judge(*surveys, "--explain", name, criteria=criteria)[name]


def row_of(node, part, quantity):
    (row,) = [row for row in node["checks"] if (row["part"], row["quantity"]) == (part, quantity)]
    return row


def rows_with(node, *statuses):
    """The part and the quantity of each row that has one of the statuses."""
    return {(row["part"], row["quantity"]) for row in node["checks"] if row["status"] in statuses}


def decision(row):
    return row["status"], row["limit_from"]


def finding_of(node, code):
    (finding,) = [finding for finding in node["findings"] if finding["code"] == code]
    return finding


def rerun_options(node):
    """The options of the run that `check` asks for."""
    (options,) = {finding["retest"] for finding in node["findings"] if finding["retest"]}
    return options.split()


def with_repeat(jobs, scenario, *options, **settings):
    """Two runs of every node in one job."""
    return [jobs.run(scenario, *options, job=1, **settings) for _ in range(2)]


def floors(*lines):
    """Criteria for any class, with these lines as their floors."""
    return "[[class]]\n[class.floors]\n" + "".join(f"{line}\n" for line in lines)


def set_column(survey, name, column, value, **wanted):
    with editing(survey, name) as rows:
        chosen = matching(rows, **wanted)
        assert chosen.any()
        rows[column][chosen] = value
    return survey
