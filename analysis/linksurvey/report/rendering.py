"""Fills in the templates. Whatever text a survey holds stays text, and cannot run or restyle a page."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Mapping
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup

from linksurvey import __version__
from linksurvey.report import causes, check_words, contract, heatmap, node_rates, text, ticket
from linksurvey.report.metrics import DIRECTIONS, LOADS

FILTERS: list[Any] = [
    text.aligned,
    text.clipped,
    text.cost_each_way,
    text.counted,
    text.distinct,
    text.gpu_list,
    text.host_list,
    text.percent,
    text.rate,
    text.rate_each_way,
    text.sentence,
    text.wrapped,
    causes.gist,
    causes.observation,
    check_words.amount,
    check_words.check_title,
    check_words.measured,
    check_words.part_title,
    check_words.required,
    contract.contract_rows,
    node_rates.bar,
    ticket.card_table,
    ticket.node_facts,
]


def render_html(template: str, variables: Mapping[str, Any], script: str | None = None) -> str:
    """Fills in a template, and returns a page that holds its own style and script.

    `script` names the template with the page's JavaScript, if it has any.
    """
    environment = _environment(is_html=True)
    style = environment.get_template("report.css").render(variables)
    code = environment.get_template(script).render() if script else ""
    return environment.get_template(template).render(
        variables, style=Markup(style), script=Markup(code), policy=_security_policy(style, code)
    )


def render_text(template: str, variables: Mapping[str, Any]) -> str:
    return _environment(is_html=False).get_template(template).render(variables)


@cache
def _environment(is_html: bool) -> jinja2.Environment:
    """Sets up Jinja for HTML or for plain text. A template calls each of FILTERS by its function's name."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("linksurvey.report"),
        autoescape=is_html,
        finalize=_printable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=not is_html,
    )
    environment.filters.update({function.__name__: function for function in FILTERS})
    environment.globals.update(
        version=__version__,
        DIRECTIONS=DIRECTIONS,
        LOADS=LOADS,
        SHADE_STEPS=heatmap.SHADE_STEPS,
        MAX_NODES_WITH_NUMBERS=heatmap.MAX_NODES_WITH_NUMBERS,
    )
    return environment


def _printable(value: object) -> object:
    """Escapes the control characters in each text that a template prints.

    Markup is a subclass of str that holds finished HTML, so it is left as it is.
    """
    return text.printable(value) if type(value) is str else value


def _security_policy(style: str, script: str) -> str:
    """Returns a Content-Security-Policy that allows only embedded images, and this style and script."""

    def hash_source(content: str) -> str:
        digest = hashlib.sha256(content.encode()).digest()
        return f"'sha256-{base64.b64encode(digest).decode()}'"

    scripts = hash_source(script) if script else "'none'"
    return (
        f"default-src 'none'; img-src data:; style-src {hash_source(style)}; script-src {scripts}; "
        "base-uri 'none'; form-action 'none'"
    )
