"""The first screen's table of groups."""

from __future__ import annotations

from dataclasses import dataclass

from linksurvey.report.fleet import Fleet
from linksurvey.report.overview import GroupSummary

#: Groups that differ by less are equally fast, as in `linksurvey show`.
TIE_SHARE = 0.99
#: A smaller loss is not worth a figure.
NOTABLE_LOSS = 0.05


@dataclass(frozen=True)
class SummaryRow:
    title: str
    model: str
    summary: GroupSummary
    fastest: list[str]  #: The rates in which no other group is faster, and some are slower


def summary_rows(fleet: Fleet) -> list[SummaryRow]:
    summaries = fleet.verdict.groups
    rows = []
    for summary in summaries:
        group = next((group for group in fleet.groups if group.summary is summary), None)
        fastest = [
            name for name in ("alone", "together", "node_total") if _is_fastest(summary, summaries, name)
        ]
        title = fleet.title_of(summary.partition, summary.hardware_class)
        rows.append(SummaryRow(title, group.example.model if group else "", summary, fastest))
    return rows


def _is_fastest(summary: GroupSummary, summaries: list[GroupSummary], name: str) -> bool:
    def both_ways(group: GroupSummary) -> float:
        return sum(rate or 0 for rate in group.rates[name].values())

    rates = [rate for rate in map(both_ways, summaries) if rate]
    return bool(rates) and min(rates) < TIE_SHARE * max(rates) <= both_ways(summary)
