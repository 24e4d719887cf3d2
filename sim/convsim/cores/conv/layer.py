"""The stock core's description. A changed core derives from it, and says only what differs."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from convsim.core.arguments import Array, Operands
from convsim.core.arithmetic import Arithmetic
from convsim.core.noise import Noise
from convsim.core.operation import Stimulus
from convsim.cores.conv import registers
from convsim.cores.conv.geometry import MAX_SIDE, Geometry, check_lanes
from convsim.support.errors import check_choice
from convsim.support.lazy import np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from convsim.vectors.case import Case
    from convsim.vectors.diagnosis.trial import Trial


class Layer(Geometry):
    """Register values that the core can run. Anything else raises InputError."""

    # Arithmetic, on ordinary tensors: features and sums are CHW, and weights OIHW.
    # plain.py has the same for the stock core as one loop, with no shortcuts.

    def product(self, features: Array, weights: Array) -> Array:
        return features * weights

    def sums(self, features: Array, weights: Array) -> Array:
        """Each output's exact sum of products, as int64."""
        from convsim.cores.conv.sums import tensor_sums

        return tensor_sums(self, features, weights)

    def finish(self, sums: Array, inputs: Operands) -> Array:
        """From sums to outputs."""
        values = self.wrap(sums, inputs.arithmetic)
        values = self.activate(values)
        values = self.rescale(values, inputs.arithmetic)
        return self.saturate(values)

    def wrap(self, sums: Array, arithmetic: Arithmetic) -> Array:
        """Keep the low bits that the accumulator holds, as a signed number."""
        from convsim.cores.conv.finishing import finishing_rules, wrap

        wrapped: Array = wrap(sums, finishing_rules(self, arithmetic))
        return wrapped

    def activate(self, sums: Array) -> Array:
        return np.maximum(sums, 0) if self.relu else sums

    def rescale(self, sums: Array, arithmetic: Arithmetic) -> Array:
        """Shift right by `shift` bits. The stock core rounds down."""
        from convsim.cores.conv.finishing import finishing_rules, rescale

        rescaled: Array = rescale(sums, finishing_rules(self, arithmetic))
        return rescaled

    def saturate(self, values: Array) -> Array:
        limits = np.iinfo(self.out_dtype)
        clipped: Array = np.clip(values, limits.min, limits.max)
        return clipped

    def reference(self, inputs: Operands) -> Mapping[str, Array]:
        from convsim.cores.conv import bands
        from convsim.cores.conv.flaws import checked_values
        from convsim.cores.conv.sums import kernel_pays

        if type(self) is Layer and kernel_pays(self):  # the same steps, fused
            from convsim.cores.conv.model import conv

            buffers = inputs.feature_in, inputs.weights, inputs.feature_out.copy()
            return {"feature_out": conv(self, *buffers, arithmetic=inputs.arithmetic)}
        if self.outputs > 2 * bands.BAND_VALUES and bands.splits(self, inputs):
            return {"feature_out": bands.banded_output(self, inputs)}
        values = self.finish(self.sums(*self.tensors(inputs)), inputs)
        return {"feature_out": self.stored(checked_values(self, values, self), inputs)}

    # Settings.

    def describe(self) -> str:
        """A short geometry, as channels x rows x columns."""
        stride = self.sy if self.sy == self.sx else f"{self.sy}x{self.sx}"
        height, width = self.stored_size
        mode = "" if "pad_x" in self.ranges() else f" {self.mode}"
        added = "".join(f", {field} {getattr(self, field)}" for field in self.added_fields())
        return (
            f"{self.chin}x{self.hin}x{self.win} -> {self.chout}x{height}x{width}, "
            f"{self.ky}x{self.kx}/{stride}{mode}{added}"
        )

    def __post_init__(self) -> None:
        check_choice("mode", self.mode, self.MODES)
        check_choice("relu", self.relu, (False, True))
        self.__dict__.update(relu=bool(self.relu), lanes=check_lanes(self.lanes))
        super().__post_init__()

    def _conflicts(self) -> list[str]:
        problems = [
            f"{field} is {getattr(self, field)!r}, but this core has no register for it, so it is "
            f"always {value!r}"
            for field, value in self.fixed_fields().items()
            if getattr(self, field) != value
        ]
        if self.wout < 1:
            problems.append(self._too_wide("kx", "win", self.span_x, self.pad_x))
        if self.hout < 1:
            problems.append(self._too_wide("ky", "hin", self.span_y, self.pad_y))
        if self.shift < 0:
            problems.append(
                f"out_precision is {self.out_precision}, but the core only shifts right, so it is "
                f"at most in_precision + w_precision = {self.in_precision + self.w_precision}"
            )
        if not problems and type(self) is not Layer:
            if min(self.stored_size) < 1:
                problems.append(
                    "the output would have {} rows and {} columns".format(*self.stored_size)
                )
            if min(self.pad_x, self.pad_y) < 0 or self.dilation < 1:
                problems.append("padding must be at least 0, and dilation at least 1")
        return problems or super()._conflicts()

    def _too_wide(self, kernel_field: str, side: str, span: int, pad: int) -> str:
        kernel, size = getattr(self, kernel_field), getattr(self, side)
        spans = "" if span == kernel else f" and spans {span}"
        return (
            f"{kernel_field} is {kernel}{spans}, but the padded input is only {size + 2 * pad} "
            f"({side} is {size})"
        )

    def _limit(self, field: str, value: int) -> str:
        if field in ("hin", "win") and value > MAX_SIDE == self.ranges()[field][-1]:
            return f"it is at most {MAX_SIDE}: the core reads larger coordinates as padding"
        return super()._limit(field, value)

    @classmethod
    @functools.cache
    def fixed_fields(cls) -> dict[str, Any]:
        """The fields for which this core has no register, with their only values."""
        free = {*cls.ranges(), "lanes"}
        return {f.name: f.default for f in dataclasses.fields(cls) if f.name not in free}

    @classmethod
    def lanes_in(cls, bus_bits: int) -> int | None:
        is_packed = "K" in cls.IN_LAYOUT
        return bus_bits // (8 * cls.dtypes()["feature_in"].itemsize) if is_packed else None

    @classmethod
    def added_fields(cls) -> list[str]:
        """The fields of registers that the stock core lacks."""
        return [field for field in cls.ranges() if field not in registers.REGISTER_OF]

    @classmethod
    def flaws(cls) -> Iterator[tuple[str, str]]:
        from convsim.cores.conv.flaws import layer_flaws

        yield from super().flaws()
        yield from layer_flaws(cls)

    def wrong_results(self) -> Iterator[tuple[str, str]]:
        from convsim.cores.conv.flaws import wrong_geometry, wrong_steps

        yield from wrong_geometry(self)
        yield from super().wrong_results()
        yield from wrong_steps(self)

    def registers(self) -> dict[str, int]:
        values = self.__dict__ | {"mode": self.MODES.index(self.mode)}
        return {scalar.name: int(values[scalar.field]) for scalar in self.scalars}

    @classmethod
    def from_registers(cls, values: Mapping[str, int], lanes: int | None = None) -> Self:
        modes = dict(enumerate(cls.MODES))
        named: dict[str, Any] = {
            a.name: modes.get(values[a.name], values[a.name])
            for a in cls.ARGUMENTS
            if a.field == "mode"
        }
        return super().from_registers({**values, **named}, lanes)

    # Testing. These modules need Numba or import this one, so they load when used.

    def stimulus(self, name: str, seed: int, arithmetic: Arithmetic, **style: Any) -> Operands:
        from convsim.cores.conv.stimulus import draw_inputs

        return draw_inputs(self, name, seed, arithmetic, **style)

    @classmethod
    def suite(cls, lanes: int | None, seed: int, arithmetic: Arithmetic) -> Iterator[Stimulus]:
        from convsim.cores.conv.suite import directed_suite

        return directed_suite(cls, lanes, seed, arithmetic)

    @classmethod
    def long_suite(cls, lanes: int | None, seed: int, arithmetic: Arithmetic) -> Iterator[Stimulus]:
        from convsim.cores.conv.suite import long_suite

        return long_suite(cls, lanes, seed, arithmetic)

    @classmethod
    def random(cls, noise: Noise, lanes: int | None = None, most_steps: int = 50_000) -> Self:
        from convsim.cores.conv.fitting import random_layer

        k = cls.built_for(lanes).get("lanes", cls.lanes)
        return random_layer(cls, noise, k, most_steps) or super().random(noise, lanes, most_steps)

    def varied_stimulus(self, name: str, seed: int, arithmetic: Arithmetic) -> Operands:
        from convsim.cores.conv.stimulus import random_style

        return self.stimulus(name, seed, arithmetic, **random_style(Noise(seed, f"{name}/style")))

    def patterns(self, case: Case, actual: Array | None, wrong: NDArray[np.bool_]) -> list[str]:
        from convsim.cores.conv.diagnosis.patterns import find_patterns

        return find_patterns(self, wrong)

    def traits(self, case: Case) -> Mapping[str, int]:
        from convsim.cores.conv.diagnosis.traits import conv_traits

        return conv_traits(self, case)

    def trial_type(self) -> type[Trial] | None:
        from convsim.cores.conv.diagnosis.trial import ConvTrial

        return ConvTrial


class NamedLayer(NamedTuple):
    name: str
    layer: Layer
