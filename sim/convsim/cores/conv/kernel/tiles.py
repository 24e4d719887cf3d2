"""The sums of a block by register tiles: the fast way for many pixels and many channels."""

from convsim.cores.conv.kernel.emit import Pointer
from convsim.cores.conv.kernel.host import TILE, VECTOR
from convsim.cores.conv.kernel.memory import address, as_int64, clear_vectors, copy_rows
from convsim.cores.conv.kernel.plan import Block, Plan
from convsim.cores.conv.kernel.scratch import (
    BLOCK_PIXELS,
    CHUNK,
    ENERGIES,
    PANEL,
    PANEL_CHANNELS,
    PANEL_PLANE,
    PANEL_STRIDE,
    PATCH_PLANE,
    PATCH_STRIDE,
    SPARE,
    SUMS,
    ZEROS,
)
from convsim.cores.conv.kernel.simd import (
    ENERGY_LIMIT,
    multiply_one_of_each,
    multiply_one_pixel,
    multiply_one_vector,
    multiply_tile,
    pack_weights,
    pixel_energy,
)
from convsim.cores.conv.kernel.simd_bytes import round_panel, round_patch, split_bytes
from convsim.cores.conv.kernel.transfer import Output, gather_patch, write_outputs
from convsim.support.jit import inlined

_PIXELS, _VECTORS, _CHANNELS = TILE.pixels, TILE.vectors, TILE.channels
_HAS_VNNI = TILE.byte_multiply_add is not None


@inlined
def _measure_patch(scratch: Pointer, pixels: int, length: int) -> int:
    """Note the highest energy in each tile of pixels, and return the highest of all."""
    energies = as_int64(address(scratch, ENERGIES))
    highest = tile = 0
    for first in range(0, pixels, _PIXELS):
        energy = 0
        for pixel in range(first, min(first + _PIXELS, pixels)):
            energy = max(energy, pixel_energy(address(scratch, pixel * PATCH_STRIDE), length))
        energies[tile] = energy
        highest, tile = max(highest, energy), tile + 1
    return highest


@inlined
def _pack_panel(
    plan: Plan, scratch: Pointer, weights: Pointer, channel: int, start: int, length: int
) -> int:
    """Pack a chunk of the weights of a panel of channels, and return their highest energy."""
    energy = 0
    for first in range(channel, min(channel + PANEL_CHANNELS, plan.chout), _CHANNELS):
        source, stride = address(weights, first * plan.window + start), plan.window
        reach = (first + _CHANNELS - 1) * stride + start + -(-length // VECTOR) * VECTOR
        if reach > plan.chout * stride:  # never read past the caller's array
            spare = address(scratch, SPARE)
            clear_vectors(spare, plan.chunk * _CHANNELS)
            copy_rows(spare, plan.chunk, source, stride, min(_CHANNELS, plan.chout - first), length)
            source, stride = spare, plan.chunk
        target = address(scratch, PANEL + (first - channel) * CHUNK)
        energy = max(energy, pack_weights(target, source, stride, length))
    return energy


@inlined
def _prepare_loud(
    scratch: Pointer, pixels: int, length: int, splits_patch: bool, patch_is_ready: bool
) -> None:
    panel = address(scratch, PANEL)
    if _HAS_VNNI:
        round_patch(scratch, 0 if patch_is_ready else pixels, length)
        round_panel(panel, length)
    elif splits_patch:
        split_bytes(scratch, PATCH_STRIDE, 0 if patch_is_ready else pixels, length, PATCH_PLANE)
    else:
        split_bytes(panel, PANEL_STRIDE, _VECTORS, (length + length % 2) * _CHANNELS, PANEL_PLANE)


@inlined
def _multiply_panel(
    scratch: Pointer,
    sums: Pointer,
    pixels: int,
    channels: int,
    length: int,
    safe_energy: int,
    splits_patch: bool,
    is_first: bool,
) -> None:
    """A tile is loud if its sums may pass 32 bits. Without VNNI, it takes a pass for each byte."""
    energies = as_int64(address(scratch, ENERGIES))
    zeros = as_int64(address(scratch, ZEROS))
    patch_plane, panel_plane = (PATCH_PLANE, 0) if splits_patch else (0, PANEL_PLANE)
    pixel = 0
    while pixel < pixels:
        is_whole = pixel + _PIXELS <= pixels
        target = address(sums, pixel * _CHANNELS)
        is_loud = energies[pixel // _PIXELS] > safe_energy
        plane, last = (1, 2) if is_loud and not _HAS_VNNI else (0, 0)
        while plane <= last:
            values = address(scratch, plane * patch_plane + pixel * PATCH_STRIDE)
            weights = address(scratch, PANEL + plane * panel_plane)
            earlier = zeros if is_first and plane < 2 else target
            scale = 256 if plane == 2 else 1
            if is_whole and channels > _CHANNELS:
                multiply_tile(target, earlier, values, weights, length, scale, is_loud)
            elif is_whole:
                multiply_one_vector(target, earlier, values, weights, length, scale, is_loud)
            elif channels > _CHANNELS:
                multiply_one_pixel(target, earlier, values, weights, length, scale, is_loud)
            else:
                multiply_one_of_each(target, earlier, values, weights, length, scale, is_loud)
            plane += 1
        pixel += _PIXELS if is_whole else 1


@inlined
def compute_by_tiles(
    plan: Plan, block: Block, output: Output, scratch: Pointer, image: Pointer, weights: Pointer
) -> None:
    pixels, stop = block.pixels, block.channel + block.channels
    splits_patch = pixels < block.channels  # whichever is less work
    for start in range(0, plan.window, plan.chunk):
        length = min(plan.chunk, plan.window - start)
        gather_patch(plan, block, scratch, PATCH_STRIDE, image, start, length)
        patch_energy = _measure_patch(scratch, pixels, length)
        patch_is_ready = False
        for channel in range(block.channel, stop, PANEL_CHANNELS):
            panel_energy = _pack_panel(plan, scratch, weights, channel, start, length)
            safe_energy = (ENERGY_LIMIT - 1) // panel_energy
            if patch_energy > safe_energy:
                _prepare_loud(scratch, pixels, length, splits_patch, patch_is_ready)
                patch_is_ready = True
            # With only one chunk, every panel can use the same sums, which then stay in cache.
            slot = (channel - block.channel) * BLOCK_PIXELS if length < plan.window else 0
            sums = address(as_int64(address(scratch, SUMS)), slot)
            _multiply_panel(
                scratch, sums, pixels, stop - channel, length, safe_energy, splits_patch, start == 0
            )
            if start + length == plan.window:
                for first in range(channel, min(channel + PANEL_CHANNELS, stop), _CHANNELS):
                    part = Block(block.pixel, pixels, first, min(_CHANNELS, stop - first))
                    totals = address(sums, (first - channel) * BLOCK_PIXELS)
                    write_outputs(plan, part, scratch, totals, _CHANNELS, output)
