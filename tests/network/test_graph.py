"""Graphs as exporters write them."""

import importlib
from pathlib import Path

import numpy as np
import onnx
import pytest

from convsim.network import compile_network, core_calls
from convsim.support.errors import InputError
from network.models import build, check, float_outputs, make, normal, places, save

X = normal(1, 3, 6, 6)
W, B = normal(4, 3, 3, 3, scale=0.3), normal(4)
CONV = "c = Conv(x, w, b) y = Relu(c)"
EXPECTED = float_outputs(make(X.shape, CONV, w=W, b=B), X)


def backend_cases():
    """Importing a module of ONNX's backend tests registers its cases."""
    for operator in ("conv", "gemm", "matmul"):
        importlib.import_module(f"onnx.backend.test.case.node.{operator}")
    cases = onnx.backend.test.case.node._NodeTestCases
    assert len(cases) >= 20
    return [pytest.param(case, id=case.name) for case in cases]


@pytest.mark.parametrize("case", backend_cases())
def test_onnx_backend_cases(tmp_path, case):
    ((data, *weights), expected), *_ = case.data_sets
    model = onnx.load_model_from_string(case.model.SerializeToString())
    for value, values in zip(model.graph.input[1:], weights, strict=True):
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, value.name))
    if not data.size:
        with pytest.raises(InputError, match="is empty"):
            build(model, data, tmp_path)
        return
    program = check(model, data, tmp_path, expected=list(map(np.asarray, expected)))
    is_stack = model.graph.node[0].op_type == "MatMul" and np.prod(weights[0].shape[:-2]) > 1
    assert bool(program.core_steps) == (not is_stack and weights[0].ndim < 5)


@pytest.mark.parametrize("opset", [6, 7, 11, 13, 21, onnx.defs.onnx_opset_version()])
def test_old_and_new_opsets(tmp_path, opset):
    model = make(X.shape, CONV, opset=opset, w=W, b=B)
    for name, values in (("w", W), ("b", B)):
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, 1, values.shape))
    model.ir_version = 3 if opset < 9 else onnx.IR_VERSION
    assert places(check(model, X, tmp_path, expected=EXPECTED)) == ["Conv+Relu"]


def test_dynamic_batch_and_shape_arithmetic(tmp_path):
    body = """
        c = Conv(x, w, b) size = Shape(c)
        first = Constant<value = int64[1] {0}>() rest = Constant<value = int64[1] {-1}>()
        batch = Gather(size, first) target = Concat<axis = 0>(batch, rest)
        flat = Reshape(c, target) turned = Transpose(fc) y = MatMul(flat, turned)
    """
    model = make(("N", 3, 6, 6), body, w=W, b=B, fc=normal(7, 64))
    assert places(check(model, X, tmp_path)) == ["Conv", "host:Reshape", "MatMul"]


def test_weights_that_are_constant_nodes_or_quantised(tmp_path):
    body = "s = Constant<value = float {0.01}>() w = DequantizeLinear(q, s) y = Conv(x, w)"
    model = make(X.shape, body, q=(W * 100).astype(np.int8))
    assert places(check(model, X, tmp_path)) == ["Conv"]


def test_channels_last_input(tmp_path):
    x = X.transpose(0, 2, 3, 1)
    body = "t = Transpose<perm=[0,3,1,2]>(x) c = Conv(t, w, b) y = Transpose<perm=[0,2,3,1]>(c)"
    check(make(("unk__6", 6, 6, 3), body, w=W, b=B), x, tmp_path)


@pytest.mark.parametrize(("element", "dtype"), [("float16", np.float16), ("double", np.float64)])
def test_other_float_types(tmp_path, element, dtype):
    model = make(X.shape, CONV, element=element, w=W.astype(dtype), b=B.astype(dtype))
    program = check(model, X.astype(dtype), tmp_path, expected=EXPECTED, tolerance=2e-3)
    assert places(program) == ["Conv+Relu"]


def test_integer_input(tmp_path):
    model = make((1, 3), "e = Gather(t, x) y = MatMul(e, w)", t=normal(9, 4), w=normal(4, 2))
    model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.INT64
    assert places(check(model, np.array([[8, 0, 3]]), tmp_path)) == ["host:Gather", "MatMul"]


