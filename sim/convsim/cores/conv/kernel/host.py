"""The vector width and register tile that suit the CPU that Numba compiles for."""

from typing import NamedTuple

from llvmlite import binding

from convsim.support.jit import cpu_features


class Tile(NamedTuple):
    """The outputs whose sums stay in registers: `pixels` by `vectors` of `channels` each."""

    pixels: int
    vectors: int
    channels: int  # 32-bit sums in a vector
    multiply_add: str | None  # x86's pmaddwd at this width; None for a plain widening multiply
    byte_multiply_add: str | None = None  # VNNI's vpdpbusd, likewise


def choose_tile(triple: str, features: str) -> Tile:
    enabled = features.split(",")
    if not triple.startswith("x86_64"):
        return Tile(6, 2, 4, None)
    of_bytes = "llvm.x86.avx512.vpdpbusd."
    if "+avx512bw" in enabled:  # with VNNI, LLVM fuses pmaddwd and the addition into vpdpwssd
        vnni = f"{of_bytes}512" if "+avx512vnni" in enabled else None
        return Tile(8, 2, 16, "llvm.x86.avx512.pmaddw.d.512", vnni)
    if "+avx2" in enabled:
        vnni = f"{of_bytes}256" if "+avxvnni" in enabled else None
        return Tile(6, 2, 8, "llvm.x86.avx2.pmadd.wd", vnni)
    return Tile(4, 2, 4, "llvm.x86.sse2.pmadd.wd")


TILE = choose_tile(binding.get_process_triple(), cpu_features())
VECTOR = 2 * TILE.channels  # 16-bit values in a vector
