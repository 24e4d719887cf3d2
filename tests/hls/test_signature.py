"""Finding a top function in text, and matching it with a description."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from convsim import Layer, Scalar
from convsim.core.catalogue import find_description
from convsim.support.errors import InputError
from convsim_hls.definitions import definitions, without_comments
from convsim_hls.matching import bind, built_in_description, built_lanes
from convsim_hls.signature import CppPort, Field, Kind, Signature

(TOP,) = definitions("void Conv() {}")


def scalar(name, bits):
    return CppPort(name, Kind.VALUE, 4, (), {"data": Field(f"ap_uint<{bits}>", bits, 4)})


def pointer(name, bits=128, element=None):
    data = Field(element or f"ap_int<{bits}>", bits, bits // 8)
    return CppPort(name, Kind.POINTER, bits // 8, (-1,), {"data": data})


def stock(bus=128, **changes):
    return [
        changes.get(a.name)
        or (scalar(a.name, a.bits) if isinstance(a, Scalar) else pointer(a.name, bus))
        for a in Layer.ARGUMENTS
    ]


def lanes(ports, stated=None):
    return built_lanes(Signature(TOP, tuple(ports), stated), Layer)


def test_k_comes_from_the_bus_width():
    assert (lanes(stock()), lanes(stock(512), 32), lanes(stock(16))) == (8, 32, 1)


def test_arguments_are_bound_by_name_else_by_position():
    names = [argument.name for argument in Layer.ARGUMENTS]
    assert bind(Signature(TOP, tuple(stock()[::-1])), Layer.ARGUMENTS) == names[::-1]
    renamed = Signature(TOP, tuple(p._replace(name=f"a{n}") for n, p in enumerate(stock())))
    assert bind(renamed, Layer.ARGUMENTS) == names
    assert built_in_description(renamed) is Layer


def test_a_wider_scalar_holds_every_value():
    assert lanes(stock(Kx=scalar("Kx", 32))) == 8


def test_a_built_in_is_recognised_by_its_arguments():
    floats = find_description("float-conv")
    ports = (
        scalar(a.name, a.bits) if isinstance(a, Scalar) else pointer(a.name, 32, "float")
        for a in floats.ARGUMENTS
    )
    assert built_in_description(Signature(TOP, tuple(ports))) is floats


@pytest.mark.parametrize(
    ("ports", "cause"),
    [
        ([*stock(), pointer("B")], "it takes 17 arguments, not 16"),
        (stock(Kx=scalar("Kx", 4)), "5 (Kx) is ap_uint<4>, too narrow for 8 bits"),
        (stock(W=pointer("W", 32, "float")), "13 (W) holds float, not int16"),
        (stock(W=pointer("W", 64)), "W holds ap_int<64>, not ap_int<128>"),
        (stock(W=scalar("W", 32)), "13 (W) is a scalar, not a pointer"),
        (stock(W=pointer("W")._replace(kind=Kind.STREAM)), "is a stream, not a pointer"),
        (stock(Kx=scalar("Ky", 8), Ky=scalar("width", 8)), "argument 5 is Ky, not Kx"),
    ],
)
def test_another_signature_is_refused_showing_both(ports, cause):
    with pytest.raises(InputError) as refusal:
        lanes(ports)
    problem, found, expected, _ = str(refusal.value).splitlines()
    assert cause in problem
    assert found.startswith("  found:    void Conv(ap_uint<16> CHin, ")
    assert expected.startswith("  expected: void Conv(ap_uint<16> CHin, ap_uint<16> Hin,")


def test_a_bus_that_is_no_lane_count_is_refused():
    with pytest.raises(InputError, match="bus of 96 bits, so K = 6"):
        lanes(stock(96))


def test_eight_lanes_on_a_64_bit_bus_are_not_taken_for_four():
    with pytest.raises(InputError, match="K = 4 for int16 values, but its source sets K to 8"):
        lanes(stock(64), stated=8)


def test_a_wide_word_is_taken_to_hold_int16s():
    assert (pointer("W").dtype, pointer("W").shape_of((5,))) == (np.int16, (5, 8))


@pytest.mark.parametrize(
    ("code", "parameters"),
    [
        (
            'void Conv(a<(1)> b,\n# 9 "x (1).cpp"\nint c)\n# 12 "x.cpp"\n{',
            [("b", "a<(1)> b"), ("c", "int c")],
        ),
        (
            "void Conv(s<t<1, 2> > &in, int n = f(1, 2)) {",
            [("in", "s<t<1, 2> > &in"), ("n", "int n")],
        ),
        (
            "void Conv(float (&a)[1 << 2], const T b[]) {",
            [("a", "float (&a)[1 << 2]"), ("b", "const T b[]")],
        ),
        ("void Conv(unsigned int) {", [("argument_1", "unsigned int argument_1")]),
        ("void Conv(void) {", []),
        ("void Conv(int a);", None),
        ("void MyConv(int a) {} void other::Conv(int a) {}", None),
        ("int f() { if (Conv(1)) {} }", None),
    ],
)
def test_only_a_definition_counts(code, parameters):
    assert next((list(top.parameters) for top in definitions(code, "Conv")), None) == parameters


@given(st.lists(st.sampled_from(["Conv", "(", ")", "{", ";", "/*", "//", '"', "\\", "\n#", " "])))
def test_any_text_is_scanned_to_its_end(pieces):
    text = "".join(pieces) * 50
    for found in definitions(without_comments(text), "Conv"):
        assert "Conv" in text
        assert not any("{" in parameter.text for parameter in found.parameters)
