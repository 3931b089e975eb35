"""Collects what each kind of page shows: the fleet's report, the one-page report and the ticket."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

from linksurvey.report import basis, causes, curves, distributions, health, heatmap, tables, topology, trends
from linksurvey.report.fleet import Fleet
from linksurvey.report.metrics import FAR, TOGETHER
from linksurvey.report.node_rates import node_rates
from linksurvey.report.picture import group_picture, node_picture
from linksurvey.report.pipeline import pipeline_chart
from linksurvey.report.plotting import chart_style
from linksurvey.report.rendering import render_html, render_text
from linksurvey.report.summary import summary_table
from linksurvey.report.text import moment
from linksurvey.report.ticket import Ticket, faults_of, tickets
from linksurvey.report.verdict import InputFile, Verdict

Sections = dict[str, Any]  #: The variables of a template

#: A section is left out if the survey has no data for it. The report then lists it by this name.
OPTIONAL_SECTIONS = {
    "heat": "the heat map",
    "rates": "the distributions",
    "far": "near against far",
    "together": "alone against together",
    "has_pairs": "the pairs",
    "pipeline": "pipeline times",
    "sweep": "the size sweep",
    "soak": "the soak",
}


def fleet_page(fleet: Fleet, inputs: Sequence[InputFile], title: str) -> str:
    """Returns the HTML of the report on a fleet."""
    sections = _common_sections(fleet, inputs, title) | _detail_sections(fleet) | _fleet_sections(fleet)
    sections["left_out"] = [name for key, name in OPTIONAL_SECTIONS.items() if not sections[key]]
    return render_html("fleet.html", sections, script="report.js")


def node_page(fleet: Fleet, inputs: Sequence[InputFile], title: str, with_details: bool) -> str:
    """Returns the HTML of the one-page report, for a fleet of exactly one node.

    `with_details` adds further pages with the charts and tables.
    """
    (node,) = fleet.nodes
    group = fleet.group_of.get(node)
    sections = _common_sections(fleet, inputs, title) | {
        "node": node,
        "faults": list(faults_of(node)),
        "node_rates": node_rates(node),
        "picture": node_picture(node, group) if group else None,
        "loads": group.summary.beside if group and group.summary else {},
        "with_details": with_details,
    }
    if with_details:
        sections |= _detail_sections(fleet)
    return render_html("node.html", sections)


def ticket_page(verdict: Verdict, ticket: Ticket) -> str:
    return render_html("ticket.html", _ticket_sections(verdict, ticket))


def ticket_text(verdict: Verdict, ticket: Ticket) -> str:
    return render_text("ticket.txt", _ticket_sections(verdict, ticket))


def _ticket_sections(verdict: Verdict, ticket: Ticket) -> Sections:
    """The variables of a ticket's templates.

    The verdict and the fleet are left out, so that a template is less likely to print another node.
    """
    return {
        "ticket": ticket,
        "title": f"Fault report for {ticket.node.name}",
        "simulated": verdict.simulated,
        "judged_by": verdict.version,
        "criteria_checksum": verdict.criteria.sha256 if verdict.criteria else "",
        "written": moment(time.time()),
    }


def _common_sections(fleet: Fleet, inputs: Sequence[InputFile], title: str) -> Sections:
    """The variables that both the fleet's report and the one-page report need."""
    return {
        "title": title,
        "fleet": fleet,
        "verdict": fleet.verdict,
        "simulated": fleet.verdict.simulated,
        "inputs": inputs,
        "period": basis.period(fleet),
        "not_checked": basis.not_checked(fleet),
        "written": moment(time.time()),
    }


def _detail_sections(fleet: Fleet) -> Sections:
    """The charts and tables that the fleet's report always has, and the one-page report with --details."""
    layouts = topology.layouts(fleet)
    with chart_style():
        soak, sensors = curves.soak_charts(fleet)
        return {
            "layouts": layouts,
            "has_pairs": any(layout.gains for layout in layouts),
            "pipeline": pipeline_chart(fleet),
            "sweep": curves.sweep_chart(fleet),
            "soak": soak,
            "sensors": sensors,
            "health": health.health_tables(fleet),
            "medians": tables.median_tables(fleet),
            "trend_chart": trends.trend_chart(fleet),
            "steps": trends.jobs_with_steps(fleet),
            "drifts": trends.drifts(fleet),
            "versions": basis.versions(fleet),
        }


def _fleet_sections(fleet: Fleet) -> Sections:
    """The charts and tables that only the fleet's report has."""
    with chart_style():
        return {
            "causes": causes.causes(fleet),
            "summary": summary_table(fleet),
            "pictures": [(group, group_picture(group)) for group in fleet.charted],
            "heat": heatmap.heat_blocks(fleet),
            "heat_views": heatmap.heat_views(fleet),
            "rates": distributions.rate_chart(fleet),
            "far": distributions.ratio_chart(fleet, FAR, "far as a share of near"),
            "together": distributions.ratio_chart(fleet, TOGETHER, "together as a share of alone"),
            "node_rows": tables.node_rows(fleet),
            "tickets": tickets(fleet),
            "serials": basis.serials(fleet),
        }
