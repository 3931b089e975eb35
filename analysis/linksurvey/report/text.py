"""Names, counts and units as people read them."""

from __future__ import annotations

import math
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timezone

# Control characters, characters that reorder the text around them, and those that XML or UTF-8 cannot hold.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# Splits "r1n07-ib" into "r1n", "07" and "-ib". Slurm's ranges take numbers of up to 18 digits.
LAST_NUMBER = re.compile(r"(?P<before>.*[^0-9])(?P<number>[0-9]{1,18})(?P<after>[^0-9]*)", re.DOTALL)
NUMBER_OR_CHARACTER = re.compile(r"([0-9]{1,128})|(.)", re.DOTALL)
SLURM_MAX_RANGE = 65_536
PLAIN_TEXT_WIDTH = 96
DASH = "\N{EN DASH}"


def printable(text: str) -> str:
    """Spells each unprintable character as Python does, so a line break becomes a backslash and an n."""
    return UNPRINTABLE.sub(lambda match: ascii(match.group())[1:-1], text)


def clipped(text: str, length: int) -> str:
    """Shortens a text to at most `length` characters. If it was longer, it ends in "…"."""
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"


def sentence(text: str) -> str:
    """Adds a capital letter and a full stop."""
    if not text:
        return ""
    return text[0].upper() + text[1:].removesuffix(".") + "."


def counted(count: int, noun: str) -> str:
    """Puts a count before its noun, such as "1 node" or "1,200 nodes"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def distinct(texts: Iterable[str]) -> list[str]:
    """Drops repeats and empty texts, and keeps the order."""
    return [text for text in dict.fromkeys(texts) if text]


def host_order(name: str) -> list[tuple[str, int]]:
    """A key that sorts gpu9 before gpu10.

    It has an item for each number and for each other character, so "n10" gives [("n", 0), ("0", 10)].
    Against other characters, a number sorts where the character "0" would.
    """
    return [
        ("0", int(digits)) if digits else (character, 0)
        for digits, character in NUMBER_OR_CHARACTER.findall(name)
    ]


def host_list(names: Iterable[str]) -> str:
    """Folds names into Slurm's notation as the program does, such as login,r[1-2]n[01-04,09].

    Each pass folds one number of each name, starting with the last. r1n1, r1n2, r2n1 and r2n2 first become
    r1n[1-2] and r2n[1-2], and then r[1-2]n[1-2].
    """
    finished = []
    # Each pending name is split into a start that is still to be folded and an end that is done. After the
    # first pass, the example has ("r1n", "[1-2]") and ("r2n", "[1-2]").
    pending = [(name, "") for name in set(names)]
    while pending:
        # For each text before a number and after it, the numbers that stand between the two.
        numbers_between: dict[tuple[str, str], list[str]] = {}
        for start, folded_end in pending:
            match = LAST_NUMBER.fullmatch(start)
            if match and _can_fold(match["after"], folded_end):
                around = (match["before"], match["after"] + folded_end)
                numbers_between.setdefault(around, []).append(match["number"])
            else:
                finished.append(start + folded_end)
        pending = [(start, _bracketed(numbers) + end) for (start, end), numbers in numbers_between.items()]
    # gpu1 and gpu01 are equal in host order, so the text decides between them.
    return ",".join(sorted(finished, key=lambda name: (host_order(name), name)))


def _can_fold(after_number: str, folded_end: str) -> bool:
    """Whether a name's number may become a range in brackets, such as [1-2].

    That is allowed only if the whole name would then end in a bracket, because Slurm before 23.11 cannot read
    n[1-2]-ib. The rest of the name is `after_number` and then `folded_end`, which earlier passes have made.
    For the 1 in r1n[1-2], they are "n" and "[1-2]".
    """
    is_at_the_end = not after_number and not folded_end
    return is_at_the_end or folded_end.endswith("]")


def _bracketed(numbers: list[str]) -> str:
    """Turns 1, 2 and 3 into "[1-3]". A single number gets no brackets."""
    return f"[{_ranges(numbers)}]" if len(numbers) > 1 else numbers[0]


def gpu_list(positions: Iterable[int]) -> str:
    """Names the GPUs at these positions, such as "GPUs 0-3,6". It is empty if there are none."""
    numbers = [str(position) for position in sorted(set(positions))]
    if not numbers:
        return ""
    noun = "GPU" if len(numbers) == 1 else "GPUs"
    return f"{noun} {_ranges(numbers)}"


def rate(gb_per_s: float | None) -> str:
    """Formats GB/s without the unit, such as "55.4", or "0.012" under 1. An unknown rate is a dash."""
    if gb_per_s is None or math.isnan(gb_per_s):
        return DASH
    return f"{gb_per_s:,.1f}" if gb_per_s >= 1 else f"{gb_per_s:.2g}"


def rate_each_way(rates: Mapping[str, float | None]) -> str:
    """Formats the upload and the download, such as "55.4 / 55.3". It is one dash if neither is known."""
    return " / ".join(map(rate, rates.values())) if any(rates.values()) else DASH


def cost_each_way(percents: Mapping[str, float | None]) -> str:
    """Formats the percentages lost in the upload and the download, such as "45% / 0%".

    A negative loss is noise, and is shown as 0%. The result is one dash if neither loss is known.
    """
    costs = [DASH if cost is None else f"{max(0, cost):.0f}%" for cost in percents.values()]
    return DASH if set(costs) == {DASH} else " / ".join(costs)


def size(count: float) -> str:
    """Turns a number of bytes into text such as "1.5 KiB" or "512 MiB"."""
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1024 or unit == "GiB":
            break
        count /= 1024
    return f"{count:.0f} {unit}" if count >= 100 else f"{count:.3g} {unit}"


def percent(share: float) -> str:
    """Formats a share with its sign, so 0.031 becomes "+3.1%"."""
    return f"{share:+.1%}".replace("-", "\N{MINUS SIGN}")


def wrapped(text: str) -> list[str]:
    """Breaks a text into lines for a plain-text ticket. Words and host names are never split."""
    return textwrap.wrap(printable(text), PLAIN_TEXT_WIDTH, break_long_words=False, break_on_hyphens=False)


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lays a table out as lines of plain text."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip() for row in cells]


def moment(unix_seconds: float) -> str:
    """Formats a time, such as "2025-03-01 12:00 UTC"."""
    if not unix_seconds > 0:  # This is also true for NaN.
        return "an unknown time"
    try:
        return datetime.fromtimestamp(unix_seconds, timezone.utc).strftime("%Y-%m-%d %H:%M UTC")
    except (OverflowError, ValueError, OSError):
        return "an unknown time"


def _ranges(numbers: list[str]) -> str:
    """Turns 01, 02, 03 and 09 into "01-03,09"."""
    spans: list[list[str]] = []  # Each holds its first and its last number.
    for number in sorted(numbers, key=lambda digits: (len(digits), digits)):
        if spans and _continues(spans[-1], number):
            spans[-1][1] = number
        else:
            spans.append([number, number])
    return ",".join(first if first == last else f"{first}-{last}" for first, last in spans)


def _continues(span: list[str], number: str) -> bool:
    """Whether the number comes right after the span, and the span would not get too long for Slurm.

    Slurm pads every number of a range like the first one, so 09-10 is a range and 9-010 is not.
    """
    first, last = span
    next_number = str(int(last) + 1).zfill(len(first))
    return number == next_number and int(number) - int(first) < SLURM_MAX_RANGE
