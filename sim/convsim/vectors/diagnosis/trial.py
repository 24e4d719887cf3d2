"""Makes mistakes on purpose, to see whether they give the output that a device gave."""

import functools
import math
import types
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from convsim.core.arguments import Array, Operands, Shape
from convsim.core.operation import Operation
from convsim.vectors.case import Case, differing
from convsim.vectors.masks import Mask, blocks, used_mask

Call = TypeVar("Call", bound=Operation)
_SMALL_BYTES, _SMALL_STEPS = 40_000, 100_000
_SAMPLED_VALUES, _ENOUGH_VALUES = 4096, 32


class Prediction(NamedTuple):
    """A flat output buffer."""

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
    output: Callable[["Trial", Prediction], Prediction] | None = None
    is_usual: bool = False  # tried in every combination, not only where it seems to help
    is_local: bool = True  # an excerpt of a case shows it as the whole case does
    is_late: bool = False  # it leaves the core's costly first step as it is

    @property
    def is_computed(self) -> bool:
        return bool(self.swap or self.attributes or self.inputs)


Mistakes = tuple[Mistake, ...]


class Score(NamedTuple):
    matches: bool  # in every known value
    share: float  # of the telling values that match


def is_telling(values: Array) -> Mask:
    """Zero, -1 and the ends of the range come of too many causes to point at one."""
    if values.dtype.kind == "f":
        finite: Mask = np.isfinite(values) & (values != 0)
        return finite
    limits = np.iinfo(values.dtype)
    telling: Mask = (values != 0) & (~values != 0) & (values != limits.min) & (values != limits.max)
    return telling


