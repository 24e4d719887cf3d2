"""A convolution's registers, the sizes that follow from them, and the layout of its buffers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar, Literal

from convsim.core.arguments import Array, Operands, Shape
from convsim.core.operation import Operation
from convsim.cores.conv import axes, registers
from convsim.support.errors import check_choice, whole_number
from convsim.support.lazy import np

Mode = Literal["valid", "same"]
MODES: tuple[Mode, ...] = ("valid", "same")  # indexed by the mode register
LANE_COUNTS = (1, 2, 4, 8, 16, 32, 64)
DEFAULT_LANES = 8
VALUE_BITS = 16
VALUE_BYTES = VALUE_BITS // 8
MAX_SIDE = 32768  # coordinates are signed 16-bit, so larger ones read as padding

SIZE_FIELDS = ("chin", "hin", "win", "chout", "kx", "ky", "sx", "sy")
PRECISION_FIELDS = ("in_precision", "w_precision", "out_precision")


def check_lanes(lanes: int) -> int:
    lanes = whole_number("lanes", lanes)
    check_choice("lanes", lanes, LANE_COUNTS)
    return lanes


def group_count(channels: int, lanes: int) -> int:
    return -(-channels // lanes)


def padding(kernel: int, mode: Mode) -> int:
    """Padding on each side of an axis. This is not the SAME of TensorFlow or ONNX."""
    return (kernel - 1) // 2 if mode == "same" else 0


class Geometry(Operation):
    """The part of Layer that involves no arithmetic."""

    ARGUMENTS = registers.ARGUMENTS
    LIMITS: ClassVar[Mapping[str, int | tuple[int, int]]] = {
        **{field: (1, MAX_SIDE if field in ("hin", "win") else 1 << 31) for field in SIZE_FIELDS},
        "relu": (0, 1),
        "dilation": (1, 1 << 31),
    }
    MODES: ClassVar[tuple[str, ...]] = MODES
    IN_LAYOUT: ClassVar[str] = "GHWK"
    WEIGHTS_LAYOUT: ClassVar[str] = "OHWGK"
    OUT_LAYOUT: ClassVar[str] = "GHWK"

    chin: int
    hin: int
    win: int
    chout: int
    kx: int = 3
    ky: int = 3
    sx: int = 1
    sy: int = 1
    mode: Mode = "same"
    relu: bool = True
    in_precision: int = 12
    w_precision: int = 14
    out_precision: int = 10
    lanes: int = DEFAULT_LANES

    # A description may replace any of these by a field, a constant or a property.

    dilation: ClassVar[int] = 1

    @property
    def span_x(self) -> int:
        """The columns from a window's first tap to its last."""
        return (self.kx - 1) * self.dilation + 1

    @property
    def span_y(self) -> int:
        return (self.ky - 1) * self.dilation + 1

    def padding(self, span: int) -> int:
        """On each side of an axis, for a window of this span."""
        return padding(span, self.mode)

    @property
    def pad_x(self) -> int:
        return self.padding(self.span_x)

    @property
    def pad_y(self) -> int:
        return self.padding(self.span_y)

    @property
    def hout(self) -> int:
        return (self.hin + 2 * self.pad_y - self.span_y) // self.sy + 1

    @property
    def wout(self) -> int:
        return (self.win + 2 * self.pad_x - self.span_x) // self.sx + 1

    @property
    def stored_size(self) -> tuple[int, int]:
        """The rows and columns of the output buffer, which a fused pool makes smaller."""
        return self.hout, self.wout

    @property
    def shift(self) -> int:
        return self.in_precision + self.w_precision - self.out_precision

    # Layout.

    def tensors(self, inputs: Mapping[str, Array]) -> tuple[Array, Array]:
        """The features and the weights. Unused lanes are channels too, if both have them."""
        features = axes.to_tensor(inputs["feature_in"], self.IN_LAYOUT)
        weights = axes.to_tensor(inputs["weights"], self.WEIGHTS_LAYOUT)
        channels = min(len(features), weights.shape[1])
        return features[:channels], weights[:, :channels]

    def packed(self, features: Array, weights: Array) -> dict[str, Array]:
        """The inverse of `tensors`."""
        return {
            "feature_in": axes.to_buffer(features, self.IN_LAYOUT, self.lanes),
            "weights": axes.to_buffer(weights, self.WEIGHTS_LAYOUT, self.lanes),
        }

    def stored(self, values: Array, inputs: Operands) -> Array:
        """The output buffer that holds these CHW values. Bits that do not fit are dropped."""
        buffer = self.from_plain(values.astype(self.out_dtype))
        unused = self.unused()
        if unused and inputs.arithmetic.unused_lanes == "keep" and buffer.shape == self.out_shape:
            buffer[unused] = inputs.feature_out[unused]
        return buffer

    @property
    def in_shape(self) -> Shape:
        sizes = {"C": self.chin, "H": self.hin, "W": self.win}
        return axes.buffer_shape(self.IN_LAYOUT, sizes, self.lanes)

    @property
    def weights_shape(self) -> Shape:
        sizes = {"O": self.chout, "C": self.chin, "H": self.ky, "W": self.kx}
        return axes.buffer_shape(self.WEIGHTS_LAYOUT, sizes, self.lanes)

    @property
    def out_shape(self) -> Shape:
        height, width = self.stored_size
        sizes = {"C": self.chout, "H": height, "W": width}
        return axes.buffer_shape(self.OUT_LAYOUT, sizes, self.lanes)

    def shapes(self) -> dict[str, Shape]:
        """Any further buffer, such as a bias, has one value for each output channel."""
        own = {"feature_in": self.in_shape, "weights": self.weights_shape}
        own["feature_out"] = self.out_shape
        return {buffer.field: own.get(buffer.field, (self.chout,)) for buffer in self.buffers}

    def unused(self) -> tuple[slice, ...] | None:
        if "K" not in self.OUT_LAYOUT or not self.chout % self.lanes:
            return None
        starts = {"G": self.out_groups - 1, "K": self.chout % self.lanes}
        return tuple(slice(starts.get(axis), None) for axis in self.OUT_LAYOUT)

    def plain_shape(self) -> Shape:
        return self.chout, *self.stored_size

    def from_plain(self, tensor: Array) -> Array:
        return axes.to_buffer(tensor, self.OUT_LAYOUT, self.lanes)

    def locate(self, index: int) -> dict[str, int | str]:
        at = dict(
            zip(self.OUT_LAYOUT, map(int, np.unravel_index(index, self.out_shape)), strict=True)
        )
        if "K" not in at:
            return {"channel": at["C"], "row": at["H"], "column": at["W"]}
        channel = at["G"] * self.lanes + at["K"]
        return {"channel": channel, "row": at["H"], "column": at["W"], "lane": at["K"]}

    # Sizes.

    @property
    def in_groups(self) -> int:
        return group_count(self.chin, self.lanes)

    @property
    def out_groups(self) -> int:
        return group_count(self.chout, self.lanes)

    @property
    def taps(self) -> int:
        """Pairs of a feature word and a weight word that one output multiplies."""
        return self.ky * self.kx * (self.in_groups if "K" in self.IN_LAYOUT else self.chin)

    @property
    def outputs(self) -> int:
        height, width = self.stored_size
        return self.chout * height * width

    @property
    def macs(self) -> int:
        """Multiply-adds as papers count them: padding taps included, unused lanes not."""
        return self.chout * self.hout * self.wout * self.ky * self.kx * self.chin

    @property
    def word_bytes(self) -> int:
        return self.lanes * self.dtypes()["feature_in"].itemsize

    def steps(self) -> int:
        return self.chout * self.hout * self.wout * (self.taps + 2)
