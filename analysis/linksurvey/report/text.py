"""Names, counts and units as people read them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import datetime, timezone

# Controls, characters that reorder the text around them, and what XML or UTF-8 cannot hold.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# The last number of a name, where a range can hold it: after some text, and of at most 18 digits.
LAST_NUMBER = re.compile(r"(.*[^0-9])([0-9]{1,18})([^0-9]*)", re.DOTALL)
SLURM_MAX_RANGE = 65_536


def printable(text: str) -> str:
    return UNPRINTABLE.sub(lambda match: ascii(match.group())[1:-1], text)


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"


def sentence(text: str) -> str:
    """With a capital and a full stop."""
    return text[:1].upper() + text[1:].removesuffix(".") + "." if text else ""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def distinct(texts: Iterable[str]) -> list[str]:
    """In order of appearance, without the empty one."""
    return [text for text in dict.fromkeys(texts) if text]


def host_order(name: str) -> list[tuple[str, int]]:
    """Sorts gpu9 before gpu10."""
    return [
        (letter or "0", int(digits or 0)) for digits, letter in re.findall(r"(?s)([0-9]{1,128})|(.)", name)
    ]


def host_list(names: Iterable[str]) -> str:
    """Slurm's notation as the program prints it, such as login,r[1-2]n[01-04,09]."""
    entries = []
    unfolded = [(name, "") for name in set(names)]
    while unfolded:
        groups: dict[tuple[str, str], list[str]] = {}
        for start, end in unfolded:
            match = LAST_NUMBER.fullmatch(start)
            # Slurm before 23.11 reads no text after the last bracket.
            if match and (end.endswith("]") or not (match[3] or end)):
                groups.setdefault((match[1], match[3] + end), []).append(match[2])
            else:
                entries.append(start + end)
        unfolded = [
            (start, (f"[{_ranges(numbers)}]" if len(numbers) > 1 else numbers[0]) + end)
            for (start, end), numbers in groups.items()
        ]
    return ",".join(sorted(sorted(entries), key=host_order))


def gpu_list(positions: Iterable[int]) -> str:
    """Such as 'GPUs 0-3,6'; empty for none."""
    numbers = [str(position) for position in sorted(set(positions))]
    return f"GPU{'s' if len(numbers) > 1 else ''} {_ranges(numbers)}" if numbers else ""


def rate(gb_per_s: float | None) -> str:
    if gb_per_s is None or gb_per_s != gb_per_s:
        return "\N{EN DASH}"
    return f"{gb_per_s:,.1f}" if gb_per_s >= 1 else f"{gb_per_s:.2g}"


def size(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1024 or unit == "GiB":
            break
        count /= 1024
    return f"{count:.0f} {unit}" if count >= 100 else f"{count:.3g} {unit}"


def percent(share: float) -> str:
    return f"{share:+.1%}".replace("-", "\N{MINUS SIGN}")


def moment(unix_seconds: float) -> str:
    if not unix_seconds > 0:
        return "an unknown time"
    try:
        return datetime.fromtimestamp(unix_seconds, timezone.utc).strftime("%Y-%m-%d %H:%M UTC")
    except (OverflowError, ValueError, OSError):
        return "an unknown time"


def _ranges(numbers: list[str]) -> str:
    """A range is padded like its first number, so it may hold only numbers that are written that way."""
    spans: list[list[str]] = []
    for number in sorted(numbers, key=lambda digits: (len(digits), digits)):
        first, last = spans[-1] if spans else ("0", "")
        if (
            last
            and number == str(int(last) + 1).zfill(len(first))
            and int(number) - int(first) < SLURM_MAX_RANGE
        ):
            spans[-1][1] = number
        else:
            spans.append([number, number])
    return ",".join(first if first == last else f"{first}-{last}" for first, last in spans)
