"""Finds the fewest mistakes that together give the outputs of a whole run.

Combinations are tried on a few small cases, and only those that fit are confirmed on the rest.
"""

import contextlib
import itertools
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from convsim.vectors.diagnosis.mistakes import STALE_LINES, catalogue, unwritten_outputs
from convsim.vectors.diagnosis.trial import Mistake, Mistakes, Trial

MOST_COMBINED = 3
_MOST_RIVALS = 3  # outputs that more kinds of mistake would give point at none
_PROBES, _SAMPLED = 4, 8
_KEPT_LEADS = 3  # combinations that explain the most, to each of which every mistake is added
_TELLING_VALUES = 2  # that each mistake must get right, so that chance is ruled out
_FEW_WRONG = 0.05
_SEARCH_SECONDS = 10.0  # of processor time; a user's reference may be very slow


class Finding(NamedTuple):
    mistakes: Mistakes = ()
    rivals: tuple[Mistakes, ...] = ()  # as many mistakes, of other kinds, that do as well
    is_whole: bool = False  # else some failing cases are left, though no passing one refutes it
    ran_out_of_time: bool = False


def search(failing: Sequence[Trial], passing: Sequence[Trial], *, simulated: bool) -> Finding:
    if not any(trial.telling_values() for trial in failing):
        return Finding()
    failing, passing = (
        sorted(trials, key=lambda t: (not t.is_small, t.case.layer.steps()))
        for trials in (failing, passing)
    )
    return _MistakeSearch(failing, passing, catalogue(failing, simulated=simulated)).run()


