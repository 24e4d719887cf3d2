"""Makes mistakes on purpose, to see whether they give the output that a device gave."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from convsim.core.altering import altered
from convsim.core.arguments import Array, Operands, Shape
from convsim.core.operation import Operation
from convsim.vectors.case import Case, differing
from convsim.vectors.diagnosis.parts import OutputPart, is_telling
from convsim.vectors.masks import Mask, blocks, unused_mask

_SMALL_BYTES, _SMALL_STEPS = 40_000, 100_000
_SAMPLED_VALUES, _ENOUGH_VALUES = 4096, 32
_ALIGNED_VALUES = 256  # a whole number of bus words and of cache lines


class Prediction(NamedTuple):
    """Of a part of the output, flat."""

    values: Array
    known: Mask  # a board's buffer may have held anything where no result was put


@dataclass(frozen=True, eq=False)
class Mistake:
    """Changes the registers, the call's own attributes and methods, its inputs, or its output."""

    kind: str
    text: str
    swap: tuple[str, str] | None = None  # the names of two registers
    attributes: Callable[[Any], Mapping[str, Any]] | None = None
    inputs: Callable[[Any, Operands], Operands] | None = None
    output: Callable[[OutputPart, Prediction], Prediction] | None = None
    is_usual: bool = False  # tried in every combination, not only where it seems to help
    is_local: bool = True  # an excerpt of a case shows it as the whole case does
    is_late: bool = False  # it leaves the core's costly first step as it is
    reach: int | None = None  # if `output` works on any aligned span: how far it moves a value

    @property
    def is_computed(self) -> bool:
        return bool(self.swap or self.attributes or self.inputs)


Mistakes = tuple[Mistake, ...]
Predictions = Iterator[tuple[OutputPart, Prediction]]


class Score(NamedTuple):
    matches: bool  # in every known value
    share: float  # of the telling values that match


