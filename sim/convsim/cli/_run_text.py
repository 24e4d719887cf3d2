"""A run's report as text: whole, or cut to one screen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from convsim.cli._diagnosis_text import diagnosis_lines
from convsim.cli._output import SCREEN_LINES, clipped, table_lines
from convsim.support.text import printable

if TYPE_CHECKING:
    from convsim.vectors import Check, RunVerdict, Verdict

_CASE_LINES, _DIAGNOSIS_LINES = 16, 16
_CHECK_LINES, _ALL_CHECK_LINES = 4, 14
_FEWEST_ROWS = 4
_OUTCOMES = {True: "pass", False: "FAIL", None: "not run:"}


@dataclass(frozen=True)
class RunText:
    run: "RunVerdict"
    entries: Sequence[Mapping[str, Any]]  # each case as JSON
    commands: Mapping[str, str]  # that repeat each failing case, by its name
    check_commands: Mapping[str, str]
    left_out: int = 0

    def whole(self) -> list[str]:
        lines = self._table(self.run.verdicts)
        for verdict in self.run.verdicts:
            lines += [] if verdict.passed else self._case(verdict, None)
        for check in self.run.checks:
            lines += self._check(check, None)
        return [*lines, *diagnosis_lines(self.run), *self._totals()]

    def short(self, lines_used: int) -> list[str]:
        """The ending matters most, so the table gets the room that is left."""
        run, room = self.run, SCREEN_LINES - lines_used
        checks = [line for c in run.failed_checks for line in self._check(c, _CHECK_LINES)]
        ending = clipped(checks, _ALL_CHECK_LINES)
        totals = [*clipped(diagnosis_lines(run), _DIAGNOSIS_LINES), *self._totals()]
        if run.failures:
            most = min(_CASE_LINES, room - len(ending) - len(totals) - 3)
            ending += self._case(run.failures[0], most, "the smallest failing case: ")
        ending += totals
        rows = room - len(ending) - 3  # the table has two lines above, and one may follow
        if len(run.verdicts) <= rows:
            return [*self._table(run.verdicts), *ending]
        if run.failures and rows >= _FEWEST_ROWS:
            shown = run.failures[: min(rows, 2 * _FEWEST_ROWS)]
            rest = f"... and {len(run.verdicts) - len(shown)} more cases; --verbose shows all"
            return [*self._table(shown), rest, *ending]
        return ending

    def _table(self, verdicts: Sequence["Verdict"]) -> list[str]:
        entries = dict(zip(self.run.verdicts, self.entries, strict=True))
        keys = [
            key
            for key in ("cycles", "predicted_cycles", "seconds")
            if any(entry.get(key) is not None for entry in self.entries)
        ]
        rows = [
            [
                verdict.result.case.name,
                verdict.result.case.layer.describe(),
                "pass" if verdict.passed else "FAIL",
                *(_figure(entries[verdict].get(key)) for key in keys),
            ]
            for verdict in verdicts
        ]
        header = ["case", "layer", "result", *(key.removesuffix("_cycles") for key in keys)]
        return table_lines(header, rows, text_columns=(0, 1, 2)) if rows else []

    def _case(self, verdict: "Verdict", most: int | None, title: str = "") -> list[str]:
        name = verdict.result.case.name
        heading = f"{title * (len(self.run.failures) > 1)}FAIL {printable(name)}"
        return _block(heading, verdict.lines(), self.commands.get(name), most)

    def _check(self, check: "Check", most: int | None) -> list[str]:
        heading = f"{_OUTCOMES[check.passed]} check: {printable(check.name)}"
        return _block(heading, [check.text], self.check_commands.get(check.name), most)

    def _totals(self) -> list[str]:
        run, lines = self.run, [""]
        if timed := [entry for entry in self.entries if entry.get("cycles") is not None]:
            exact = sum(entry["cycles"] == entry.get("predicted_cycles") for entry in timed)
            predicted = any(entry.get("predicted_cycles") is not None for entry in timed)
            versus = f"; {exact} of {len(timed)} cases took the predicted number"
            if exact < len(timed) and (run.passed or not exact):
                versus = (
                    "; this build has its own timing, which calibrate or latency --rtl can find"
                )
            total = sum(entry["cycles"] for entry in timed)
            lines.append(f"{total:,} cycles in all{versus * predicted}")
        if run.checks:
            passed = sum(bool(check.passed) for check in run.checks)
            left = ", ".join(printable(check.name) for check in run.checks if check.passed is None)
            lines.append(
                f"{passed} of {len(run.checks)} {'other ' * bool(run.verdicts)}checks passed"
                + (left and f"; not run: {left}")
            )
        failed = len(run.failures)
        total = f"{len(run.verdicts) - failed} passed, {failed} failed"
        if self.left_out:
            total += f", {self.left_out} NOT RUN" + ": this is not a full pass" * run.passed
        return [*lines, total] if run.verdicts or self.left_out else lines


def _figure(value: float | None) -> object:
    return "-" if value is None else f"{value:.2f}" if isinstance(value, float) else value


def _block(heading: str, texts: list[str], command: str | None, most: int | None) -> list[str]:
    lines = "\n".join(texts).splitlines()
    lines = lines if most is None else clipped(lines, most)
    lines += [f"repeat with: {printable(command)}"] if command else []
    return ["", heading, *(f"  {line}" for line in lines)]
