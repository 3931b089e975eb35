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
    def loss(self) -> float:
        """The share by which a rate may be under the line, such as 0.1."""
        return self.line.allowed_loss_percent / 100

    @property
    def required(self) -> str:
        """Such as "at least 49.85" or "gen5x16"."""
        wanted = self.line.required
        if not isinstance(wanted, float):
            return wanted or ""
        if self.loss:
            return f"at least {wanted * (1 - self.loss):.4g}"
        return f"{BOUNDS.get(self.line.kind, '')}{wanted:.4g}"

    @property
    def derivation(self) -> str:
        """How the limit follows from an expected rate, such as "90% of 55.39". Other lines have none."""
        if not self.loss or not isinstance(self.line.required, float):
            return ""
        return f"{100 * (1 - self.loss):.3g}% of {self.line.required:.4g}"

    @property
    def margin(self) -> str:
        """How much better the worst value is than the limit. The verdict's margin is over the line itself."""
        if self.line.margin_percent is None:
            return ""
        return percent((1 + self.line.margin_percent / 100) / (1 - self.loss) - 1)

    @property
    def style(self) -> str:
        if not self.line.unmet:
            return "met"
        return "waived" if self.line.waived == self.line.unmet else "unmet"

    @property
    def result(self) -> str:
        """Such as "Met", or "Not met; no result on 1 node"."""
        line = self.line
        gaps = f"no result on {counted(line.not_measured, 'node')}" if line.not_measured else ""
        if self.style != "unmet":
            parts = [self.style, gaps]
        else:
            # "Not met" beside a good worst value would read as a contradiction.
            only_lacks_results = line.unmet == line.not_measured and self._is_worst_value_good()
            waived = f"waived on {counted(line.waived, 'node')}" if line.waived else ""
            parts = ["" if only_lacks_results else "not met", waived, gaps]
        return "; ".join(filter(None, parts)).capitalize()

    def _is_worst_value_good(self) -> bool:
        """Whether no value that was measured misses the line."""
        if self.line.margin_percent is None:
            return self.line.worst in ("", self.line.required)
        return self.line.margin_percent >= -self.line.allowed_loss_percent


def contract_rows(verdict: Verdict) -> list[ContractRow]:
    return [ContractRow(line) for line in verdict.requirements]