def test_functions_are_inlined(tmp_path):
    block = '<domain: "local", opset_import: ["" : 17]> Block (x, w, b) => (y) {' + CONV + "}"
    model = make(X.shape, "y = local.Block(x, w, b)", functions=block, w=W, b=B)
    assert places(check(model, X, tmp_path)) == ["Conv+Relu"]


def test_control_flow_reads_outer_tensors(tmp_path):
    body = """
        c = Conv(x, w, b) r = Relu(c) top = ReduceMax<keepdims = 0>(x) high = Greater(top, zero)
        y = If(high) <
            then_branch = a () => (float[1,4,4,4] sum) { sum = Add(c, r) },
            else_branch = b () => (float[1,4,4,4] again) { again = Conv(x, w) }
        >
    """
    program = check(make(X.shape, body, w=W, b=B, zero=np.float32(0)), X, tmp_path)
    assert places(program) == ["Conv", "host:Relu+ReduceMax+Greater+If"]
    assert "inside control flow" in program.steps[1].nodes[-1].reason


def test_a_sequence_outlives_a_core_step(tmp_path):
    body = """
        parts = SplitToSequence(x) part = SequenceAt(parts, first) c = Conv<pads=[1,1,1,1]>(part, w)
        more = SequenceInsert(parts, c) y = ConcatFromSequence<axis = 1>(more)
    """
    check(make(X.shape, body, w=W, first=np.int64(0)), X, tmp_path)


def test_unsorted_nodes_repeated_names_and_stale_shapes(tmp_path):
    model = make(X.shape, "[n] y = Relu(c) [n] c = Conv(x, w, b)", w=W, b=B)
    model.graph.value_info.append(onnx.helper.make_tensor_value_info("c", 1, (8, 4, 9, 9)))
    (step,) = check(model, X, tmp_path, expected=EXPECTED).steps
    assert [node.name for node in step.nodes] == ["n", "n-2"]


def test_outputs_that_are_the_input_or_constant(tmp_path):
    check(make(X.shape, f"{CONV} s = Shape(y)", outputs="y x b", w=W, b=B), X, tmp_path)


def test_external_weights_are_needed_only_to_compile(tmp_path):
    external = {"save_as_external_data": True, "location": "权重 1.data", "size_threshold": 0}
    path = save(make(X.shape, CONV, w=W, b=B), tmp_path, **external)
    np.save(tmp_path / "x.npy", X)
    network = compile_network(path, tmp_path / "x.npy")
    assert W.tobytes() in network.reference
    (tmp_path / "权重 1.data").unlink()
    with pytest.raises(InputError, match=r"权重 1\.data"):
        core_calls(path)


def test_open_sizes_come_from_the_calibration_or_an_option(tmp_path):
    model = make(("N", 3, "H", "W"), CONV, w=W, b=B)
    assert build(model, normal(2, 3, 5, 7), tmp_path).program.source.shape == (1, 3, 5, 7)
    assert build(model, X, tmp_path, input_shape=(4, 3, 6, 6)).program.source.batch == 4
    assert build(model, X, tmp_path, input_shape=(3, 6, 6)).program.source.batch == 1
    with pytest.raises(InputError, match=r"x is \? x 3 x \? x \?.*--input-shape"):
        core_calls(tmp_path / "model.onnx")
    with pytest.raises(InputError, match="so it cannot be 1 x 4 x 6 x 6"):
        build(model, X, tmp_path, input_shape=(1, 4, 6, 6))


def test_several_inputs_are_counted_and_each_needs_data(tmp_path):
    model = make(X.shape, "c = Conv(x, w) y = Add(c, extra)", w=W)
    model.graph.input.append(onnx.helper.make_tensor_value_info("extra", 1, ()))
    with pytest.raises(InputError, match="nothing is given for the input extra"):
        build(model, X, tmp_path)
    assert len(core_calls(tmp_path / "model.onnx")) == 1


@pytest.mark.parametrize(("name", "calls"), [("resnet50", 54), ("squeezenet", 26)])
def test_whole_networks_from_the_onnx_package(name, calls):
    folder = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"
    assert len(core_calls(folder / f"light_{name}.onnx")) == calls


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = local.Mystery(x)", "Mystery"),
        ("y = Conv(x, b)", "ONNX Runtime cannot run the model"),
        ("y = Conv<group=3>(x, w)", "channels"),
        ("a = Add(x, y) y = Relu(a)", "cycle"),
        ("y = Relu(x)", "no node that runs on the core"),
    ],
)
def test_bad_models_are_refused(tmp_path, body, message):
    with pytest.raises(InputError, match=message):
        core_calls(save(make(X.shape, body, w=W, b=B), tmp_path))


