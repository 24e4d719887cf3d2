"""The float32 pool's description."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np

from convsim.core.arguments import Array, Buffer, Operands, Scalar, Shape
from convsim.core.arithmetic import Arithmetic
from convsim.core.noise import Noise
from convsim.core.operation import Stimulus
from convsim.cores.conv.geometry import MAX_SIDE
from convsim.cores.pool.windows import Pooling
from convsim.support.errors import InputError, check_choice

if TYPE_CHECKING:
    from convsim.vectors.case import Case

PoolMode = Literal["mean", "min", "max"]
POOL_MODES: tuple[PoolMode, ...] = ("mean", "min", "max")  # indexed by the mode register


class FloatPool(Pooling):
    """The mean, minimum or maximum of each window of `[H][W][C]` features in memory."""

    ARGUMENTS = (
        Scalar("CHin", "channels", 16),
        Scalar("Hin", "hin", 16),
        Scalar("Win", "win", 16),
        Scalar("Kx", "kx", 8),
        Scalar("Ky", "ky", 8),
        Scalar("mode", "mode", 2),
        Buffer("feature_in", "feature_in", np.float32),
        Buffer("feature_out", "feature_out", np.float32, is_output=True),
    )
    LIMITS: ClassVar[Mapping[str, int | tuple[int, int]]] = {
        field: (1, MAX_SIDE if field in ("hin", "win") else 65535)
        for field in ("channels", "hin", "win", "kx", "ky")
    }

    mode: PoolMode = "max"

    @property
    def in_shape(self) -> Shape:
        return self.hin, self.win, self.channels

    @property
    def out_shape(self) -> Shape:
        return self.hout, self.wout, self.channels

    def shapes(self) -> dict[str, Shape]:
        return {"feature_in": self.in_shape, "feature_out": self.out_shape}

    def reference(self, inputs: Operands) -> Mapping[str, Array]:
        from convsim.cores.floats.pool_model import float_pool

        return {"feature_out": float_pool(self, inputs.feature_in)}

    def steps(self) -> int:
        return self.outputs * (self.kx * self.ky + 2)

    def locate(self, index: int) -> dict[str, int | str]:
        row, column, channel = map(int, np.unravel_index(index, self.out_shape))
        return {"channel": channel, "row": row, "column": column}

    def describe(self) -> str:
        return f"{super().describe()}, {self.mode}"

    def traits(self, case: "Case") -> Mapping[str, int]:
        modes = {f"the mode {mode}": self.mode == mode for mode in POOL_MODES}
        return {**modes, **super().traits(case)}

    def __post_init__(self) -> None:
        check_choice("mode", self.mode, POOL_MODES)
        super().__post_init__()

    def registers(self) -> dict[str, int]:
        values = self.__dict__ | {"mode": POOL_MODES.index(self.mode)}
        return {scalar.name: int(values[scalar.field]) for scalar in self.scalars}

    @classmethod
    def from_registers(cls, values: Mapping[str, int], lanes: int | None = None) -> Self:
        if (mode := values["mode"]) not in range(len(POOL_MODES)):
            raise InputError(f"mode is {mode}, but it must be 0 (mean), 1 (min) or 2 (max)")
        named: dict[str, Any] = {"mode": POOL_MODES[mode]}
        return super().from_registers({**values, **named}, lanes)

    def stimulus(
        self, name: str, seed: int, arithmetic: Arithmetic, data: str = "unit"
    ) -> Operands:
        from convsim.cores.floats.suite import draw_inputs

        return draw_inputs(self, name, seed, arithmetic, data)

    @classmethod
    def suite(cls, lanes: int | None, seed: int, arithmetic: Arithmetic) -> Iterator[Stimulus]:
        from convsim.cores.floats.suite import pool_suite

        return pool_suite(cls, seed, arithmetic)

    @classmethod
    def random(cls, noise: Noise, lanes: int | None = None, most_steps: int = 200_000) -> Self:
        mode = POOL_MODES[int(noise.between(0, len(POOL_MODES) - 1, (1,))[0])]
        return cls.drawn(noise, lanes, most_steps, mode=mode)
