"""The figures that the page gives as numbers."""

from __future__ import annotations

from dataclasses import dataclass

from linksurvey.report.figures import COPY, DIRECTIONS, Figure
from linksurvey.report.fleet import Fleet, Group, Node
from linksurvey.report.verdict import STATUSES

SETTINGS = [("solo", "near"), ("solo", "far"), ("node", "near"), ("node", "far")]
TESTS_SHOWN_ELSEWHERE = ("sweep", "soak", "latency")


@dataclass(frozen=True)
class MedianTable:
    group: Group
    settings: list[tuple[str, str]]
    rows: dict[Figure, list[float | None]]


def median_tables(fleet: Fleet) -> list[MedianTable]:
    """For each group, the median of each test in each scope and placement that it was measured in."""
    tests = dict.fromkeys(
        Figure(figure.test, figure.variant, direction=figure.direction)
        for figure in fleet.rates.figures
        if figure.test not in TESTS_SHOWN_ELSEWHERE
    )
    tables = []
    for group in fleet.charted:
        medians = {
            (test, setting): fleet.median_in(group, test._replace(scope=setting[0], placement=setting[1]))
            for test in tests
            for setting in SETTINGS
        }
        settings = [setting for setting in SETTINGS if any(medians[test, setting] for test in tests)]
        rows = {test: [medians[test, setting] for setting in settings] for test in tests}
        if settings:
            tables.append(MedianTable(group, settings, {test: row for test, row in rows.items() if any(row)}))
    return tables


def node_rows(fleet: Fleet) -> list[tuple[Node, list[float | None]]]:
    """Worst first, each with its slowest GPU's copy rate in each direction."""
    tables = [fleet.rates.of(COPY.towards(direction)) for direction in DIRECTIONS]

    def slowest(node: Node) -> list[float | None]:
        keys = [(node.name, gpu) for gpu in node.gpus]
        return [min((rates[key] for key in keys if key in rates), default=None) for rates in tables]

    return [(node, slowest(node)) for node in sorted(fleet.nodes, key=lambda n: STATUSES.index(n.status))]
