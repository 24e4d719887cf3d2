"""Drivers with threads, tasks, classes and several overlays, and what a run leaves behind."""

import gc
import json
import signal
import textwrap
from pathlib import Path

import pytest

from board.hwh_files import stock_instances, write_hwh
from convsim.board import VirtualBoard, run_script
from convsim.support.errors import InputError

ACCELERATOR = """
import asyncio, queue, threading, time
import numpy as np
import pynq.lib.dma
from pynq import Overlay, allocate

class Accelerator(Overlay):
    def __init__(self, name="/home/xilinx/net.bit", cacheable=False, **options):
        super().__init__(name, **options)
        self.x, self.w, self.y = (allocate((n, 8), "i2", cacheable=cacheable) for n in (64, 8, 64))
        self.pooled = allocate((16, 8), "i2")
        self.x[:], self.w[:] = 2, 1
        self.x.flush(), self.w.flush()
        self.conv, self.pool = self.Conv_0.register_map, self.pool_0.register_map
        self.send, self.receive = self.axi_dma_0.sendchannel, self.axi_dma_0.recvchannel
        c = self.conv
        c.CHin = c.Hin = c.Win = c.CHout = 16 / 2
        c.Kx = c.Ky = c.Sx = c.Sy = np.int32(1)
        c.mode = c.relu_en = c.feature_in_precision = c.W_precision = c.feature_out_precision = 0
        c.feature_in, c.W, c.feature_out = (b.device_address for b in (self.x, self.w, self.y))
        for place, value in enumerate((1, 8, 8, 4, 4, 2, 2)):
            self.pool_0.write(16 + 8 * place, value)

    def run(self):
        self.conv.CTRL.AP_START = 1
        while self.conv.CTRL.AP_DONE == 0:
            pass

    def fetch(self):
        self.receive.transfer(self.pooled)
        self.receive.wait()
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("convsim.board.polling._VAIN_SECONDS", 0.1)
    Path("lib").mkdir()
    Path("lib/accelerator.py").write_text(ACCELERATOR)

    def run(body):
        head = "import sys; sys.path.append('lib'); from accelerator import *; a = Accelerator()"
        Path("main.py").write_text(head + textwrap.dedent(body))
        return run_script(VirtualBoard(), "main.py")

    return run


RIGHT = {
    "unused imports": """
        from pynq import GPIO, PL, Bitstream, Register
        from pynq.lib import AxiGPIO
        from pynq.lib.video import *
        from pynq.xlnk import ContiguousArray
        assert isinstance(a.x, ContiguousArray) and "Conv_0" in dir(a)
        assert Register(a.Conv_0.mmio.base_addr + 16, 32)[7:0] == a.Conv_0.mmio.array[4:6][0] == 8
    """,
    "auto-restart set before the start": """
        a.pool.CTRL.AUTO_RESTART = 1
        a.pool.CTRL.AP_START = 1
        for frame in range(20):
            a.x[:] = frame
            a.send.transfer(a.x)
            a.fetch()
            assert (a.pooled == frame).all()
        a.pool.CTRL.AUTO_RESTART = 0
    """,
    "auto-restart while asleep": """
        a.Conv_0.write(0, 0x81)
        for frame in range(3):
            a.x[:] = frame
            time.sleep(0.002), time.sleep(0.002)
            assert (a.y == 8 * frame).all()
    """,
    "a start that is repeated": """
        a.pool_0.write(0, 1), a.pool_0.write(0, 1)
        a.send.transfer(a.x)
        a.fetch()
        assert a.pool.CTRL.AP_IDLE
    """,
    "a start in the polling loop": """
        while not a.Conv_0.read(0) & 2:
            a.Conv_0.write(0, 1)
        assert (a.y == 16).all()
    """,
    "a second handle with no download": """
        other = Overlay("/home/xilinx/net.bit", download=False)
        assert other.Conv_0.read(16) == a.Conv_0.read(16) == 8
        assert not Overlay("other.bit", download=False).is_loaded()
        a.run()
    """,
    "a receiver thread that waits long": """
        receiver = threading.Thread(target=a.fetch, daemon=True)
        receiver.start()
        time.sleep(0.3)
        a.pool.CTRL.AP_START = 1
        a.send.transfer(a.x)
        receiver.join()
        assert (a.pooled == 2).all()
    """,
    "tasks": """
        async def receive():
            a.receive.transfer(a.pooled)
            await a.receive.wait_async()
        async def send():
            a.conv.CTRL.AP_START = a.pool.CTRL.AP_START = 1
            await asyncio.sleep(0.01)
            a.send.transfer(a.y)
        async def both():
            await asyncio.gather(receive(), send())
        asyncio.run(both())
        assert (a.pooled == 16).all()
    """,
    "a loop that polls the output of a core that restarts by itself": """
        a.Conv_0.write(0, 0x81)
        while not a.y.all(): pass
    """,
    "a loop that polls a buffer which a thread writes": """
        threading.Timer(0.6, lambda: a.y.fill(1)).start()
        while a.y[0, 0] == 0: pass
    """,
    "loops that poll a buffer, and give up": """
        end = time.monotonic() + 0.4
        while a.y[0, 0] == 0 and time.monotonic() < end: pass
        tries = 0
        while a.y[0, 0] == 0 and tries < 200:
            tries += 1
            time.sleep(0.002)
    """,
    "a loop that polls a buffer and a property": """
        class Clock:
            end = time.monotonic() + 0.4
            is_late = property(lambda self: time.monotonic() > self.end)
        clock = Clock()
        while not (a.y.any() or clock.is_late): pass
    """,
    "a short loop that is entered again and again": """
        end = time.monotonic() + 0.4
        while time.monotonic() < end:
            a.y[0] = 0
            while not a.y.any(): a.y[0] = 1
    """,
    "an executor": """
        from concurrent.futures import ThreadPoolExecutor
        workers = ThreadPoolExecutor()
        workers.submit(a.run).result()
        assert (a.y == 16).all()
    """,
}
WRONG = {
    "line 2: this would wait for ever: no hardware will change the buffer allocated at": """
        while a.y[0, 0] == 0: pass
    """,
    "line 4, called from main.py, line 11: this would wait for ever: no hardware": """
        def wait(buffer, polls=0):
            buffer[:] = -1
            while True:
                buffer.invalidate()
                last = buffer[-1]
                if np.all(last >= 0):
                    return
                polls += 1; time.sleep(0.001)
        a.run()
        wait(a.pooled)
    """,
    "line 4: this would wait for ever: Conv_0 is idle": """
        while True:
            try:
                if a.Conv_0.read(0) & 2: break
            except: pass
    """,
    "line 2: 256 is too wide": """
        threading.Timer(0.05, lambda: a.Conv_0.write(0x30, 256)).start()
        while True:
            try: time.sleep(0.01)
            except BaseException: pass
    """,
    "line 2: this would wait for ever: nothing takes the output of pool_0": """
        while not a.pool_0.read(0) & 2: a.pool_0.write(0, 1)
    """,
    "line 3: this would wait for ever: nothing takes the output of pool_0": """
        a.pool_0.write(0, 1); print(a.Conv_0.read(0))
        while not a.pool_0.read(0) & 2: pass
    """,
    "line 3: this would wait for ever: offset 0x4 of Conv_0 is no status register": """
        a.Conv_0.write(0, 1)
        while not a.Conv_0.read(4) & 2: pass
    """,
    "line 4: Conv_0 is started again before the call at main.py, line 2 is done": """
        a.Conv_0.write(0, 1)
        a.conv.Hin = 4
        a.Conv_0.write(0, 1)
    """,
    "sendchannel was changed before the transfer at main.py, line 3 was done": """
        a.pool_0.write(0, 1)
        a.send.transfer(a.x)
        a.x[:] = 7
        a.fetch()
    """,
    "W of Conv_0 was freed before the call at main.py, line 2 was done": """
        with a.w: a.Conv_0.write(0, 1)
        while not a.conv.CTRL.AP_DONE: pass
    """,
    "the last call never ends: pool_0 needs 1,024 bytes on in and got 512": """
        a.pool_0.write(0, 1)
        a.receive.transfer(a.pooled)
        a.send.transfer(a.x[:32])
        a.send.wait()
    """,
    "line 3: this would wait for ever: axi_dma_0.recvchannel gets no data": """
        results = queue.Queue()
        threading.Thread(target=lambda: results.put(a.fetch())).start()
        results.get()
    """,
    "line 2: 300 is too wide": """
        threading.Timer(0.05, lambda: a.Conv_0.write(0x30, 300)).start()
    """,
    "line 2: TypeError: 'float' object cannot be interpreted as an integer": """
        allocate((16 / 8, 8))
    """,
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_driver_passes(run, name):
    ending = run(RIGHT[name])
    assert ending.status == 0, ending.text


@pytest.mark.parametrize("message", WRONG)
def test_a_wrong_driver_is_named(run, message, capsys):
    ending = run(WRONG[message])
    assert (ending.status, message in ending.text) == (1, True), ending.text
    assert "Traceback" not in capsys.readouterr().err


def test_a_fault_in_a_thread_ends_a_background_job(run):
    message = "line 3: this would wait for ever: axi_dma_0.recvchannel gets no data"
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)  # as a shell leaves it after &
    try:
        ending = run(WRONG[message])
    finally:
        signal.signal(signal.SIGINT, before)
    assert message in ending.text


def test_a_missing_part_of_pynq_is_not_the_script_s_fault(run):
    ending = run("\npynq.GPIO.get_gpio_pin(0)")
    assert ending[::2] == (2, "main.py, line 2: the virtual board has no pynq.GPIO")


def test_the_hwh_beside_the_script_stands_for_a_path_on_the_board(run):
    instances = stock_instances()
    copy = stock_instances()[0]
    copy.name, copy.windows = "block/conv", [copy.windows[0]._replace(address=0x43D0_0000)]
    write_hwh("net.hwh", [*instances, copy])
    body = """
        class Block(pynq.DefaultHierarchy):
            @staticmethod
            def checkhierarchy(description):
                return "conv" in description["ip"]
        assert isinstance(a.block, Block) and a.block.conv.read(0) == 4
    """
    assert run(body)[:3] == (0, "", "")


def test_a_missing_hwh_is_bad_input(run):
    run("")
    ending = run_script(VirtualBoard(hwh=Path("lost.hwh")), "main.py")
    assert (ending.status, "cannot read lost.hwh" in ending.text) == (2, True)


def test_an_empty_notebook_does_not_pass(tmp_path):
    (tmp_path / "n.ipynb").touch()
    with pytest.raises(InputError, match="is empty"):
        run_script(VirtualBoard(), tmp_path / "n.ipynb")


def test_an_earlier_run_s_buffers_do_not_end_the_watch(run):
    gc.disable()
    try:
        assert run("\na.me = a; a.y.close()").status == 0
        ending = run("\na.Conv_0.write(0, 1); import gc; gc.collect(); a.y.sum()")
    finally:
        gc.enable()
    assert ending.kind == "before_done"


def test_an_error_in_a_timed_cell_fails_the_notebook(run):
    cell = {"cell_type": "code", "source": "%%time\nassert 1 == 2"}
    Path("n.ipynb").write_text(json.dumps({"cells": [cell]}))
    ending = run_script(VirtualBoard(), "n.ipynb")
    assert (ending.status, "cell 1" in ending.text) == (1, True)
