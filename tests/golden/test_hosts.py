"""The kernel for CPUs other than this one. Each runs in its own process and compiles afresh."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from convsim.cores.conv.kernel.host import choose_tile

X86, ARM = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"
AVX512 = "+avx2,+avx512f,+avx512bw,+avx512vl"

FORCE_TILE = """
from convsim.cores.conv.kernel import host
host.TILE = host.{tile}
host.VECTOR = 2 * host.TILE.channels
"""
CHECK = "from golden import exactness; exactness.check_all()"
ASSEMBLE = """
import inspect
from llvmlite import binding, ir
from convsim.cores.conv.kernel import emit, simd

parameters = [emit.I64.as_pointer()] * 2 + [emit.I16.as_pointer()] * 2 + [emit.I64] * 2
parameters.append(ir.IntType(1))
function = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), parameters), "tile")
builder = ir.IRBuilder(function.append_basic_block())
inspect.unwrap(simd.multiply_tile)(builder, *function.args)
builder.ret_void()
binding.initialize_all_targets()
binding.initialize_all_asmprinters()
machine = binding.Target.from_triple({triple!r}).create_target_machine(features={features!r})
module = binding.parse_assembly(str(function.module))
passes = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(3))
passes.getModulePassManager().run(module, passes)
print(machine.emit_assembly(module))
"""


def python(code, **variables):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])} | variables
    result = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_exact_and_within_bounds_on_this_cpu():
    python(CHECK)


def test_exact_on_a_generic_cpu(tmp_path):
    python(CHECK, NUMBA_CPU_NAME="generic", CONVSIM_CACHE=str(tmp_path))


@pytest.mark.parametrize(("triple", "features"), [(X86, AVX512), (X86, "+avx2"), (ARM, "+neon")])
def test_exact_with_the_tile_of_another_cpu(triple, features, tmp_path):
    tile = choose_tile(triple, features)._replace(multiply_add=None)
    python(FORCE_TILE.format(tile=tile) + CHECK, CONVSIM_CACHE=str(tmp_path))


@pytest.mark.parametrize(
    ("triple", "features", "instruction", "per_vector", "stack"),
    [
        (X86, "", "pmaddwd", 1, "(%rsp)"),
        (X86, "+avx2", "vpmaddwd", 1, "(%rsp)"),
        (X86, AVX512, "vpmaddwd", 1, "(%rsp)"),
        (X86, AVX512 + ",+avx512vnni", "vpdpwssd", 1, "(%rsp)"),
        (X86, AVX512 + ",+avx512vnni", "vpdpbusd", 1, "(%rsp)"),
        (ARM, "+neon", "smlal", 2, "[sp"),
    ],
)
def test_the_tile_becomes_multiply_adds_in_registers(
    triple, features, instruction, per_vector, stack
):
    tile = choose_tile(triple, features)
    assembly = python(
        FORCE_TILE.format(tile=tile) + ASSEMBLE.format(triple=triple, features=features)
    )
    blocks = re.split(r"^\.LBB.*", assembly, flags=re.MULTILINE)
    inner_loop = next(block for block in blocks if instruction in block)
    inner_loop = re.split(r"\t(?:j|b\.)", inner_loop)[0]
    assert inner_loop.count(f"\t{instruction}") == per_vector * tile.pixels * tile.vectors
    assert stack not in inner_loop
