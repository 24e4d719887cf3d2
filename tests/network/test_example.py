import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from convsim import conv
from convsim.cli.app import execute
from convsim.network import Inputs, Runner, compile_network, read_network
from network.models import EXAMPLE


def test_the_script_trains_a_model_that_stays_accurate_on_the_core(tmp_path):
    script = runpy.run_path(str(EXAMPLE / "train.py"))
    with threadpool_limits(1):  # BLAS threads crawl beside other tests
        script["main"](tmp_path)
    pictures, classes = script["draw"](np.random.default_rng(1), 200)
    np.save(tmp_path / "unseen.npy", pictures)
    for folder in (tmp_path, EXAMPLE):
        network = compile_network(folder / "shapes.onnx", folder / "calibration.npy")
        runner, inputs = Runner(network), Inputs([tmp_path / "unseen.npy"], network.program.source)
        found = [runner.run(batch.tensor)["scores"].argmax() for batch in inputs]
        assert np.mean(found == classes) > 0.97


def test_batches_that_run_side_by_side_give_the_same_outputs_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr("convsim.cores.conv.kernel.threads.thread_limit", lambda: 3)
    monkeypatch.setattr("convsim.network.program._MACS_FOR_THREADS", 1)
    shapes = Path(__file__).parents[2] / "examples/shapes"
    arguments = ["compile", shapes / "shapes.onnx", "--calibration", shapes / "calibration.npy"]
    assert execute([*map(str, arguments), "-o", str(tmp_path / "s.net")]) == 0
    network = read_network(tmp_path / "s.net")
    runner, (name,) = Runner(network), network.program.outputs
    inputs = Inputs([shapes / "calibration.npy"], network.program.source, keeps_pictures=False)
    together = [trace.tensors[name] for _, trace in runner.traces(inputs, whole=False)]
    assert np.array_equal(together, [runner.run(batch.tensor)[name] for batch in inputs])


def test_a_small_job_needs_no_numba_and_gives_the_kernels_bits(tmp_path):
    code = "import sys, convsim.cli.app as app; assert app.execute(sys.argv[1:]) == 0"
    code += "; assert 'numba' not in sys.modules"
    data, net = EXAMPLE / "calibration.npy", tmp_path / "net"
    for words in (
        ("compile", EXAMPLE / "shapes.onnx", "--calibration", data, "-o", net),
        ("run", net, data, "-o", tmp_path / "y.npy"),
    ):
        subprocess.run([sys.executable, "-c", code, *words], check=True, capture_output=True)
    network = read_network(net)
    runner = Runner(network, lambda call: conv(call.layer, call.feature_in, call.weights))
    scores = [
        runner.run(batch.tensor)["scores"] for batch in Inputs([data], network.program.source)
    ]
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), np.concatenate(scores))