class Trial:
    """One case and the output that a device gave for it. A core may derive its own.

    A large case is tried part by part, which saves memory and ends at the first difference.
    """

    def __init__(self, case: Case, actual: Array, *, strict: bool = True) -> None:
        self.case, self.actual, self.strict = case, actual.ravel(), strict
        self.is_small = (
            sum(case.layer.buffer_bytes) <= _SMALL_BYTES and case.layer.steps() <= _SMALL_STEPS
        )
        self.whole = OutputPart(case, actual, unused_mask(case.layer))
        self.first_unexplained: dict[Mistakes, int] = {}  # as an index into the flat output
        self._scores: dict[Mistakes, Score | None] = {}
        self._shown: dict[Mistakes, set[float]] = {}
        self._computed: dict[Mistakes, Prediction] = {}

    # What a core's own trial adds.

    def own_mistakes(self) -> Iterable[Mistake]:
        """The likelier first."""
        return ()

    def excerpt(self, index: int) -> "Trial":
        """A small trial that holds this value of the flat output, if one can be cut out."""
        return self

    def reference(self, call: Operation, inputs: Operands, mistakes: Mistakes) -> Array:
        return call.join_outputs(call.reference(inputs))

    def computed(self, mistakes: Mistakes) -> Predictions:
        """Parts that together cover the output, before any mistake changes the output itself."""
        reaches = [m.reach for m in mistakes if m.reach is not None and not m.is_computed]
        if not self.is_small and len(reaches) == len(mistakes):
            margin = sum(reaches) + -sum(reaches) % _ALIGNED_VALUES
            for block in blocks(self.actual.size):
                part = self.whole.around(block, margin)
                yield part, Prediction(part.expected, part.used)
            return
        computed = tuple(mistake for mistake in mistakes if mistake.is_computed)
        prediction = self._computed.get(computed) or self._compute_whole(computed)
        if self.is_small:
            self._computed[computed] = prediction
        yield self.whole, prediction

    # Trying.

    def score(self, mistakes: Mistakes) -> Score | None:
        """None where they cannot be tried, as when swapped registers make an illegal call."""
        if mistakes not in self._scores:
            try:
                with np.errstate(all="ignore"):
                    self._scores[mistakes] = self._score(mistakes)
            except MemoryError:
                raise
            except Exception:  # a user's description may do anything on settings it never expected
                self._scores[mistakes] = None
        return self._scores[mistakes]

    def reproduces(self, mistakes: Mistakes) -> bool | None:
        score = self.score(mistakes)
        return score and score.matches

    def share_wrong(self) -> float:
        parts = (self.whole.around(block) for block in blocks(self.actual.size))
        wrong = (differing(part.expected, part.actual) & part.used for part in parts)
        return sum(map(np.count_nonzero, wrong)) / self.case.layer.outputs

    def telling_values(self, mistakes: Mistakes = ()) -> set[float]:
        """Some of the values that a reproduction by these mistakes has to get right."""
        if mistakes not in self._shown:
            found = self._shown[mistakes] = set()
            with np.errstate(all="ignore"):
                for part, (_, known) in self._predictions(mistakes):
                    values = part.actual[known & (part.used | (part.actual != part.before))]
                    found.update(values[is_telling(values)][:_SAMPLED_VALUES].tolist())
                    if len(found) > _ENOUGH_VALUES:
                        break
        return self._shown[mistakes]

    def _score(self, mistakes: Mistakes) -> Score | None:
        if self.whole.sound is not None and not all(mistake.is_local for mistake in mistakes):
            return None
        share, is_known = 0.0, self.whole.sound is not None
        for part, (values, known) in self._predictions(mistakes):
            differs = differing(values, part.actual)
            if self.is_small:
                share = np.count_nonzero(known & ~differs & part.telling) / known.size
            if (differs := differs & known).any():
                self.first_unexplained[mistakes] = part.index_of(int(differs.argmax()))
                return Score(False, share)
            is_known |= bool(known.any())
        return Score(True, share) if is_known else None

    def _predictions(self, mistakes: Mistakes) -> Predictions:
        for part, prediction in self.computed(mistakes):
            for mistake in mistakes:
                prediction = mistake.output(part, prediction) if mistake.output else prediction
            known = prediction.known
            if self.strict and known.any() and self.case.layer.unused():
                known = known | part.spoilt_lanes
            yield (
                part,
                prediction._replace(known=known if part.sound is None else known & part.sound),
            )

    def _compute_whole(self, mistakes: Mistakes) -> Prediction:
        whole = self.whole
        if not mistakes:
            return Prediction(whole.expected, whole.used)
        call, inputs = self.mistaken_call(mistakes)
        values = self.reference(call, inputs, mistakes).ravel()
        if values.size == self.actual.size and not any(mistake.swap for mistake in mistakes):
            return Prediction(values, whole.used)
        # Past a shorter output lies what was there before, which on a board may be zeros.
        longer = Prediction(whole.before.copy(), whole.used & (self.actual != 0))
        size = min(values.size, self.actual.size)
        longer.values[:size], longer.known[:size] = (
            values[:size],
            ~unused_mask(call).reshape(-1)[:size],
        )
        return longer

    def mistaken_call(self, mistakes: Mistakes) -> tuple[Operation, Operands]:
        call, inputs = self.case.layer, Operands(self._before, self.case.arithmetic)
        for mistake in mistakes:
            inputs = mistake.inputs(call, inputs) if mistake.inputs else inputs
        if swaps := [mistake.swap for mistake in mistakes if mistake.swap]:
            registers = call.registers()
            for one, other in swaps:
                registers[one], registers[other] = registers[other], registers[one]
            call = call.from_registers(registers, call.lanes)
        changes = [mistake.attributes(call) for mistake in mistakes if mistake.attributes]
        if any(changes):
            call = altered(call, **{name: new for c in changes for name, new in c.items()})
        if (shapes := call.shapes()) != self._shapes:
            if call.steps() > 8 * self.case.layer.steps() + _SMALL_STEPS:
                raise ValueError("too long to try")
            for buffer in call.buffers:
                shape = shapes[buffer.field]
                inputs[buffer.field] = _seen_as(inputs[buffer.field], shape, buffer.is_output)
        return call, inputs

    @functools.cached_property
    def _before(self) -> Operands:
        return self.case.before.read_only()

    @functools.cached_property
    def _shapes(self) -> dict[str, Shape]:
        return self.case.layer.shapes()


def _seen_as(buffer: Array, shape: Shape, is_output: bool) -> Array:
    """Fails where an input is too short, since nothing is known of the memory after it."""
    if is_output and buffer.size < math.prod(shape):
        return np.resize(buffer, shape)
    return buffer.ravel()[: math.prod(shape)].reshape(shape)
