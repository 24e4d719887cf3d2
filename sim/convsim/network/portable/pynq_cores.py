"""The convolution core and the stream pool, called through PYNQ."""

from typing import TYPE_CHECKING, Any

import numpy as np

from convsim.network.portable.driver import copy_array, pairs, unpack
from convsim.support.errors import InputError
from convsim_hls.export.templates.pynq_driver import CoreDriver, allocate, find_core, find_dma

if TYPE_CHECKING:
    from convsim.core.arguments import Array
    from convsim.network.portable.driver import Precisions

_PRECISIONS = "feature_in_precision", "W_precision", "feature_out_precision"


class _Contiguous:
    """Contiguous int16 values. PYNQ starts each buffer on a page, so they are aligned."""

    def __init__(self, values: int) -> None:
        self.buffer = allocate(2 * max(values, 1))
        self.address = int(self.buffer.physical_address)

    def write(self, values: "Array") -> None:
        self.buffer[: values.nbytes] = values.ravel().view(np.uint8)
        self.buffer.flush()  # the core reads DDR, not the processor's cache

    def read(self, shape: "list[int]") -> "Array":
        self.buffer.invalidate()  # the cache may hold lines from before the core wrote DDR
        return np.array(self.buffer[: 2 * int(np.prod(shape))]).view(np.int16).reshape(shape)


class ConvCore:
    """`described` has the registers' names, the buffers' sizes, and a call of known result."""

    def __init__(self, overlay: Any, described: Any, weights: "Array", ip: "str | None") -> None:
        slaves = find_core(overlay.ip_dict, described.arguments, "Conv", ip)
        self._core, self._weights = CoreDriver(slaves, described.arguments), weights
        self._stored = _Contiguous(weights.size)
        self._stored.write(weights)
        self._input, self._changed, self._output = map(_Contiguous, described.largest_values)
        self._check(described.check, described.lanes)

    def _check(self, call: Any, lanes: int) -> None:
        """A core with other lanes or arithmetic would give wrong values, and no other sign."""
        feature_in, weights = np.int16(call.feature_in), self.keep_weights(call)
        if self(call, call.precisions, feature_in, weights).tolist() != call.expected:
            raise InputError(
                "the core gives a wrong result for a known call; this network is for the stock "
                f"convolution with K = {lanes}, so check the bitstream, or compile with --lanes"
            )

    def keep_weights(self, call: Any) -> "Array":
        """The array that stands for a call's weights in the core's memory."""
        values = self._weights[call.weights_start :][: int(np.prod(call.weights_shape))]
        call.weights = values.reshape(call.weights_shape)
        return np.asarray(call.weights)

    def __call__(
        self, call: Any, precisions: "Precisions", feature_in: Any, weights: Any
    ) -> "Array":
        self._input.write(feature_in)
        address = self._stored.address + 2 * call.weights_start
        if weights is not call.weights:  # the bias was scaled for an unusual input
            self._changed.write(weights)
            address = self._changed.address
        values = dict(vars(call.registers), feature_in=self._input.address, W=address)
        values.update(zip(_PRECISIONS, map(int, precisions)), feature_out=self._output.address)
        self._core.set_arguments(values)
        self._core.call(call.timeout_seconds)
        return self._output.read(call.out_shape)


class PoolCore:
    """Pools maps that int16 holds exactly, so that results never depend on where a pool ran."""

    def __init__(self, core: CoreDriver, dma: Any, lanes: int) -> None:
        self._core, self._dma, self._lanes = core, dma, lanes
        self._memories: dict[tuple[int, int], tuple[_Contiguous, _Contiguous]] = {}

    def __call__(self, call: Any, x: "Array") -> "Array | None":
        """None where the host must do it."""
        maps, lanes = x.reshape(-1, *x.shape[2:]).astype(np.float32), self._lanes
        most_bytes = getattr(self._dma, "buffer_max_size", 1 << 26) - 1
        most_groups = most_bytes // (maps[0].size * 2 * lanes)
        sizes = np.maximum(maps, -maps * np.float32(1 - 2**-16))  # -32768 fits, but 32768 does not
        _, bits = np.frexp(sizes.max((1, 2), keepdims=True))
        steps = np.ldexp(maps, 15 - bits)
        if not (most_groups and np.isfinite(steps).all() and (steps == np.rint(steps)).all()):
            return None
        registers, size = vars(call.registers), most_groups * lanes
        pooled = np.empty((len(maps), registers["height_out"], registers["width_out"]), np.float32)
        for first in range(0, len(maps), size):
            self._pool(call, steps[first : first + size], pooled[first : first + size])
        return np.asarray(np.ldexp(pooled, bits - 15), x.dtype).reshape(
            x.shape[:2] + pooled.shape[1:]
        )

    def _pool(self, call: Any, steps: "Array", pooled: "Array") -> None:
        groups = -(-len(steps) // self._lanes)
        packed = np.zeros((groups, *steps.shape[1:], self._lanes), np.int16)
        for planes, words in pairs(steps, packed):
            words[...] = planes
        shape = [groups, *pooled.shape[1:], self._lanes]
        sizes = packed.size, int(np.prod(shape))
        if sizes not in self._memories:  # a DMA moves a whole buffer
            self._memories[sizes] = _Contiguous(sizes[0]), _Contiguous(sizes[1])
        source, target = self._memories[sizes]
        source.write(packed)
        self._core.set_arguments(dict(vars(call.registers), ch_div_K=groups))
        transfers = [(self._dma.recvchannel, target.buffer), (self._dma.sendchannel, source.buffer)]
        self._core.call(call.timeout_seconds, transfers)
        unpack(target.read(shape), pooled, copy_array)


def find_pool(
    overlay: Any, described: Any, ip: "str | None", dma: "str | None"
) -> "PoolCore | None":
    """None if the design has no one stream pool with one DMA, unless they were named."""
    try:
        slaves = find_core(overlay.ip_dict, described.arguments, "Pool", ip)
        channels = find_dma(overlay, dma)
        return PoolCore(CoreDriver(slaves, described.arguments), channels, described.lanes)
    except ValueError:
        if ip or dma:
            raise
        return None
