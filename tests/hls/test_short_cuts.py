"""The short cuts for ranges and products give what Xilinx's headers give."""

import subprocess

import pytest

from convsim_hls import CsimDevice, find_design
from convsim_hls.design import CppSource
from convsim_hls.preprocess import preprocess, run_compiler
from convsim_hls.short_cuts import with_short_cuts
from convsim_hls.toolchain import find_toolchain
from hls.designs import CORE, HEADER, small_case, write_files

PROGRAM = r"""
#include <ap_int.h>
#include <cstdio>
#include <random>
std::mt19937_64 noise;
template <class T> void show(const T &value) {
    for (int bit = T::width - 1; bit >= 0; bit--) putchar('0' + value[bit]);
    printf(" %d\n", value < 0);
}
template <class Word> void tries() {
    Word word = 0;
    for (int turn = 0; turn < 400; turn++) {
        word = word << 61 ^ Word((unsigned long long)noise());
        int low = noise() % Word::width, high = std::min<int>(low + noise() % 70, Word::width - 1);
        if (turn % 16 == 0) std::swap(low, high);
        show(ap_int<16>(word.range(high, low)));
        show(ap_int<64>(word(high, low)));
        show(ap_int<100>(word(high, low)));
        printf("%llx %d\n", (unsigned long long)word(high, low), word(high, low).to_int());
        word(high, low) = ap_int<7>(noise()), show(word);
        word(high, low) = ap_uint<33>(noise()), show(word);
        word(high, low) = ap_int<1>(noise()), show(word);
        word(high, low) = ap_int<90>(word), show(word);
        word(high, low) = short(noise()), show(word);
        word(high, low) = unsigned(noise()), show(word);
        word(high, low) = word(40, 3), show(word);
        const ap_int<48> narrow = (long long)noise() >> noise() % 64;
        const ap_uint<64> wide = (unsigned long long)noise() >> noise() % 64;
        show(narrow * narrow), show(narrow * wide), show(wide * wide);
        show(narrow * (turn % 3 - 1));
        Word product = word;
        product *= narrow, show(product), product *= product, show(product), show(word * wide);
    }
}
int main() { tries<ap_int<128> >(), tries<ap_int<136> >(), tries<ap_uint<65> >(); }
"""


@pytest.mark.tools
def test_every_range_and_product_is_the_same(tmp_path):
    toolchain = find_toolchain()
    (tmp_path / "ranges.cpp").write_text(PROGRAM)
    text = preprocess(toolchain, CppSource(tmp_path / "ranges.cpp", ())).text

    def printed(code):
        (tmp_path / "unit.ii").write_text(code, encoding="latin-1")
        run_compiler(toolchain, ["unit.ii", "-o", "ranges"], tmp_path)
        return subprocess.check_output([tmp_path / "ranges"]).splitlines()

    assert with_short_cuts(text).count("convsim_multiply(") == 2
    assert "convsim_set(&d_bv" in with_short_cuts(text)
    assert printed(with_short_cuts(text)) == printed(text)


def test_other_headers_are_left_alone():
    code = "ap_range_ref& operator=(const ap_int_base<_AP_W2, _AP_S2>& val) { return *this; }"
    assert with_short_cuts(code) == code


@pytest.mark.tools
def test_a_stray_range_is_reported_at_the_user_s_line(tmp_path):
    source = CORE.replace("feature_out[output] =", "feature_out[output + 1](15, 0) =")
    project = write_files(tmp_path, {"conv.cpp": source, "conv.h": HEADER})
    with CsimDevice(find_design(project)).session() as call:
        (fault,) = call(small_case("a")).faults
    assert f"at {project / 'conv.cpp'}:" in fault
