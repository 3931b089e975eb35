"""The rows of the table "Against the criteria"."""

from __future__ import annotations

from dataclasses import dataclass

from linksurvey.report.text import counted, percent
from linksurvey.report.verdict import Requirement, Verdict

BOUNDS = {"floor": "at least ", "ceiling": "at most "}


@dataclass(frozen=True)
class ContractRow:
    """One line of the criteria, with the limit that really decides whether a node meets it."""

    line: Requirement

    @property
    def allowed_loss(self) -> float:
        """The share by which a rate may be under an expected rate, such as 0.1. It is 0 for other lines."""
        return self.line.allowed_loss_percent / 100

    @property
    def required(self) -> str:
        """The limit as text, such as "at least 49.85" or "gen5x16". An allowed loss is already subtracted."""
        wanted = self.line.required
        if not isinstance(wanted, float):
            return wanted or ""
        if self.allowed_loss:
            return f"at least {wanted * (1 - self.allowed_loss):.4g}"
        return f"{BOUNDS.get(self.line.kind, '')}{wanted:.4g}"

    @property
    def derivation(self) -> str:
        """How the limit follows from an expected rate, such as "90% of 55.39". Other lines have none."""
        if not self.allowed_loss or not isinstance(self.line.required, float):
            return ""
        return f"{100 * (1 - self.allowed_loss):.3g}% of {self.line.required:.4g}"

    @property
    def margin(self) -> str:
        """How much better the worst value is than the limit, such as "+5.6%". It is empty if not known.

        The verdict's margin ignores the allowed loss, so it is converted. If the criteria expect 100 and
        allow a loss of 10%, the limit is 90. A rate of 95 then has -5% in the verdict, and +5.6% here.
        """
        if self.line.margin_percent is None:
            return ""
        worst_share = 1 + self.line.margin_percent / 100  # Both are shares of what the criteria give.
        limit_share = 1 - self.allowed_loss
        return percent(worst_share / limit_share - 1)

    @property
    def style(self) -> str:
        """The row's CSS class: "met", "unmet", or "waived" if each node that misses the line is waived."""
        if not self.line.unmet:
            return "met"
        return "waived" if self.line.waived == self.line.unmet else "unmet"

    @property
    def result(self) -> str:
        """Says whether the nodes meet the line, such as "Met", "Waived" or "Not met; no result on 1 node"."""
        line = self.line
        gaps = f"no result on {counted(line.not_measured, 'node')}" if line.not_measured else ""
        if self.style != "unmet":
            parts = [self.style, gaps]
        else:
            # `unmet` also counts the nodes with no result. If it counts only those, "not met" is left out,
            # because beside a good worst value it would read as a contradiction.
            only_lacks_results = line.unmet == line.not_measured and self._is_worst_value_good()
            waived = f"waived on {counted(line.waived, 'node')}" if line.waived else ""
            parts = ["" if only_lacks_results else "not met", waived, gaps]
        return "; ".join(filter(None, parts)).capitalize()

    def _is_worst_value_good(self) -> bool:
        """Whether the worst measured value meets the limit, or nothing was measured."""
        if self.line.margin_percent is None:
            # There is no margin if nothing was measured, or if the line requires an exact value.
            return self.line.worst in ("", self.line.required)
        return self.line.margin_percent >= -self.line.allowed_loss_percent


def contract_rows(verdict: Verdict) -> list[ContractRow]:
    return [ContractRow(line) for line in verdict.requirements]
