"""The table of medians and the table of nodes."""

from __future__ import annotations

from dataclasses import dataclass

from linksurvey.report.fleet import Fleet, Group, Node
from linksurvey.report.metrics import COPY, Metric
from linksurvey.report.verdict import STATUSES

#: The scope and placement of each column.
COLUMNS = [("alone", "near"), ("alone", "far"), ("together", "near"), ("together", "far")]
TESTS_SHOWN_ELSEWHERE = ("sweep", "soak", "latency")


@dataclass(frozen=True)
class MedianTable:
    group: Group
    columns: list[tuple[str, str]]
    rows: dict[str, list[float | None]]  #: By the title of the test


def median_tables(fleet: Fleet) -> list[MedianTable]:
    """Returns a table of median rates for each charted group that has any."""
    tables = [_median_table(group) for group in fleet.charted]
    return [table for table in tables if table.rows]


def _median_table(group: Group) -> MedianTable:
    """Builds the group's table, with a row for each test and a column for each scope and placement."""
    metrics: list[Metric] = list(group.summary.medians) if group.summary else []
    metrics = [metric for metric in metrics if metric.test not in TESTS_SHOWN_ELSEWHERE]
    measured = {(metric.scope, metric.placement) for metric in metrics}
    columns = [column for column in COLUMNS if column in measured]
    rows = {}
    # Metrics that differ only in scope and placement have the same title, and give the same row.
    for metric in metrics:
        cells = [metric._replace(scope=scope, placement=placement) for scope, placement in columns]
        rows[metric.test_title] = [group.median(cell) for cell in cells]
    return MedianTable(group, columns, rows)


def node_rows(fleet: Fleet) -> list[tuple[Node, list[float | None]]]:
    """The nodes, worst status first. Each comes with its GPUs' lowest upload and lowest download alone."""
    worst_first = sorted(fleet.nodes, key=lambda node: STATUSES.index(node.status))
    return [(node, [_slowest(node, metric) for metric in COPY.each_way()]) for node in worst_first]


def _slowest(node: Node, metric: Metric) -> float | None:
    return min(node.rates(metric).values(), default=None)
