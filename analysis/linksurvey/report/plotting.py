"""The style that all charts share, and their conversion to images for the page."""

from __future__ import annotations

import base64
import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine

from linksurvey.report.text import printable

# Okabe and Ito's palette, darkened for text. Every series also differs in shape, dash or label.
BLUE, SKY, ORANGE, RED, PURPLE = "#0067a5", "#9ccbe8", "#a86a00", "#b3300e", "#7a4a9e"
INK, GREY = "#1c2733", "#5b6875"
MARKERS = {"fail": ("X", RED), "incomplete": ("s", PURPLE), "warn": ("^", ORANGE)}
WIDTH_INCHES = 10.0

STYLE: dict[str, Any] = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "linksurvey",
    "font.sans-serif": ["Arial", "Liberation Sans", "Helvetica", "DejaVu Sans"],
    "font.size": 9,
    "text.color": INK,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.edgecolor": "#aab4be",
    "axes.labelcolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6eaee",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "legend.frameon": False,
}


@dataclass(frozen=True)
class Chart:
    """An SVG image as a data URI. Inside <img>, nothing in it can run or restyle the page."""

    uri: str
    description: str


@contextmanager
def chart_style() -> Iterator[None]:
    """Applies STYLE. The user's matplotlibrc is ignored, because it could send node names through TeX."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        # Ignore warnings about missing glyphs, because the browser draws the text with its own fonts.
        warnings.filterwarnings("ignore", message="Glyph .* missing from")
        yield


def panels(count: int, columns: int, row_inches: float) -> tuple[Figure, list[Axes]]:
    """Makes a figure with `count` panels, in rows of up to `columns`."""
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(WIDTH_INCHES, rows * row_inches + 0.3))
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def set_title(axes: Axes, title: str, pad: float = 6) -> None:
    axes.set_title(printable(title), pad=pad)


def finish(figure: Figure, description: str, simulated: bool) -> Chart:
    """Lays the figure out, and converts it to an image. `description` is the image's alternative text.

    With `simulated`, it first writes SIMULATED into the figure's corner.
    """
    if simulated:
        figure.supxlabel("SIMULATED", x=0.995, ha="right", fontsize=7.5, fontweight="bold", color=GREY)
    # Run the layout once here. If its engine were attached to the figure, savefig would draw it all twice.
    TightLayoutEngine(pad=0.5, h_pad=1.2, w_pad=1.5).execute(figure)
    image = io.BytesIO()
    no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(image, format="svg", metadata=no_metadata)
    return Chart("data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode(), description)
