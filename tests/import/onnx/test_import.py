"""Reading files, and the options that choose a graph's ports."""

import resource

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import stoker
from onnx_checks import assert_close, build, floats, from_text, normal, one_node, run
from stoker import onnx_backend

SUM = "g (float[batch, 3] a, float[batch, 3] b) => (float[batch, 3] y) { y = Add(a, b) }"


def refusal(model, **options):
    with pytest.raises(stoker.Error) as caught:
        build(model, **options)
    return str(caught.value)


def test_unsupported_nodes_are_listed_together():
    message = refusal(
        from_text("""g (float[2] x, bool c) => (y) {
            [first] a = Frobnicate(x)
            [idle] unused = Unheard(x)
            y = If(c) <then_branch = t () => (p) { [inner] p = local.Missing(a) },
                       else_branch = e () => (q) { [early] q = Swish(a) }>
        }""")
    )
    assert "3 unsupported nodes" in message
    assert 'node "first" (Frobnicate)' in message
    assert 'node "inner" (local.Missing)' in message
    assert 'node "early" (Swish): it needs opset 24 or later' in message


def test_an_error_names_the_file_the_node_and_the_operator(tmp_path):
    model, _ = one_node("Resize", normal(4), None, floats(2), mode="area")
    model.graph.node[0].name = "/head/Resize_2"
    onnx.save(model, tmp_path / "detector.onnx")
    expected = (
        'detector.onnx: node "/head/Resize_2" .Resize.: mode "area" is not one of nearest, linear, cubic'
    )
    with pytest.raises(stoker.Error, match=expected):
        stoker.build(tmp_path / "detector.onnx", device="cpu")


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ("y = Add(x, ghost)", 'nothing produces "ghost"'),
        ("a = Neg(y) y = Neg(a)", "depends on its own result"),
        ("y = Neg(x) y = Abs(x)", 'two nodes produce "y"'),
        ("y = Add(x)", "input 1 is missing"),
        ("y, z = Neg(x)", "it has no output 1"),
        ("y = Cast(x)", 'attribute "to" is missing'),
        ("y = Softmax<axis = 1.5>(x)", 'attribute "axis" must be an integer'),
        ("y = Softmax<axis = 3>(x)", "axis 3 is out of range for rank 1"),
    ],
)
def test_a_malformed_graph_is_refused(nodes, expected):
    assert expected in refusal(from_text(f"g (float[2] x) => (y) {{ {nodes} }}"))


def test_a_newer_opset_is_refused():
    assert "opset 99 is newer" in refusal(from_text(SUM, opset=99))


def test_nodes_may_come_in_any_order():
    model = from_text("g (float[2] x) => (y) { y = Neg(b) b = Mul(a, a) a = Add(x, x) }")
    assert run(model, {"x": floats(1, 2)})[0].tolist() == [-4, -16]


def test_a_damaged_file_is_refused_or_harmless():
    model, _ = one_node("Conv", normal(1, 2, 5), normal(2, 2, 3), normal(2), pads=[1, 1], auto_pad="NOTSET")
    whole = model.SerializeToString()
    for length in range(len(whole) - 24):
        with pytest.raises(stoker.Error):
            stoker.build(whole[:length], device="cpu")
    refused = 0
    for position in range(len(whole)):
        for bit in (1, 16, 128):
            try:
                stoker.build(
                    whole[:position] + bytes([whole[position] ^ bit]) + whole[position + 1 :], device="cpu"
                )
            except stoker.Error:
                refused += 1
    assert refused > len(whole) / 2


def test_a_range_reaches_the_inputs_that_share_its_dimensions():
    engine = build(from_text(SUM), shapes={"a": [(1, 3), (2, 3), (4, 3)]})
    assert engine(normal(4, 3), normal(4, 3)).shape == (4, 3)
    for a, b in [(5, 5), (2, 1)]:
        with pytest.raises(stoker.Error):
            engine(normal(a, 3), normal(b, 3))


