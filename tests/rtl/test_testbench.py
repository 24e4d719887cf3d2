"""The testbench's parts, as a user's own cocotb test sees them."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from convsim.core.addresses import check_addresses
from convsim.cores.conv.layer import Layer
from convsim.vectors import Result, generate_case
from convsim_rtl import AwkwardMemory, RtlDevice, find_design, reference_design, run_tests
from convsim_rtl.design import REFERENCE_FOLDER
from convsim_rtl.image import scatter_buffers
from convsim_rtl.simulators import SIMULATORS
from convsim_rtl.testbench import Scoreboard
from rtl.lookalikes import REGISTER_FILE
from rtl.scripted import burst_tests

EXAMPLE = Path(__file__).parents[2] / "examples/own_cocotb_test.py"
LAYER = Layer(chin=9, hin=3, win=4, chout=3)
each_simulator = pytest.mark.parametrize("simulator", SIMULATORS)


def write_test(folder, body, decorator="@cocotb.test()"):
    path = folder / "my test.py"
    imports = "import cocotb\nfrom cocotb.triggers import *\nfrom convsim_rtl.testbench import *"
    path.write_text(f"{imports}\n{decorator}\nasync def mine(dut):\n{body}\n")
    return path


@pytest.mark.tools
@each_simulator
def test_bursts_strobes_and_bus_rules(simulator, tmp_path):
    shutil.copy(Path(burst_tests.__file__).with_name("Scripted.v"), tmp_path)
    shutil.copy(REFERENCE_FOLDER / REGISTER_FILE, tmp_path)
    (tmp_path / "script.dat").write_text(burst_tests.script_file())
    assert run_tests(find_design(tmp_path), burst_tests.__file__, simulator=simulator) == 4


@pytest.mark.tools
@pytest.mark.parametrize("counter", ["throttl_cnt", "other_count"])
def test_only_the_adapter_of_hls_is_spared_data_long_before_its_address(counter, tmp_path):
    watch = f"""reg [7:0] {counter} = 0;
    always @(posedge ap_clk) begin
      {counter} <= m_axi_m_AWVALID ? {counter} + (m_axi_m_WVALID && m_axi_m_WREADY) : 0;
      if (m_axi_m_AWVALID && {counter} > 1) $finish;
    end
    endmodule"""
    core = Path(burst_tests.__file__).with_name("Scripted.v").read_text()
    (tmp_path / "Scripted.v").write_text(core.replace("endmodule", watch))
    shutil.copy(REFERENCE_FOLDER / REGISTER_FILE, tmp_path)
    (tmp_path / "script.dat").write_text(burst_tests.script_file())
    device = RtlDevice(find_design(tmp_path), "icarus", AwkwardMemory(2), timing_only=True)
    (result,) = device.run([burst_tests.case_for("incr")])
    assert (result.output is not None) == (counter == "throttl_cnt")


@pytest.mark.tools
@each_simulator
def test_the_example_runs(simulator):
    done = subprocess.run([sys.executable, EXAMPLE, "--sim", simulator], capture_output=True)
    assert done.stdout.endswith(b"2 tests passed\n"), done


@pytest.mark.tools
@each_simulator
def test_a_users_own_triggers_see_the_values_before_the_edge(simulator, tmp_path):
    body = """
    driver = Driver(dut)
    await driver.reset()
    cocotb.start_soon(driver.read(0))
    await RisingEdge(dut.lite_ARVALID)
    await RisingEdge(dut.clk)
    assert dut.lite_ARVALID.value == 1
    await ReadOnly()
    assert dut.lite_ARVALID.value == 0
    await NextTimeStep()
    await ClockCycles(dut.clk, 3)
    assert dut.core.ap_rst_n.value == 1"""
    test = write_test(tmp_path, body)
    assert run_tests(reference_design(), test, simulator=simulator, all_signals=True) == 1


@pytest.mark.tools
def test_the_driver_writes_a_negative_value(tmp_path):
    body = """
    driver = Driver(dut)
    await driver.reset()
    await driver.write(0x10, -2)
    assert await driver.read(0x10) == 0xFFFE"""
    assert run_tests(reference_design(), write_test(tmp_path, body), simulator="icarus") == 1


@pytest.mark.tools
@pytest.mark.parametrize(
    ("body", "decorator", "message"),
    [
        ("    assert False", "@cocotb.test()", "failed in .*: mine"),
        ("    pass", "@cocotb.test(skip=True)", "no test"),
        ("    pass", "", "no test"),
        ("    not python at all", "", "no test"),
    ],
)
def test_a_users_test_that_fails_or_never_runs_is_an_error(body, decorator, message, tmp_path):
    with pytest.raises(AssertionError, match=message):
        run_tests(reference_design(), write_test(tmp_path, body, decorator), simulator="icarus")


def test_the_scoreboard_gives_the_diagnosis():
    case = generate_case("mine", LAYER)
    with pytest.raises(AssertionError, match=r"(?s)mine failed.*before the call"):
        Scoreboard().check(Result(case=case, output=case.out_before))


def test_the_scoreboard_cannot_pass_having_checked_nothing():
    with pytest.raises(AssertionError, match="checked nothing"), Scoreboard():
        pass


@given(st.sampled_from([11, 12, 32, 64]), st.integers())
def test_scattered_buffers_are_legal(address_bits, seed):
    check_addresses(LAYER, scatter_buffers(LAYER, address_bits, seed), address_bits)


def test_scattered_buffers_take_every_order_and_address_bit():
    placements = [scatter_buffers(LAYER, 64, seed) for seed in range(60)]
    assert len({tuple(sorted(range(3), key=placed.__getitem__)) for placed in placements}) == 6
    for buffer in range(3):
        for bit in range(4, 64):
            assert {placed[buffer] >> bit & 1 for placed in placements} == {0, 1}
        size = LAYER.buffer_bytes[buffer]
        assert any(placed[buffer] < 1 << 63 < placed[buffer] + size for placed in placements)
