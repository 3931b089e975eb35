"""Puts the sections together as one HTML file."""

from __future__ import annotations

import base64
import hashlib
import time
from collections.abc import Sequence
from typing import Any

import jinja2
from markupsafe import Markup

from linksurvey import __version__
from linksurvey.report import (
    basis,
    causes,
    curves,
    distributions,
    health,
    heatmap,
    overview,
    picture,
    summary,
    tables,
    text,
    topology,
    trends,
    vendor,
)
from linksurvey.report.figures import DIRECTIONS, FAR, SCOPES, TOGETHER
from linksurvey.report.fleet import Fleet
from linksurvey.report.pipeline import pipeline_chart
from linksurvey.report.plotting import Chart, chart_style
from linksurvey.report.verdict import InputFile

#: Of steps, and of drifting GPUs.
MAX_LISTED = 50
#: Sections that need figures, as they are named when left out.
OPTIONAL_SECTIONS = {
    "heat": "the heat map",
    "rates": "the distributions",
    "far": "near against far",
    "together": "alone against together",
    "contention": "the contention matrix",
    "pipeline": "pipeline times",
    "sweep": "the size sweep",
    "soak": "the soak",
}


def render(fleet: Fleet, inputs: Sequence[InputFile], title: str) -> str:
    layouts = topology.layouts(fleet)
    sections: dict[str, Any] = {
        "heat": heatmap.heat_blocks(fleet),
        "contention": any(layout.gains for layout in layouts),
        **_charts(fleet),
    }
    absent = [name for key, name in OPTIONAL_SECTIONS.items() if not sections[key]]
    environment = _environment()
    style = environment.get_template("report.css").render(
        blocks=sections["heat"], heat_views=heatmap.heat_views(fleet), simulated=fleet.verdict.simulated
    )
    script = environment.get_template("report.js").render()
    return environment.get_template("report.html").render(
        sections,
        title=title,
        fleet=fleet,
        verdict=fleet.verdict,
        inputs=inputs,
        period=basis.period(fleet),
        causes=causes.causes(fleet),
        summary_rows=summary.summary_rows(fleet),
        pictures=[(group, picture.group_picture(fleet, group)) for group in fleet.charted],
        steps=[
            (trends.trend_title(fleet, trend), job)
            for trend in fleet.verdict.trends
            for job in trend.jobs
            if job.steps
        ],
        drifts=trends.drifts(fleet),
        heat_views=heatmap.heat_views(fleet),
        serials=basis.serials(fleet),
        layouts=layouts,
        medians=tables.median_tables(fleet),
        health=health.health_tables(fleet),
        node_rows=tables.node_rows(fleet),
        vendor_cases=vendor.vendor_cases(fleet),
        versions=basis.versions(fleet),
        not_covered=basis.not_covered(fleet, absent),
        written=text.moment(time.time()),
        style=Markup(style),
        script=Markup(script),
        policy=_security_policy(style, script),
    )


def _charts(fleet: Fleet) -> dict[str, Chart | None]:
    with chart_style():
        return {
            "rates": distributions.rate_chart(fleet),
            "far": distributions.ratio_chart(fleet, FAR, "far as a share of near"),
            "together": distributions.ratio_chart(fleet, TOGETHER, "together as a share of alone"),
            "pipeline": pipeline_chart(fleet),
            "trend_chart": trends.trend_chart(fleet),
            "sweep": curves.sweep_chart(fleet),
            "soak": curves.soak_chart(fleet),
            "sensors": curves.sensor_chart(fleet),
        }


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("linksurvey.report"),
        autoescape=True,
        finalize=lambda value: text.printable(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for function in (
        *(text.clipped, text.counted, text.distinct, text.gpu_list, text.host_list, text.moment, text.rate),
        *(text.percent, text.sentence, causes.gist, causes.observation, topology.link_name),
    ):
        environment.filters[function.__name__] = function
    environment.globals.update(
        version=__version__,
        DIRECTIONS=DIRECTIONS,
        SCOPES=SCOPES,
        RATES=overview.RATES,
        LIMITS=overview.LIMITS,
        NOTABLE_LOSS=summary.NOTABLE_LOSS,
        BOX_HEIGHT=picture.BOX_HEIGHT,
        MAX_LISTED=MAX_LISTED,
        SHADE_STEPS=heatmap.SHADE_STEPS,
        MAX_NODES_WITH_FIGURES=heatmap.MAX_NODES_WITH_FIGURES,
    )
    return environment


def _security_policy(style: str, script: str) -> str:
    """Allows the page's own style and script, by their hashes, and its embedded images."""

    def source(content: str) -> str:
        return f"'sha256-{base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()}'"

    return (
        f"default-src 'none'; img-src data:; style-src {source(style)}; script-src {source(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
