"""Shrinks a failing random call to the smallest one that fails on the same device."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from convsim.core.operation import Operation, Stimulus
from convsim.vectors.case import Case, Result
from convsim.vectors.generate import complete
from convsim.vectors.select import spelled
from convsim.vectors.settings import changed, settings_of, simplest

RunCases = Callable[[Sequence[Case]], Iterable[object]]  # anything but a Result is ignored
Complete = Callable[[Stimulus, int], Case]
_Outcome = TypeVar("_Outcome")

_FIRST_BATCH = 8  # and twice as many each time that none fails, since starting a device is slow
_MOST_TRIALS = 3000
_MOST_EFFORT = 40_000_000
_SEARCHED_VALUES = 12


def with_shrunk_failure(
    outcomes: Iterable[_Outcome],
    cases: list[Case],
    run: RunCases,
    notes: list[str],
    complete: Complete = complete,
) -> Iterator[_Outcome | Result]:
    """The outcomes, and then the smallest failure shrunk further, which also joins `cases`."""
    failed = []
    for outcome in outcomes:
        if isinstance(outcome, Result) and not outcome.is_right:
            failed.append(outcome.case)
        yield outcome
    first = min(failed, key=lambda case: _size(case.layer), default=None)
    if first and (smallest := shrink(first, run, complete)):
        cases.append(smallest.case)
        notes.append(f"{first.name} shrinks to {smallest.case.layer.describe()}")
        yield smallest


def shrink(case: Case, run: RunCases, complete: Complete = complete) -> Result | None:
    """The failure of a smaller call, whose own neighbours all pass. None if there is none.

    Each trial has fresh data of the same kind. The search gives up after some thousands.
    """
    label, seed = case.name.partition(":")[0], case.seed or 0
    tried: set[Operation] = set()
    found: list[Case] = []
    waiting, batch = _smaller(case.layer), _FIRST_BATCH
    while waiting and len(tried) < _MOST_TRIALS and sum(c.effort() for c in tried) < _MOST_EFFORT:
        calls, waiting = waiting[:batch], waiting[batch:]
        tried.update(calls)
        trials = [complete(spelled(label, call, seed, case.arithmetic), seed) for call in calls]
        if failures := _failures(run, trials):
            found.append(min((failure.case for failure in failures), key=trials.index))
            waiting = [call for call in _smaller(found[-1].layer) if call not in tried]
        else:
            batch *= 2
    # A call may have failed only because of those before it, so it must also fail alone.
    alone = (failure for smaller in reversed(found) for failure in _failures(run, [smaller]))
    return next(alone, None)


def _failures(run: RunCases, cases: Sequence[Case]) -> list[Result]:
    return [result for result in run(cases) if isinstance(result, Result) and not result.is_right]


def _size(call: Operation) -> tuple[int, ...]:
    least = simplest(type(call))
    distance = sum(abs(value - least[field]) for field, value in settings_of(call).items())
    return call.steps() + Operation.steps(call), distance


def _smaller(call: Operation) -> list[Operation]:
    """The legal neighbours that are smaller, smallest first."""
    moves = _moves(settings_of(call), simplest(type(call)))
    neighbours = dict.fromkeys(filter(None, (changed(call, move) for move in moves)))
    size = _size(call)
    return sorted((other for other in neighbours if _size(other) < size), key=_size)


def _moves(now: Mapping[str, int], least: Mapping[str, int]) -> Iterator[Mapping[str, int]]:
    gaps = {field: now[field] - least[field] for field in now if now[field] != least[field]}
    yield least
    for field, gap in gaps.items():
        yield {**least, field: now[field]}
        sign = 1 if gap > 0 else -1
        powers = [1 << bit for bit in range(abs(gap).bit_length())]
        # Faults begin at powers of two. Steps down from the top find any other edge.
        nearer = {0, *powers[:_SEARCHED_VALUES], *(abs(gap) - power for power in powers)}
        nearer |= {power - 1 for power in powers} | {abs(gap) // 2}
        yield from ({field: least[field] + sign * distance} for distance in sorted(nearer))
    # Sizes hang together: an input with its kernel, or with its stride.
    for first, second in itertools.permutations(gaps, 2):
        yield {**least, first: now[first], second: now[second]}
        yield {first: least[first], second: least[second]}
        yield {first: now[first] - 1, second: now[second] - 1}
        yield {first: least[first], second: now[second] - gaps[first]}
        if now[first] > 0:
            yield {first: least[first], second: -(-now[second] // now[first])}
