"""The arguments of an HLS top function."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from convsim.core.arithmetic import Arithmetic
from convsim.support.lazy import np

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    Array = NDArray[Any]
else:
    Array = Any

Shape = tuple[int, ...]


class Scalar(NamedTuple):
    """A value that software sets before the call."""

    name: str  # in the C++ and the RTL
    field: str  # the description's attribute
    bits: int
    signed: bool = False

    @property
    def lowest(self) -> int:
        return -(1 << self.bits - 1) if self.signed else 0

    @property
    def highest(self) -> int:
        return self.lowest + (1 << self.bits) - 1


class Buffer(NamedTuple):
    """Memory behind a pointer, or all that passes through a stream in one call.

    A side channel of the stream `s` is a buffer of its own with one value a beat, such as `s.last`.
    """

    name: str
    field: str
    dtype: DTypeLike
    is_output: bool = False  # the core may write it, and may also read it
    is_stream: bool = False

    @property
    def value_bytes(self) -> int:
        return np.dtype(self.dtype).itemsize


Argument = Scalar | Buffer


class Operands(dict[str, Array]):
    """Every buffer before a call, outputs too, as `inputs["bias"]` or `inputs.bias`."""

    def __init__(self, buffers: Mapping[str, Array], arithmetic: Arithmetic) -> None:
        super().__init__(buffers)
        self.arithmetic = arithmetic

    def read_only(self) -> Operands:
        """For a user's reference, which would spoil the case if it wrote to them."""
        views = {field: buffer.view() for field, buffer in self.items()}
        for view in views.values():
            view.flags.writeable = False
        return Operands(views, self.arithmetic)

    def __getattr__(self, field: str) -> Array:
        if field not in self:
            raise AttributeError(f"there is no buffer {field!r}; the buffers are {', '.join(self)}")
        return self[field]