def test_dimensions_with_different_names_are_independent():
    engine = build(from_text("g (float[m] a, float[n] b) => (float[?] y) { y = Add(a, b) }"))
    assert engine(floats(1, 2, 3), floats(10)).tolist() == [11, 12, 13]
    assert engine(floats(1), floats(10, 20)).tolist() == [11, 21]


@pytest.mark.parametrize(
    ("shapes", "expected"),
    [
        ({"c": (1, 3)}, 'there is no input "c"; the inputs are "a", "b"'),
        ({"a": (1, 4)}, "shape [1, 4] does not fit the model's [batch, 3]"),
        ({"a": (3,)}, "shape [3] does not fit"),
        ({"a": [(2, 3), (1, 3), (4, 3)]}, "2:1:4"),
    ],
)
def test_bad_shapes_are_refused(shapes, expected):
    assert expected in refusal(from_text(SUM), shapes=shapes)


def test_an_input_that_decides_the_structure():
    model = from_text("g (float[2, 3] x, int64[1] axes) => (y) { y = ReduceSum<keepdims = 0>(x, axes) }")
    assert 'depends on input "axes"' in refusal(model)
    module, x = stoker.Module(model.SerializeToString(), device="cpu"), normal(2, 3)
    for axis in (0, 1, 0):
        assert_close([module(x, np.array([axis]))], [x.sum(axis)])
    assert module.build_count == 2


def test_sizes_that_are_worked_out_in_floats_need_no_wait():
    model = from_text(
        """g (float[n] x) => (y) {
            shape = Shape(x)
            real = Cast<to = 1>(shape)
            scaled = Mul(real, half)
            rounded = Ceil(scaled)
            end = Cast<to = 7>(rounded)
            y = Slice(x, zero, end)
        }""",
        half=np.float32(0.5),
        zero=np.array([0]),
    )
    engine = build(model, shapes={"x": [(1,), (4,), (9,)]})
    assert engine.is_async
    assert [len(engine(normal(n))) for n in (1, 4, 9)] == [1, 2, 5]


def test_sizes_in_floats_round_as_floats_do():
    # 10 * 0.7f is below 7, but rounds to it.
    model = from_text(
        """g (float[n] x) => (y) {
            shape = Shape(x)
            real = Cast<to = 1>(shape)
            scaled = Mul(real, share)
            y = Cast<to = 7>(scaled)
        }""",
        share=np.float32(0.7),
    )
    assert run(model, {"x": normal(10)})[0].tolist() == [7]


def test_functions_take_attributes_and_defaults():
    model = from_text("""
        g (float[2] x) => (a, b) {
            a = local.Twice<slope = 0.5>(x)
            b = local.Twice(x)
        }
        <domain: "local", opset_import: ["": 21, "local": 1]>
        Twice <slope> (x) => (y) {
            once = local.Leaky<alpha: float = @slope>(x)
            y = local.Leaky<alpha: float = @slope>(once)
        }
        <domain: "local", opset_import: ["": 21]>
        Leaky <alpha: float = 0.25> (x) => (y) { y = LeakyRelu<alpha: float = @alpha>(x) }""")
    assert [y.tolist() for y in run(model, {"x": floats(-16, 3)})] == [[-4, 3], [-1, 3]]


def test_a_recursive_function_is_refused():
    model = from_text("""
        g (float[2] x) => (y) { y = local.Again(x) }
        <domain: "local", opset_import: ["": 21, "local": 1]>
        Again (x) => (y) { y = local.Again(x) }""")
    assert "nest over 64 deep" in refusal(model)