def test_sparse_weights_are_refused(tmp_path):
    model = make(X.shape, "y = Conv(x, w)")
    model.graph.sparse_initializer.add().values.name = "w"
    with pytest.raises(InputError, match="has sparse weights"):
        core_calls(save(model, tmp_path))


def test_damaged_models_never_crash(tmp_path):
    whole = make(X.shape, "c = Conv<pads=[1,1,1,1]>(x, w) y = Relu(c)", w=W[:1, :, :1, :1])
    whole, path, rng = whole.SerializeToString(), tmp_path / "m.onnx", np.random.default_rng(0)
    refused = 0
    for index in range(len(whole)):
        for data in (whole[:index], whole[:index] + rng.bytes(1) + whole[index + 1 :]):
            path.write_bytes(data)
            try:
                core_calls(path)
            except InputError:
                refused += 1
    assert refused > len(whole)


@pytest.mark.parametrize("pool", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize("tail", ["y = Identity(c)", "r = Abs(c) s = Shape(p) y = Expand(r, s)"])
def test_shapes_are_those_that_onnx_runtime_computes(tmp_path, pool, tail):
    settings = "kernel_shape=[2,2], strides=[2,2], pads=[1,1,1,1], ceil_mode=1"
    body = f"p = {pool}<{settings}>(x) c = Conv<pads=[1,1,1,1]>(p, w) {tail}"
    x = normal(1, 3, 5, 5)
    expected = float_outputs(make(("N", 3, "H", "W"), body, w=W[:3]), x)
    check(make(x.shape, body, w=W[:3]), x, tmp_path, expected=expected)
    ((_, layer),) = core_calls(tmp_path / "model.onnx")
    assert (layer.hin, layer.win) == (3, 3)


@pytest.mark.parametrize("pool", ["MaxPool<", "AveragePool<count_include_pad=1, "])
@pytest.mark.parametrize(
    "window",
    [
        "kernel_shape=[3,3], strides=[3,3], pads=[1,1,1,1]",
        "kernel_shape=[1,1], strides=[2,2]",
        'kernel_shape=[2,2], strides=[3,3], auto_pad="VALID"',
    ],
)
def test_a_shape_after_a_pool_that_rounds_up_on_one_axis_only(tmp_path, pool, window):
    body = f"""
        p = {pool}{window}, ceil_mode=1>(x) c = Conv<pads=[1,1,1,1]>(p, w)
        s = Shape(p) r = Reshape(c, s) y = Conv<pads=[1,1,1,1]>(r, w)
    """
    x = normal(1, 3, 5, 6)
    expected = float_outputs(make(("N", 3, "H", "W"), body, w=W[:3]), x)
    check(make(x.shape, body, w=W[:3]), x, tmp_path, expected=expected)


def test_the_indices_of_a_pool_that_rounds_up_count_the_whole_input(tmp_path):
    body = """
        p, i = MaxPool<kernel_shape=[2,2], strides=[3,3], ceil_mode=1>(x)
        f = Cast<to=1>(i) y = Conv<pads=[1,1,1,1]>(f, w)
    """
    x = normal(1, 3, 6, 9)
    check(make(x.shape, body, w=W[:3]), x, tmp_path)


@pytest.mark.parametrize("addend", ["x", "c"])
def test_gemm_of_two_constants(tmp_path, addend):
    constants = {"a": normal(2, 4), "b": normal(4, 3), "c": normal(3)}
    model = make((2, 3), f"g = Gemm(a, b, {addend}) y = Mul(g, x)", **constants)
    check(model, normal(2, 3), tmp_path)


def test_zero_pads_beside_auto_pad(tmp_path):
    body = 'c = Conv<auto_pad="VALID", pads=[0,0,0,0]>(x, w, b) y = Relu(c)'
    program = check(make(X.shape, body, w=W, b=B), X, tmp_path, expected=EXPECTED)
    assert places(program) == ["Conv+Relu"]
