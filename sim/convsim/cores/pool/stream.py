"""The stream pool's description."""

from collections.abc import Iterator, Mapping
from typing import ClassVar, Self

import numpy as np

from convsim.core.arguments import Array, Buffer, Operands, Scalar, Shape
from convsim.core.arithmetic import Arithmetic
from convsim.core.noise import Noise
from convsim.core.operation import Stimulus
from convsim.cores.conv.geometry import DEFAULT_LANES, VALUE_BYTES, check_lanes, group_count
from convsim.cores.pool.windows import Pooling
from convsim.support.errors import InputError, check_range

LARGEST_WINDOW = 4
LINE_BUFFER_WORDS = 127  # of the rows above a window's last
_MOST = (1 << 31) - 1


class Pool(Pooling):
    """The signed maximum of each window, in the convolution's feature layout.

    Settings that the core cannot run raise InputError.
    """

    ARGUMENTS = (
        Buffer("in", "feature_in", np.int16, is_stream=True),
        Buffer("out", "feature_out", np.int16, is_output=True, is_stream=True),
        Scalar("ch_div_K", "groups", 32, signed=True),
        Scalar("height_in", "hin", 32, signed=True),
        Scalar("width_in", "win", 32, signed=True),
        Scalar("height_out", "hout", 32, signed=True),
        Scalar("width_out", "wout", 32, signed=True),
        Scalar("Kx", "kx", 32, signed=True),
        Scalar("Ky", "ky", 32, signed=True),
    )
    LIMITS: ClassVar[Mapping[str, int | tuple[int, int]]] = {
        field: (1, LARGEST_WINDOW if field in ("kx", "ky") else _MOST)
        for field in ("groups", "hin", "win", "kx", "ky")
    }

    lanes: int = DEFAULT_LANES

    @property
    def groups(self) -> int:
        return group_count(self.channels, self.lanes)

    @property
    def in_shape(self) -> Shape:
        return self.groups, self.hin, self.win, self.lanes

    @property
    def out_shape(self) -> Shape:
        return self.groups, self.hout, self.wout, self.lanes

    @property
    def word_bytes(self) -> int:
        return self.lanes * VALUE_BYTES

    def shapes(self) -> dict[str, Shape]:
        return {"feature_in": self.in_shape, "feature_out": self.out_shape}

    def reference(self, inputs: Operands) -> Mapping[str, Array]:
        from convsim.cores.pool.model import pool

        return {"feature_out": pool(self, inputs.feature_in)}

    def steps(self) -> int:
        return self.groups * self.hin * (self.win + self.wout)

    def locate(self, index: int) -> dict[str, int | str]:
        group, row, column, lane = map(int, np.unravel_index(index, self.out_shape))
        return {"channel": group * self.lanes + lane, "row": row, "column": column, "lane": lane}

    def __post_init__(self) -> None:
        lanes = self.__dict__["lanes"] = check_lanes(self.lanes)
        most = self.ranges()["groups"][-1] * lanes
        self.__dict__["channels"] = check_range("channels", self.channels, 1, most)
        super().__post_init__()

    def limits(self) -> Iterator[str]:
        if (held := (self.ky - 1) * self.wout) > LINE_BUFFER_WORDS:
            yield (
                f"(ky - 1) * (win // kx) is {held}, but the line buffer holds at most "
                f"{LINE_BUFFER_WORDS} words; the core would give wrong values"
            )

    @classmethod
    def from_registers(cls, values: Mapping[str, int], lanes: int | None = None) -> Self:
        fields = {a.field: values[a.name] for a in cls.ARGUMENTS if isinstance(a, Scalar)}
        lanes = cls.lanes if lanes is None else lanes
        groups = check_range("ch_div_K", fields.pop("groups"), 1, _MOST)
        del fields["hout"], fields["wout"]
        call = cls(channels=groups * lanes, lanes=lanes, **fields)
        for name, right in call.registers().items():
            if values[name] != right:
                effect = "hang" if values[name] > right else "end early"
                raise InputError(
                    f"{name} is {values[name]}, but {call.ky}x{call.kx} windows on "
                    f"{call.hin}x{call.win} give {right}; the core would {effect}"
                )
        return call

    def stimulus(
        self, name: str, seed: int, arithmetic: Arithmetic, data: str = "any_magnitude"
    ) -> Operands:
        from convsim.cores.pool.suite import draw_inputs

        return draw_inputs(self, name, seed, arithmetic, data)

    @classmethod
    def suite(cls, lanes: int | None, seed: int, arithmetic: Arithmetic) -> Iterator[Stimulus]:
        from convsim.cores.pool.suite import directed_suite

        return directed_suite(cls, cls.lanes if lanes is None else lanes, seed, arithmetic)

    @classmethod
    def random(cls, noise: Noise, lanes: int | None = None, most_steps: int = 200_000) -> Self:
        return cls.drawn(noise, lanes, most_steps)