@pytest.mark.parametrize(
    "code",
    [code for code in helper.get_all_tensor_dtypes() if code not in (8, 14, 15)],
    ids=TensorProto.DataType.Name,
)
@pytest.mark.parametrize("is_raw", [False, True])
def test_constants_of_every_type(code, is_raw, device):
    value = np.array([1, 1, 0.5, 1, 0.5]).astype(helper.tensor_dtype_to_np_dtype(code))
    tensor = numpy_helper.from_array(value) if is_raw else helper.make_tensor("", code, [5], value)
    (y,) = run(*one_node("Constant", value=tensor), device)
    assert (y.dtype, y.tolist()) == (value.dtype, value.tolist())


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_constants(indices):
    parts = numpy_helper.from_array(floats(7, 8)), numpy_helper.from_array(np.array(indices))
    case = one_node("Constant", sparse_value=helper.make_sparse_tensor(*parts, [2, 3]))
    assert run(*case)[0].tolist() == [[0, 7, 0], [0, 0, 8]]


def save_with_external_data(path, **entries):
    model, _ = one_node("Add", floats(0, 0), floats(0, 0))
    weights = model.graph.initializer[0]
    weights.ClearField("raw_data")
    weights.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        weights.external_data.add(key=key, value=str(value))
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


@pytest.mark.parametrize("name", ["model.onnx", "w.bin"])
def test_a_plan_is_not_saved_over_its_model(name, tmp_path):
    (tmp_path / "w.bin").write_bytes(floats(4, 5).tobytes())
    engine = stoker.build(save_with_external_data(tmp_path / "model.onnx", location="w.bin"), device="cpu")
    before = (tmp_path / name).read_bytes()
    with pytest.raises(stoker.Error, match=f"{name} is a file of the model"):
        engine.save(tmp_path / name)
    assert (tmp_path / name).read_bytes() == before


@pytest.mark.parametrize("name", ["model.onnx", "w.bin"])
def test_a_module_outlives_a_replaced_file_and_refuses_an_overwritten_one(name, tmp_path):
    def open_module():
        (tmp_path / "w.bin").write_bytes(floats(4, 5).tobytes())
        return stoker.Module(save_with_external_data(tmp_path / "model.onnx", location="w.bin"), device="cpu")

    module = open_module()
    (tmp_path / "new").write_bytes(b"")
    (tmp_path / "new").replace(tmp_path / name)
    assert module(floats(1, 1)).tolist() == [5, 6]

    module = open_module()
    (tmp_path / name).write_bytes(b"")
    with pytest.raises(stoker.Error, match=f"{name} has been overwritten"):
        module(floats(1, 1))


def test_external_data_of_over_4_gb_is_read_only_where_it_is_needed(tmp_path):
    rows, path = 5 << 28, tmp_path / "model.onnx"
    with open(tmp_path / "w.bin", "wb") as sparse:
        sparse.seek(4 * (rows - 2))
        sparse.write(floats(4, 5).tobytes())
    text = "g (float[2] x) => (y) { last = Gather(w, places) y = Add(x, last) }"
    model = from_text(text, places=np.array([rows - 2, -1]))
    table = model.graph.initializer.add(name="w", data_type=TensorProto.FLOAT, dims=[rows])
    table.data_location = TensorProto.EXTERNAL
    table.external_data.add(key="location", value="w.bin")
    path.write_bytes(model.SerializeToString())

    peak_before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    assert stoker.build(path, device="cpu")(floats(1, 1)).tolist() == [5, 6]
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak_before < 1 << 20


