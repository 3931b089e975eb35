"""The rates on the one-page report, each against what is normal."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from linksurvey.report.fleet import Node
from linksurvey.report.metrics import COPY, DUPLEX, FAR, TOGETHER, Metric
from linksurvey.report.verdict import STATUSES, Check

#: A node has up to a hundred rates, and these give the best picture of it on one page.
MAIN_RATES = [
    *COPY.each_way(),
    DUPLEX,
    *TOGETHER.each_way(),
    *FAR.each_way(),
    Metric("soak", scope="together"),
    Metric("device-copy", "kernel"),
    Metric("host-memory", "read"),
    Metric("latency"),
]
#: This many other rates are added if they do not pass.
MAX_OTHER_RATES = 3
BAR_WIDTH = 100


class Bar(NamedTuple):
    """Positions along a bar. They are None where the check has no such number."""

    value: float
    limit: float | None
    normal: float | None


@dataclass(frozen=True)
class NodeRates:
    """It holds one check for each rate: that of the GPU or socket which does worst in it."""

    judged: list[Check]
    unjudged: list[Check]  #: Rates that have no limit, because there is nothing to compare them with
    left_out: int  #: The number of further rates that do not pass

    @property
    def has_normal(self) -> bool:
        return any(check.normal for check in self.judged)


def node_rates(node: Node) -> NodeRates:
    """Picks the checks for the one-page report: the main rates, and a few others that do not pass.

    A metric has a check for each GPU, socket or other part, and only the worst of them is shown.
    """
    worst: dict[Metric, Check] = {}
    for check in sorted(node.verdict.checks, key=_worst_first):
        if check.metric and isinstance(check.value, float):
            worst.setdefault(check.metric, check)
    main = [worst[metric] for metric in MAIN_RATES if metric in worst]
    others = [check for metric, check in worst.items() if metric not in MAIN_RATES and check.status != "pass"]
    shown = main + others[:MAX_OTHER_RATES]
    return NodeRates(
        judged=[check for check in shown if _is_judged(check)],
        unjudged=[check for check in shown if not _is_judged(check)],
        left_out=len(others[MAX_OTHER_RATES:]),
    )


def bar(check: Check) -> Bar | None:
    """Scales the value, its limit and the normal rate, so that the highest of them fills the bar.

    Returns None unless the value is a number for which higher is better. So a latency gets no bar, since a
    longer bar would look better and be worse.
    """
    if not isinstance(check.value, float) or check.limit_is != "minimum":
        return None
    limit = check.limit if isinstance(check.limit, float) else None
    highest = max(check.value, limit or 0, check.normal or 0)
    scale = BAR_WIDTH / highest if highest > 0 else 0
    return Bar(
        value=check.value * scale,
        limit=limit * scale if limit else None,
        normal=check.normal * scale if check.normal else None,
    )


def _is_judged(check: Check) -> bool:
    """Whether the check has a limit, or has a bad status even without one."""
    return check.limit is not None or check.status != "pass"


def _worst_first(check: Check) -> tuple[int, bool, float]:
    """A sort key that puts the worst status first, and within a status the smallest margin.

    A check without a limit has no margin, and comes last within its status. Among such checks, the lowest
    rate or the longest latency comes first.
    """
    status = STATUSES.index(check.status)
    lacks_margin = check.margin_percent is None
    if check.margin_percent is not None:
        return status, lacks_margin, check.margin_percent
    value = check.value if isinstance(check.value, float) else 0
    is_latency = check.unit == "ns"
    return status, lacks_margin, -value if is_latency else value