class Trial:
    """One case and the output that a device gave for it. A core may derive its own."""

    def __init__(self, case: Case, actual: Array, *, strict: bool = True) -> None:
        self.case, self.actual, self.strict = case, actual.ravel(), strict
        self.is_small = (
            sum(case.layer.buffer_bytes) <= _SMALL_BYTES and case.layer.steps() <= _SMALL_STEPS
        )
        self.sound: Mask | None = None  # in an excerpt, the outputs that the cut does not change
        self._scores: dict[Mistakes, Score | None] = {}
        self._shown: dict[Mistakes, set[float]] = {}
        self._computed: dict[Mistakes, Prediction | None] = {}

    # What a core's own trial adds.

    def own_mistakes(self) -> Iterable[Mistake]:
        """The likelier first."""
        return ()

    def excerpt(self, index: int) -> "Trial":
        """A small trial that holds this value of the flat output, if one can be cut out."""
        return self

    def reference(self, call: Operation, inputs: Operands, mistakes: Mistakes) -> Array:
        return call.join_outputs(call.reference(inputs))

    # Trying.

    def predict(self, mistakes: Mistakes) -> Prediction | None:
        """None where they cannot be tried, as when swapped registers make an illegal call."""
        if self.sound is not None and not all(mistake.is_local for mistake in mistakes):
            return None
        computed = tuple(mistake for mistake in mistakes if mistake.is_computed)
        prediction = self._computed.get(computed) or self._compute(computed)
        if self.is_small:
            self._computed[computed] = prediction
        for mistake in mistakes:
            if prediction and mistake.output:
                prediction = mistake.output(self, prediction)
        if prediction and self.sound is not None:
            return Prediction(prediction.values, prediction.known & self.sound)
        if not (prediction and prediction.known.any()):
            return None
        if self.strict and self.case.layer.unused():
            return Prediction(prediction.values, prediction.known | self._spoilt_lanes)
        return prediction

    def score(self, mistakes: Mistakes) -> Score | None:
        if mistakes not in self._scores:
            prediction = self.predict(mistakes)
            self._scores[mistakes] = prediction and self._compare(prediction)
            if prediction and not self.is_small:  # so that it need not be computed again
                self._shown[mistakes] = self._values_in(prediction)
        return self._scores[mistakes]

    def reproduces(self, mistakes: Mistakes) -> bool | None:
        score = self.score(mistakes)
        return score and score.matches

    def first_unexplained(self, mistakes: Mistakes) -> int:
        prediction = self.predict(mistakes)
        return (prediction and self._first_difference(prediction)) or 0

    def share_wrong(self) -> float:
        """Estimated from a sample."""
        step = self.actual.size // _SAMPLED_VALUES | 1
        differs = differing(self.case.expected.ravel()[::step], self.actual[::step])
        return np.count_nonzero(differs & self.used[::step]) / max(self.used[::step].sum(), 1)

    def telling_values(self, mistakes: Mistakes = ()) -> set[float]:
        """Some of the values that a reproduction by these mistakes has to get right."""
        if mistakes not in self._shown:
            prediction = self.predict(mistakes)
            self._shown[mistakes] = self._values_in(prediction) if prediction else set()
        return self._shown[mistakes]

    def _values_in(self, prediction: Prediction) -> set[float]:
        found: set[float] = set()
        for block in blocks(self.actual.size):
            values = self.actual[block]
            is_written = self.used[block] | (values != self.case.out_before.ravel()[block])
            values = values[prediction.known[block] & is_written]
            found.update(values[is_telling(values)][:_SAMPLED_VALUES].tolist())
            if len(found) > _ENOUGH_VALUES:
                break
        return found

    @functools.cached_property
    def used(self) -> Mask:
        return used_mask(self.case.layer).reshape(-1)

    @functools.cached_property
    def _spoilt_lanes(self) -> Mask:
        return differing(self.case.expected.ravel(), self.actual) & ~self.used

    def _compare(self, prediction: Prediction) -> Score:
        if not self.is_small:
            return Score(self._first_difference(prediction) is None, 0.0)
        same = ~differing(prediction.values, self.actual)
        telling = np.count_nonzero(prediction.known & same & self._telling)
        return Score(bool(same[prediction.known].all()), telling / self.actual.size)

    def _first_difference(self, prediction: Prediction) -> int | None:
        for block in blocks(self.actual.size):
            differs = differing(prediction.values[block], self.actual[block])
            if (differs := differs & prediction.known[block]).any():
                return int(block.start + differs.argmax())
        return None

    @functools.cached_property
    def _telling(self) -> Mask:
        return is_telling(self.actual) & self.used

    def _compute(self, mistakes: Mistakes) -> Prediction | None:
        case = self.case
        if not mistakes:
            return Prediction(case.expected.ravel(), self.used)
        try:
            with np.errstate(all="ignore"):
                call, inputs = self._mistaken_call(mistakes)
                values = self.reference(call, inputs, mistakes).ravel()
        except Exception:  # a user's description may do anything on settings it was not meant for
            return None
        if values.size == self.actual.size and not any(mistake.swap for mistake in mistakes):
            return Prediction(values, self.used)
        # Past a shorter output lies what was there before, which on a board may be zeros.
        whole = Prediction(case.out_before.flatten(), self.used & (self.actual != 0))
        size = min(values.size, self.actual.size)
        whole.values[:size], whole.known[:size] = values[:size], used_mask(call).reshape(-1)[:size]
        return whole

    def _mistaken_call(self, mistakes: Mistakes) -> tuple[Operation, Operands]:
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
        """Read-only, since a user's reference might write to them."""
        views = {field: buffer.view() for field, buffer in self.case.before.items()}
        for view in views.values():
            view.flags.writeable = False
        return Operands(views, self.case.arithmetic)

    @functools.cached_property
    def _shapes(self) -> dict[str, Shape]:
        return self.case.layer.shapes()


def _seen_as(buffer: Array, shape: Shape, is_output: bool) -> Array:
    """Fails where an input is too short, since nothing is known of the memory after it."""
    if is_output:
        return np.resize(buffer, shape)
    return buffer.ravel()[: math.prod(shape)].reshape(shape)


def altered(call: Call, **attributes: Any) -> Call:
    """A copy with other values for any fields, properties or methods. Nothing is validated."""
    copy: Call = object.__new__(_alterable(cast(Hashable, type(call))))
    vars(copy).update(vars(call))
    for name, new in attributes.items():
        vars(copy)[name] = types.MethodType(new, copy) if callable(new) else new
    return copy


class _Overridable:
    """A property that gives way to the instance's own value, as it has no __set__."""

    def __init__(self, original: property) -> None:
        self.original = original

    def __get__(self, instance: object, owner: type) -> Any:
        return self.original.__get__(instance, owner)


@functools.cache
def _alterable(description: Any) -> Any:
    members = {name: getattr(description, name, None) for name in dir(description)}
    properties = {n: _Overridable(m) for n, m in members.items() if isinstance(m, property)}
    return type(description.__name__, (description,), properties) if properties else description