def test_external_data_at_any_offset(tmp_path):
    path = save_with_external_data(tmp_path / "model.onnx", location="weights/w.bin", offset=3, length=8)
    (tmp_path / "weights").mkdir()
    (tmp_path / "weights/w.bin").write_bytes(b"abc" + floats(4, 5).tobytes() + b"rest")
    assert stoker.build(path, device="cpu")(floats(1, 1)).tolist() == [5, 6]
    with pytest.raises(stoker.Error, match="must be opened by its path"):
        stoker.build(path.read_bytes(), device="cpu")


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ({"location": "../outside.bin"}, "outside the model's folder"),
        ({"location": "{root}/outside.bin"}, "outside the model's folder"),
        ({"location": "link.bin"}, "outside the model's folder"),
        ({"location": "absent.bin"}, "cannot open"),
        ({"location": "inside.bin", "offset": "4", "length": "8"}, "lie beyond"),
        ({"location": "inside.bin", "offset": "-1"}, "is no offset or length"),
        ({"location": "inside.bin", "length": "4"}, "does not fit the shape"),
    ],
)
def test_bad_external_data_is_refused(entries, expected, tmp_path):
    entries = {key: value.format(root=tmp_path) for key, value in entries.items()}
    path = save_with_external_data(tmp_path / "model/model.onnx", **entries)
    for name in ("outside.bin", "model/inside.bin"):
        (tmp_path / name).write_bytes(floats(4, 5).tobytes())
    (tmp_path / "model/link.bin").symlink_to(tmp_path / "outside.bin")
    with pytest.raises(stoker.Error, match=expected):
        stoker.build(path, device="cpu")


def test_the_backend_runs_single_nodes(device):
    assert onnx_backend.supports_device(device.upper())
    assert not onnx_backend.supports_device("TPU")
    node = helper.make_node("Clip", ["x", "", "high"], ["y"])
    outputs = onnx_backend.run_node(node, [floats(1, 5), np.float32(2)], device.upper())
    assert outputs["y"].tolist() == outputs[0].tolist() == [1, 2]


def test_a_division_of_sizes_truncates_or_is_refused():
    model = from_text(
        "g (float[1, n] x) => (y) { shape = Shape<start = 1>(x) rest = Sub(shape, five) y = Div(rest, two) }",
        five=np.array([5]),
        two=np.array([2]),
    )
    ranged = build(model, shapes={"x": [(1, 1), (1, 9), (1, 20)]})
    module = stoker.Module(model.SerializeToString(), device="cpu")
    for engine in (ranged, module):
        assert [engine(normal(1, n)).item() for n in (9, 12, 2, 4, 10)] == [2, 3, -1, 0, 2]
    with pytest.raises(stoker.Error, match="rebuild it"):
        build(model)(normal(1, 2))


def test_a_long_chain_of_broadcasts_between_unrelated_dimensions():
    steps = " ".join(f"t{i + 1} = Add(t{i}, {'bc'[i % 2]})" for i in range(200))
    engine = build(from_text(f"g (float[l] t0, float[m] b, float[n] c) => (t200) {{ {steps} }}"))
    assert engine(floats(0), floats(1, 2), floats(3)).tolist() == [400, 500]


def test_sizes_from_a_long_chain_of_concatenations():
    steps = " ".join(f"c{i + 1} = Concat<axis = 0>(c{i}, c0)" for i in range(40_000))
    model = from_text(f"g (float[2] x, int64[1] c0) => (y) {{ {steps} y = Tile(x, c40000) }}")
    assert "40001 repeats are given for rank 1" in refusal(model)


def test_a_graph_of_50000_nodes():
    layers = 25_000
    body = " ".join(f"m{i} = MatMul(x{i}, swap) x{i + 1} = Add(m{i}, ones)" for i in range(layers))
    model = from_text(
        f"g (float[n, 2] x0) => (x{layers}) {{ {body} }}", swap=floats([0, 1], [1, 0]), ones=floats(1, 1)
    )
    assert build(model, threads=1)(floats([1, 2])).tolist() == [[layers + 1, layers + 2]]


def test_a_structural_value_that_takes_too_long_is_refused():
    text = """g (float[4] x) => (y) {
        all = Range(zero, many, one)
        axes = ReduceMin(all)
        y = Unsqueeze(x, axes) }"""
    with pytest.raises(stoker.Error, match="more work than constant folding may do"):
        build(from_text(text, zero=np.array(0), many=np.array(2**31), one=np.array(1)))