class _MistakeSearch:
    def __init__(self, failing: list[Trial], passing: list[Trial], known: list[Mistake]) -> None:
        self.failing, self.passing, self.known = failing, passing, known
        self.rank = {mistake: place for place, mistake in enumerate(known)}
        # The small cases come first, passing or not, since a refutation by one costs little.
        self.witnesses = sorted([*failing, *passing], key=lambda trial: not trial.is_small)
        self.excerpts: list[Trial] = []
        small = [trial for trial in failing if trial.is_small]
        self.sample = small[:: len(small) // _SAMPLED + 1] or self._probes(())  # to rank leads by
        self.leads: list[Mistakes] = []
        self.deadline = float("inf")

    def run(self) -> Finding:
        for mistake in unwritten_outputs(self.failing[-1]):
            if self._holds((mistake,)):
                return Finding((mistake,), is_whole=True)
        for trial in self.sample[:1]:  # a first try may compile a kernel, so it is off the clock
            trial.score(tuple(self.known[:1]))
        self.deadline = time.process_time() + _SEARCH_SECONDS
        bases: list[Mistakes] = [()]
        with contextlib.suppress(TimeoutError):
            for size in range(1, MOST_COMBINED + 1):
                hopeful = self._hopeful(bases, size)
                if winners := self._winners(hopeful):
                    break
                bases = sorted(hopeful, key=self._merit, reverse=True)[:_KEPT_LEADS]
                self.leads += bases
            if winners := winners or self._winners(self._untried()):
                is_clear = len(winners) <= _MOST_RIVALS
                return Finding(winners[0], tuple(winners[1:]), True) if is_clear else Finding()
        is_late, self.deadline = time.process_time() > self.deadline, float("inf")
        return Finding(self._best_lead(), ran_out_of_time=is_late)

    def _hopeful(self, bases: list[Mistakes], size: int) -> list[Mistakes]:
        """The combinations of this size that explain more than a smaller one, likeliest first."""
        hopeful = []
        for base in bases:
            probes = self._probes(base)
            self.sample += [probe for probe in probes if probe not in self.sample]
            larger = [self._joined(base, mistake) for mistake in self.known if mistake not in base]
            hopeful += [m for m in larger if any(self._improves(p, m, base) for p in probes)]
        # Two mistakes that each spoil every output show nothing until both are made.
        probes, usual = self._probes(()), [m for m in self.known if m.is_usual]
        combinations = itertools.combinations(usual, size)
        hopeful += self._fitting(combinations, probes[: 1 if size == MOST_COMBINED else 2])
        if size == 2 and not any(p.reproduces(m) for m in hopeful for p in probes):
            rare = [mistake for mistake in self.known if not mistake.is_usual]
            hopeful += self._fitting(
                (self._joined((a,), b) for a in usual for b in rare), probes[:1]
            )
        return sorted(dict.fromkeys(hopeful), key=lambda m: sum(map(self.rank.__getitem__, m)))

    def _joined(self, base: Mistakes, mistake: Mistake) -> Mistakes:
        return tuple(sorted((*base, mistake), key=self.rank.__getitem__))

    def _fitting(self, combinations: Iterable[Mistakes], probes: list[Trial]) -> Iterator[Mistakes]:
        """Those that reproduce a probe, and have no mistake to spare."""
        for mistakes in combinations:
            if any(self._reproduces(probe, mistakes) for probe in probes):
                fewer = itertools.combinations(mistakes, len(mistakes) - 1)
                if not any(all(probe.reproduces(rest) for probe in probes) for rest in fewer):
                    yield mistakes

    def _untried(self) -> list[Mistakes]:
        """Mistakes that only a whole case can show, if all the failing ones are large."""
        if self.failing[0].is_small:
            return []
        # Those that need the reference are costly, and would spoil far more than a few outputs.
        is_mostly_right = self.failing[0].share_wrong() < _FEW_WRONG
        wide = [m for m in self.known if not (m.is_local or (m.is_computed and is_mostly_right))]
        return [(m,) for m in sorted(wide, key=lambda m: (m.is_computed, not m.is_usual))]

    def _probes(self, base: Mistakes) -> list[Trial]:
        """Cases that `base` does not explain, with enough values to tell mistakes apart."""
        left = [t for t in self.failing if t.is_small and t.reproduces(base) is False]
        left.sort(key=lambda trial: -min(len(trial.telling_values()), 16))
        left = left[: 4 * _PROBES]
        if left and left[0].telling_values():
            return left[:: -(-len(left) // _PROBES)]
        if not (excerpts := [t for t in self.excerpts if t.reproduces(base) is False][:2]):
            large = (t for t in self.failing if not t.is_small and t.reproduces(base) is False)
            excerpts = [t.excerpt(t.first_unexplained[base]) for t in itertools.islice(large, 2)]
            self.excerpts += excerpts
        return excerpts + left[:_PROBES]

    def _check_time(self) -> None:
        if time.process_time() > self.deadline:
            raise TimeoutError

    def _reproduces(self, trial: Trial, mistakes: Mistakes) -> bool | None:
        self._check_time()
        return trial.reproduces(mistakes)

    def _improves(self, probe: Trial, mistakes: Mistakes, base: Mistakes) -> bool:
        self._reproduces(probe, mistakes)
        new, old = probe.score(mistakes), probe.score(base)
        return bool(new and old and new > old)

    def _merit(self, mistakes: Mistakes) -> float:
        scores = [
            t.score(mistakes) for t in self.sample if self._reproduces(t, mistakes) is not None
        ]
        return sum(score.matches + score.share for score in scores if score)

    def _winners(self, candidates: Iterable[Mistakes]) -> list[Mistakes]:
        """The likeliest of each set of kinds."""
        winners: dict[tuple[str, ...], Mistakes] = {}
        for mistakes in candidates:
            if not winners:  # a confirmation, however long, is never cut short or thrown away
                self._check_time()
            kinds = tuple(sorted(mistake.kind for mistake in mistakes))
            if kinds not in winners and self._holds(mistakes):
                winners[kinds] = mistakes
                if not self.failing[0].is_small and not mistakes[0].is_local:
                    break  # each further try would cost a whole large case
        return list(winners.values())

    def _holds(self, mistakes: Mistakes) -> bool:
        """No case refutes it. A failing one on which it cannot be tried does not count."""
        for trial in self.witnesses:
            reproduces = trial.reproduces(mistakes)
            if reproduces is False or (reproduces is None and self._is_refuted(trial, mistakes)):
                return False
        return self._is_shown(mistakes)

    def _is_refuted(self, trial: Trial, mistakes: Mistakes) -> bool:
        return trial in self.passing and not trial.reproduces(mistakes)

    def _is_shown(self, mistakes: Mistakes) -> bool:
        """Whether each mistake is needed for outputs that chance would not give."""
        needed = _TELLING_VALUES * len(mistakes)
        for mistake in mistakes:
            values: set[float] = set()
            for trial in self.failing:
                if len(values) < needed and needs(trial, mistakes, mistake):
                    values |= trial.telling_values(mistakes)
            if len(values) < needed:
                return False
        return True

    def _best_lead(self) -> Mistakes:
        """What explains at least half of the failing cases, if no passing one refutes it."""
        leads = [lead for lead in self.leads if all(m.kind != STALE_LINES for m in lead)]
        small = {*self.sample, *(trial for trial in self.failing if trial.is_small)}
        counts = {lead: sum(bool(t.reproduces(lead)) for t in small) for lead in leads}
        for lead in sorted(filter(counts.__getitem__, leads), key=lambda lead: -counts[lead]):
            if (
                not any(self._is_refuted(trial, lead) for trial in self.passing)
                and 2 * sum(bool(t.reproduces(lead)) for t in self.failing) >= len(self.failing)
                and self._is_shown(lead)
            ):
                return lead
        return ()


def needs(trial: Trial, mistakes: Mistakes, mistake: Mistake) -> bool:
    """Whether the mistakes give this failing output, and the others alone do not."""
    others = tuple(other for other in mistakes if other is not mistake)
    return bool(trial.reproduces(mistakes) and not (others and trial.reproduces(others)))
