"""A core's description is a subclass of Operation, and one call of the core is an instance."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, dataclass_transform

from convsim.core.arguments import Argument, Array, Buffer, Operands, Scalar, Shape
from convsim.core.arithmetic import STOCK, Arithmetic
from convsim.core.noise import Noise
from convsim.support.errors import InputError, whole_number
from convsim.support.lazy import np
from convsim.support.resources import check_memory

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from convsim.vectors.case import Case
    from convsim.vectors.diagnosis.trial import Trial

_RANDOM_CALLS = 20
_DRAWS_FOR_A_CALL = 200
_MOST_RANDOM_STEPS = 200_000


class Stimulus(NamedTuple):
    """A call with its data: a case that has no expected output yet."""

    name: str
    layer: Operation
    inputs: Operands


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Operation:
    """Each subclass becomes a frozen dataclass, whose fields are the values of its registers.

    Settings that the core cannot run raise InputError. docs/cores.md says how to write one.
    """

    ARGUMENTS: ClassVar[tuple[Argument, ...]] = ()
    # The highest value of a field, or its lowest and highest. Those of base classes hold too.
    LIMITS: ClassVar[Mapping[str, int | tuple[int, int]]] = {}
    ARITHMETIC: ClassVar[Arithmetic] = STOCK
    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]
    lanes: int = 1  # a core that is built for several widths makes this a field

    def __init_subclass__(cls) -> None:
        # A dataclass would ignore a field's new default that has no annotation, and would take a
        # property that replaces a field for its default.
        redefined = {
            field.name: ClassVar if isinstance(vars(cls)[field.name], property) else field.type
            for field in (dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ())
            if field.name in vars(cls)
        }
        cls.__annotations__ = redefined | cls.__annotations__
        dataclasses.dataclass(frozen=True, kw_only=True)(cls)
        del cls.__setattr__, cls.__delattr__  # so that a description may be decorated as well

    def __setattr__(self, name: str, value: object) -> None:
        raise dataclasses.FrozenInstanceError(f"cannot assign to field {name!r}")

    # What a description says.

    def shapes(self) -> dict[str, Shape]:
        """The shape of each buffer, by its field."""
        raise NotImplementedError

    def reference(self, inputs: Operands) -> Mapping[str, Array]:
        """Each output buffer after the call. Without this, the user's C++ is the reference."""
        raise InputError(
            f"{type(self).__name__} has no reference(), so its C++ must give the expected "
            "outputs; name that with --source"
        )

    def limits(self) -> Iterable[str]:
        """What is wrong with settings that are each in range."""
        return ()

    def steps(self) -> int:
        """Roughly the iterations of the innermost loop. Time limits and work shares follow it."""
        return sum(math.prod(shape) for shape in self.shapes().values()) // self.lanes

    def stimulus(self, name: str, seed: int, arithmetic: Arithmetic) -> Operands:
        """Random contents for every buffer."""
        self.check_fits(name)
        noise, shapes = Noise(seed, name), self.shapes()
        drawn = {b.field: noise.any_magnitude(shapes[b.field], b.dtype) for b in self.buffers}
        return Operands(drawn, arithmetic)

    @classmethod
    def suite(cls, lanes: int | None, seed: int, arithmetic: Arithmetic) -> Iterator[Stimulus]:
        """The default cases: the default settings if there are any, then random ones."""
        given = cls.built_for(lanes)
        calls = {}
        with contextlib.suppress(TypeError):
            calls["defaults"] = cls(**given)
        for name in (f"random_{number}" for number in range(_RANDOM_CALLS)):
            calls[name] = cls.random(Noise(seed, f"{name}/settings"), lanes)
        return (Stimulus(n, call, call.stimulus(n, seed, arithmetic)) for n, call in calls.items())

    @classmethod
    def long_suite(cls, lanes: int | None, seed: int, arithmetic: Arithmetic) -> Iterator[Stimulus]:
        """More cases, named long_*, which take seconds in C++ but minutes in RTL."""
        return iter(())

    def varied_stimulus(self, name: str, seed: int, arithmetic: Arithmetic) -> Operands:
        """For a random call: like `stimulus`, but the name may choose an unusual kind of data."""
        return self.stimulus(name, seed, arithmetic)

    @classmethod
    def random(
        cls, noise: Noise, lanes: int | None = None, most_steps: int = _MOST_RANDOM_STEPS
    ) -> Self:
        """A call with random legal settings."""
        problem = f"each took over {most_steps:,} steps"
        for draw in range(_DRAWS_FOR_A_CALL):
            reach = max(1 << 16 >> draw // 8, 3)  # smaller and smaller, until one is short enough
            values = {
                scalar.name: noise.whole_number(_within(cls.ranges()[scalar.field], reach))
                for scalar in cls.ARGUMENTS
                if isinstance(scalar, Scalar)
            }
            try:
                call = cls.from_registers(values, lanes)
            except InputError as error:
                problem = str(error)
            else:
                if call.effort() <= most_steps:
                    return call
        raise InputError(
            f"no random settings of {cls.__name__} were legal ({problem}); give it LIMITS"
        )

    def unused(self) -> tuple[slice, ...] | None:
        """The part of the output that holds no result, such as lanes beyond the last channel."""
        return None

    def plain_shape(self) -> Shape | None:
        """The output's channels, rows and columns, if a dump may hold it as such a tensor."""
        return None

    def from_plain(self, tensor: Array) -> Array:
        """The output buffer that holds a tensor of the plain shape."""
        raise NotImplementedError

    def locate(self, index: int) -> dict[str, int | str]:
        """Names the place of a value of the flattened output."""
        for buffer in self.output_buffers:
            units = self.out_dtype.itemsize
            size = math.prod(self.shapes()[buffer.field]) * buffer.value_bytes // units
            if index < size:
                break
            index -= size
        return {"buffer": buffer.name, "index": index * units // buffer.value_bytes}

    def patterns(self, case: Case, actual: Array | None, wrong: NDArray[np.bool_]) -> list[str]:
        """Where the wrong outputs lie. `actual` is None if some are unknown."""
        return []

    def traits(self, case: Case) -> Mapping[str, int]:
        """Truths and sizes, by name, that may set the failing cases of a run apart."""
        return {}

    def trial_type(self) -> type[Trial] | None:
        """What tries this core's own mistakes, beyond those that any core can suffer."""
        return None

    def describe(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in self.registers().items())

    def registers(self) -> dict[str, int]:
        """The value of each scalar, by its C++ name and in argument order."""
        return {scalar.name: int(getattr(self, scalar.field)) for scalar in self.scalars}

    @classmethod
    def from_registers(cls, values: Mapping[str, int], lanes: int | None = None) -> Self:
        """The inverse of `registers`."""
        fields = {a.field: values[a.name] for a in cls.ARGUMENTS if isinstance(a, Scalar)}
        return cls(**fields, **cls.built_for(lanes))

    # What follows from it.

    def __post_init__(self) -> None:
        values = self.__dict__
        problems = []
        for field, allowed in self._number_ranges():
            value = values[field]
            if type(value) is not int:
                value = values[field] = whole_number(field, value)
            if value not in allowed:
                problems.append(f"{field} is {value}, but {self._limit(field, value)}")
        if problems := problems or self._conflicts():
            raise InputError("; ".join(problems))

    def _conflicts(self) -> list[str]:
        broken: Iterable[str] | None = self.limits()
        return [broken] if isinstance(broken, str) else list(() if broken is None else broken)

    def _limit(self, field: str, value: int) -> str:
        allowed = self.ranges()[field]
        if value < allowed[0]:
            return f"it must be at least {allowed[0]}"
        for scalar in self.scalars:
            if scalar.field == field and scalar.highest == allowed[-1]:
                return f"the {scalar.name} register holds at most {scalar.highest}"
        return f"it is at most {allowed[-1]} in this core"

    @classmethod
    @functools.cache
    def ranges(cls) -> dict[str, range]:
        """The values that each scalar may take, by its field."""
        ends = {a.field: (a.lowest, a.highest) for a in cls.ARGUMENTS if isinstance(a, Scalar)}
        for base in cls.__mro__:
            for field, limit in vars(base).get("LIMITS", {}).items():
                if field in ends:
                    low, high = limit if isinstance(limit, tuple) else (ends[field][0], limit)
                    ends[field] = max(low, ends[field][0]), min(high, ends[field][1])
        return {field: range(low, high + 1) for field, (low, high) in ends.items()}

    @classmethod
    @functools.cache
    def _number_ranges(cls) -> tuple[tuple[str, range], ...]:
        types = {field.name: field.type for field in dataclasses.fields(cls)}
        return tuple(item for item in cls.ranges().items() if types.get(item[0]) in (int, "int"))

    @classmethod
    def built_for(cls, lanes: int | None) -> dict[str, Any]:
        """The keyword that sets K, if one was chosen and this core has a K."""
        return {"lanes": lanes} if lanes is not None and "lanes" in cls.__dataclass_fields__ else {}

    @classmethod
    def lanes_in(cls, bus_bits: int) -> int | None:
        """K of a build with this bus. None if the buffers are not packed in words of K lanes."""
        if not (cls.built_for(1) and cls.dtypes()):
            return None
        return bus_bits // (8 * next(iter(cls.dtypes().values())).itemsize)

    @classmethod
    @functools.cache
    def dtypes(cls) -> dict[str, np.dtype[Any]]:
        """The type of each buffer, by its field."""
        return {a.field: np.dtype(a.dtype) for a in cls.ARGUMENTS if isinstance(a, Buffer)}

    @classmethod
    def flaws(cls) -> Iterator[tuple[str, str]]:
        """What this kind of description must not get wrong: the member, and the problem."""
        if cls.shapes is Operation.shapes:
            yield "", "the description must give its buffers' sizes in shapes()"

    def wrong_results(self) -> Iterator[tuple[str, str]]:
        """Like `flaws`, for what members return. Asked only to explain an exception."""
        if not isinstance(broken := self.limits(), Iterable | None):
            yield "limits", f"limits() must yield a message for each broken rule, not {broken!r}"
        shapes = self.shapes()
        for field in self.dtypes():
            shape = shapes.get(field) if isinstance(shapes, Mapping) else None
            if not (isinstance(shape, tuple) and are_sizes(*shape)):
                yield "shapes", f"shapes() must give {field!r} a tuple of integers, not {shape!r}"
        if not are_sizes(steps := self.steps()):
            yield "steps", f"steps() must return an integer, not {steps!r}"

    @classmethod
    def has_reference(cls) -> bool:
        return cls.reference is not Operation.reference

    @property
    def arguments(self) -> tuple[Argument, ...]:
        return self.ARGUMENTS

    @property
    def scalars(self) -> list[Scalar]:
        return [argument for argument in self.arguments if isinstance(argument, Scalar)]

    @property
    def buffers(self) -> list[Buffer]:
        return [argument for argument in self.arguments if isinstance(argument, Buffer)]

    @property
    def input_buffers(self) -> list[Buffer]:
        return [buffer for buffer in self.buffers if not buffer.is_output]

    @property
    def output_buffers(self) -> list[Buffer]:
        return [buffer for buffer in self.buffers if buffer.is_output]

    @property
    def buffer_bytes(self) -> tuple[int, ...]:
        """The size of each buffer, in argument order."""
        shapes = self.shapes()
        return tuple(math.prod(shapes[b.field]) * b.value_bytes for b in self.buffers)

    def word_values(self, shape: Shape) -> int:
        """Values in one word of a buffer of this shape: K if that is its last axis, else 1."""
        return self.lanes if len(shape) > 1 and shape[-1] == self.lanes else 1

    def effort(self) -> int:
        """Steps or words of data, whichever is more. A long stride reads little of its input."""
        return max(self.steps(), Operation.steps(self))

    def check_fits(self, name: str) -> None:
        # The buffers, the expected output, and twice the buffers for the model's own use.
        output = math.prod(self.out_shape) * self.out_dtype.itemsize
        check_memory(f"layer {name}", 3 * sum(self.buffer_bytes) + output)

    # Cases and results hold one output array. Several output buffers are joined into it.

    @property
    def out_dtype(self) -> np.dtype[Any]:
        dtypes = {np.dtype(buffer.dtype) for buffer in self.output_buffers}
        return dtypes.pop() if len(dtypes) == 1 else np.dtype(np.uint8)

    @property
    def out_shape(self) -> Shape:
        shapes, outputs = self.shapes(), self.output_buffers
        if len(outputs) == 1:
            return shapes[outputs[0].field]
        size = sum(math.prod(shapes[buffer.field]) * buffer.value_bytes for buffer in outputs)
        return (size // self.out_dtype.itemsize,)

    @property
    def outputs(self) -> int:
        """How many values of the output hold results."""
        return math.prod(self.out_shape)

    def join_outputs(self, buffers: Mapping[str, Array]) -> Array:
        parts = [buffers[buffer.field] for buffer in self.output_buffers]
        if len(parts) == 1:
            return parts[0]
        return np.concatenate([part.ravel().view(self.out_dtype) for part in parts])

    def split_outputs(self, output: Array) -> dict[str, Array]:
        """Views of each output buffer in a joined output, by its field."""
        shapes, rest, parts = self.shapes(), output.ravel().view(np.uint8), {}
        for buffer in self.output_buffers:
            part, rest = np.split(rest, [math.prod(shapes[buffer.field]) * buffer.value_bytes])
            parts[buffer.field] = part.view(buffer.dtype).reshape(shapes[buffer.field])
        return parts


def are_sizes(*values: object) -> bool:
    return all(isinstance(value, int | np.integer) and value >= 0 for value in values)


def _within(allowed: range, reach: int) -> range:
    return range(
        max(allowed[0], min(-reach, allowed[-1])), min(allowed[-1], max(allowed[0], 0) + reach) + 1
    )
