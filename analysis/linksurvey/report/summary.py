"""The table of groups on the first screen: their rates, and what each kind of contention costs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from linksurvey.report.fleet import Fleet
from linksurvey.report.metrics import LOADS
from linksurvey.report.overview import LIMITS, RATES, Beside, EachWay, GroupSummary
from linksurvey.report.text import DASH, cost_each_way, rate_each_way

#: Groups within 1% of each other are equally fast, as in `linksurvey show`.
TIE_SHARE = 0.99
#: A cost of this many percent or more is highlighted.
NOTABLE_COST = 5


class Cell(NamedTuple):
    text: str
    style: str = ""


@dataclass(frozen=True)
class SummaryRow:
    title: str
    model: str
    summary: GroupSummary
    limit: str
    rates: list[Cell]
    costs: list[Cell]


@dataclass(frozen=True)
class SummaryTable:
    rate_headings: list[str]
    cost_headings: list[str]
    rows: list[SummaryRow]

    @property
    def has_fastest(self) -> bool:
        return any(cell.style == "fastest" for row in self.rows for cell in row.rates)


def summary_table(fleet: Fleet) -> SummaryTable:
    """Builds the first screen's table, with a row for each group of the verdict.

    A row has the group's rates, and then its costs. A cost is the percentage that one GPU loses to the other
    GPUs, or to a NIC, a drive or the command. A column is left out if it applies to no group.
    """
    groups = fleet.verdict.groups
    has_several_gpus = any(group.gpus_per_node > 1 for group in groups)
    # With one GPU in a node, the rate together and the node total would only repeat the rate alone.
    possible_rates = list(RATES) if has_several_gpus else ["alone", "far"]
    shown_rates = [
        rate_name for rate_name in possible_rates if any(_both_ways(group, rate_name) for group in groups)
    ]
    loads = [load for load in LOADS if any(load in group.beside for group in groups)]

    rows = []
    for group in groups:
        costs = [_cost_cell(group.together_cost_percent)] if has_several_gpus else []
        costs += [_beside_cell(group.beside.get(load)) for load in loads]
        rows.append(
            SummaryRow(
                title=fleet.title_of(group.partition, group.hardware_class),
                model=_model_of(fleet, group),
                summary=group,
                limit=LIMITS.get(group.limited_by, group.limited_by),
                rates=[_rate_cell(group, groups, rate_name) for rate_name in shown_rates],
                costs=costs,
            )
        )
    cost_headings = ["Other GPUs"] if has_several_gpus else []
    cost_headings += ["NIC" if load == "nic" else load.capitalize() for load in loads]
    return SummaryTable([RATES[rate_name] for rate_name in shown_rates], cost_headings, rows)


def _model_of(fleet: Fleet, summary: GroupSummary) -> str:
    """The GPU model of a group of the verdict. It is empty if that group has no nodes in the report."""
    for group in fleet.groups:
        if group.summary is summary:
            return group.example.model
    return ""


def _both_ways(group: GroupSummary, rate_name: str) -> float:
    """The sum of the upload and the download, by which groups are ranked. It is 0 if neither is known."""
    return sum(rate or 0 for rate in group.rates[rate_name].values())


def _rate_cell(group: GroupSummary, groups: list[GroupSummary], rate_name: str) -> Cell:
    """Makes the cell with one of the group's RATES. Its style is "fastest" if it gets a star.

    The fastest of `groups` gets a star, and so does each group within 1% of it. There are no stars if that
    would be every group that has the rate, and none for the far rates. Some group must have the rate.
    """
    rates = [_both_ways(other, rate_name) for other in groups if _both_ways(other, rate_name)]
    least_rate_for_star = TIE_SHARE * max(rates)
    all_are_equal = min(rates) >= least_rate_for_star
    is_fastest = _both_ways(group, rate_name) >= least_rate_for_star
    gets_star = is_fastest and not all_are_equal and rate_name != "far"
    return Cell(rate_each_way(group.rates[rate_name]), "fastest" if gets_star else "")


def _cost_cell(percents: EachWay) -> Cell:
    """Makes the cell with a GPU's loss in each direction. It is highlighted if either loss is notable."""
    is_notable = any(cost and cost >= NOTABLE_COST for cost in percents.values())
    return Cell(cost_each_way(percents), "costly" if is_notable else "")


def _beside_cell(load: Beside | None) -> Cell:
    """Makes the cell with a GPU's loss beside a NIC, drive or command.

    `load` is None if the group has no such load, and the cell is then a dash.
    """
    if load is None:
        return Cell(DASH)
    return _cost_cell(load.cost_percent) if load.is_measured else Cell("not measured", "unmeasured")
