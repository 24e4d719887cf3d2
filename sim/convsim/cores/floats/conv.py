"""The float32 convolution's description."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from convsim.core.arguments import Array, Buffer, Operands, Scalar
from convsim.core.arithmetic import Arithmetic
from convsim.core.operation import Stimulus
from convsim.cores.conv.geometry import PRECISION_FIELDS
from convsim.cores.conv.layer import Layer


class FloatConv(Layer):
    """The stock core's geometry on float32 values, one to a word, with a bias."""

    ARGUMENTS = (
        *(a for a in Layer.ARGUMENTS if isinstance(a, Scalar) and a.field not in PRECISION_FIELDS),
        Buffer("feature_in", "feature_in", np.float32),
        Buffer("W", "weights", np.float32),
        Buffer("bias", "bias", np.float32),
        Buffer("feature_out", "feature_out", np.float32, is_output=True),
    )
    IN_LAYOUT = OUT_LAYOUT = "HWC"
    WEIGHTS_LAYOUT = "HWIO"

    lanes: int = 1

    def sums(self, features: Array, weights: Array) -> Array:
        """From 0, adding each rounded product by kernel row, kernel column and channel."""
        from convsim.cores.floats.sums import ordered_sums

        by_pixel = features.transpose(1, 2, 0), weights.transpose(2, 3, 1, 0)
        return ordered_sums(self, *by_pixel).transpose(2, 0, 1)

    def finish(self, sums: Array, inputs: Operands) -> Array:
        with np.errstate(all="ignore"):  # infinity and NaN are results like any other
            return self.activate(sums + inputs.bias[:, None, None])

    def __post_init__(self) -> None:
        self.__dict__["lanes"] = 1  # a bus of any width carries the same values
        super().__post_init__()

    @classmethod
    def built_for(cls, lanes: int | None) -> dict[str, Any]:
        return {}

    @classmethod
    def suite(cls, lanes: int | None, seed: int, arithmetic: Arithmetic) -> Iterator[Stimulus]:
        from convsim.cores.floats.suite import conv_suite

        yield from super().suite(None, seed, arithmetic)
        yield from conv_suite(cls, seed, arithmetic)
