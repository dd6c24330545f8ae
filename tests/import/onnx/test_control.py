"""If, Loop, Scan and sequences, where sizes and trip counts are known only to the run."""

import signal
import threading

import numpy as np
import pytest
import torch

import stoker
from onnx_checks import assert_close, build, floats, from_text, normal, open_onnxruntime

CONSTANTS = {"zero": np.array(0), "one": np.array(1), "first": np.array([0]), "yes": np.array(True)}


def assert_as_onnxruntime(text, calls, device):
    """One engine takes every call."""
    model = from_text(text, **CONSTANTS)
    engine, session = build(model, device), open_onnxruntime(model)
    for call in calls:
        feeds = {port.name: np.asarray(value) for port, value in zip(model.graph.input, call, strict=True)}
        assert_close(list(engine.run(feeds).values()), session.run(None, feeds))


def test_nested_branches_capture_from_every_level(device):
    text = """g (bool a, bool b, float[n] x, float[m] w) => (float[?] y) {
        y = If(a) <
            then_branch = t () => (float[?] p) {
                doubled = Add(x, x)
                p = If(b) <then_branch = tt () => (float[?] q) { q = Concat<axis = 0>(doubled, w) },
                           else_branch = te () => (float[?] r) { r = Neg(doubled) }>
            },
            else_branch = e () => (float[?] s) { s = Identity(w) }>
    }"""
    calls = [(a, b, normal(3), normal(2)) for a in (True, False) for b in (True, False)]
    assert_as_onnxruntime(text, calls, device)


def test_a_branch_that_does_not_fit_the_shapes_fails_only_if_it_is_taken(device):
    model = from_text(
        """g (bool c, float[3] x) => (y) {
            y = If(c) <then_branch = t () => (a) { a = Neg(x) },
                       else_branch = e () => (b) { b = Add(x, pair) }>
        }""",
        pair=floats(1, 2),
    )
    engine = build(model, device)
    assert engine(np.array(True), floats(1, 2, 3)).tolist() == [-1, -2, -3]
    with pytest.raises(stoker.Error, match="do not broadcast"):
        engine(np.array(False), floats(1, 2, 3))


def test_a_loop_grows_what_it_carries(device):
    text = """g (int64 trips, float[2] x) => (float[?] y, float[?] sums) {
        y, sums = Loop(trips, yes, x) <body = b (int64 i, bool on, list) => (next, longer, float sum) {
            next = Identity(on)
            sum = ReduceSum<keepdims = 0>(list)
            item = Unsqueeze(sum, first)
            longer = Concat<axis = 0>(list, item)
        }>
    }"""
    assert_as_onnxruntime(text, [(trips, floats(1, 2)) for trips in (3, 0, 20)], device)


def test_a_loop_ends_on_its_data(device):
    text = """g (float x, float limit) => (float y) {
        starts = Less(x, limit)
        y = Loop("", starts, x) <body = b (int64 i, bool on, float now) => (bool again, float next) {
            next = Add(now, now)
            again = Less(next, limit)
        }>
    }"""
    assert_as_onnxruntime(text, [(np.float32(x), np.float32(100)) for x in (1, 60, 200)], device)


def test_nested_loops(device):
    text = """g (int64 trips) => (int64[?] totals) {
        totals = Loop(trips, yes) <body = outer (int64 i, bool on) => (bool next, int64 total) {
            next = Identity(on)
            total = Loop(i, yes, zero) <body = inner (int64 j, bool go, int64 sum) => (more, larger) {
                more = Identity(go)
                term = Mul(i, j)
                larger = Add(sum, term)
            }>
        }>
    }"""
    assert_as_onnxruntime(text, [(1,), (6,)], device)


def test_scanned_outputs_may_be_sized_by_data(device):
    text = """g (int64 trips, int64[n] mask) => (int64[?, 1, ?] rows) {
        rows = Loop(trips, yes) <body = b (int64 i, bool on) => (bool next, int64[1, ?] row) {
            next = Identity(on)
            found = NonZero(mask)
            row = Add(found, i)
        }>
    }"""
    assert_as_onnxruntime(text, [(3, [0, 1, 1, 0, 1]), (1, [1, 0])], device)


@pytest.mark.parametrize("length", ["3", "12", "16", "43", "n"])
def test_scan_along_any_axis_and_direction(length, device):
    text = f"""g (float[2] start, float[2, {length}] x) => (float[2] last, float[2, ?] all) {{
        last, all = Scan(start, x) <
            num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
            scan_output_axes = [-1], scan_output_directions = [1],
            body = b (float[2] sum, float[2] item) => (float[2] next, float[2] copy) {{
                next = Add(sum, item)
                copy = Identity(next)
            }}>
    }}"""
    lengths = [5, 8, 43, 16, 1] if length == "n" else [int(length)]
    assert_as_onnxruntime(text, [(normal(2), normal(2, each)) for each in lengths], device)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_a_loop_collects_tensors_of_different_lengths(axis, device):
    text = f"""g (int64 trips, float[4, 4, 4] x) => (float[?, ?, ?] y, float[?, ?, ?] last) {{
        empty = SequenceEmpty()
        axes = Constant<value_ints = [{axis}]>()
        parts = Loop(trips, yes, empty) <body = b (int64 i, bool on, seq(float) list) => (next, longer) {{
            next = Identity(on)
            end = Unsqueeze(i, first)
            part = Slice(x, first, end, axes)
            longer = SequenceInsert(list, part)
        }}>
        y = ConcatFromSequence<axis = {axis}>(parts)
        back = Neg(one)
        last = SequenceAt(parts, back)
    }}"""
    assert_as_onnxruntime(text, [(trips, normal(4, 4, 4)) for trips in (2, 5)], device)


@pytest.mark.parametrize("axis", [0, 1])
def test_sequences_of_dynamic_length(axis, device):
    text = f"""g (float[m, n] x, int64 position) => (seq(float[?, ?]) edited, stacked, int64 count) {{
        two = Add(one, one)
        pairs = SplitToSequence<axis = {axis}>(x, two)
        fewer = SequenceErase(pairs, position)
        edited = SequenceInsert(fewer, x, position)
        count = SequenceLength(edited)
        lines = SplitToSequence<axis = {axis}, keepdims = 0>(x)
        negated = SequenceMap(lines) <body = b (float[?] line) => (float[?] result) {{ result = Neg(line) }}>
        stacked = ConcatFromSequence<axis = 1, new_axis = 1>(negated)
    }}"""
    assert_as_onnxruntime(text, [(normal(5, 7), 1), (normal(4, 3), -1), (normal(2, 2), 0)], device)


def test_a_position_outside_a_sequence_fails_the_run(device):
    text = "g (float[2] x, int64 i) => (y) { pair = SequenceConstruct(x, x) y = SequenceAt(pair, i) }"
    with pytest.raises(stoker.Error, match="outside its sequence"):
        build(from_text(text), device)(floats(1, 2), np.array(2))


def test_a_part_of_negative_length_fails_the_run(device):
    text = "g (float[3] x, int64[n] lengths) => (parts) { parts = SplitToSequence(x, lengths) }"
    engine = build(from_text(text), device)
    assert [part.tolist() for part in engine(floats(1, 2, 3), np.array([1, 0, 2]))] == [[1], [], [2, 3]]
    with pytest.raises(stoker.Error, match="negative length"):
        engine(floats(1, 2, 3), np.array([-1, 4]))


def test_two_sequences_that_grow_from_one_stay_apart(device):
    model = from_text("""g (float[1] x) => (a, b, c) {
        start = SequenceConstruct(x)
        minus = Neg(x)
        twice = Add(x, x)
        first = SequenceInsert(start, minus)
        second = SequenceInsert(start, twice)
        a = ConcatFromSequence<axis = 0>(first)
        b = ConcatFromSequence<axis = 0>(second)
        c = ConcatFromSequence<axis = 0>(start)
    }""")
    assert [y.tolist() for y in build(model, device)(floats(3))] == [[3, -3], [3, 6], [3]]


@pytest.mark.parametrize("opener", [stoker.Module, stoker.build])
def test_a_signals_handler_ends_an_endless_loop(opener, device):
    endless = """g (float[1] x, bool go) => (y) {
        y = Loop("", go, x) <body = b (int64 i, bool c, float[1] v) => (bool d, float[1] w) {
            d = Identity(c)
            w = Neg(v)
        }>
    }"""
    model = opener(from_text(endless).SerializeToString(), device=device, tune=False)
    assert model(floats(1), np.array(False)).tolist() == [1]
    signal.signal(signal.SIGUSR1, signal.default_int_handler)
    threading.Timer(0.2, signal.raise_signal, [signal.SIGUSR1]).start()
    with pytest.raises(KeyboardInterrupt):
        model(floats(1), np.array(True))
    assert model(floats(2), np.array(False)).tolist() == [2]


@pytest.mark.parametrize("mode", ["sum", "max"])
def test_bags_that_a_loop_cuts_at_offsets(device, mode):
    torch.manual_seed(0)
    bags = torch.nn.EmbeddingBag(20, 3, mode=mode).eval()
    arguments = torch.randint(20, (11,)), torch.tensor([0, 4, 4, 9])
    model = torch.onnx.export(bags, arguments, verbose=False).model_proto
    engine = stoker.build(model.SerializeToString(), device=device, tune=False)
    np.testing.assert_allclose(engine(*(x.numpy() for x in arguments)), bags(*arguments).detach(), atol=1e-6)


def test_an_unrolled_loop_holds_its_weights_once():
    text = """g (float[1, 256] start, float[n, 256] x) => (float[1, 256] last) {
        last = Scan(start, x) <num_scan_inputs = 1,
            body = b (float[1, 256] state, float[256] item) => (float[1, 256] next) {
                product = MatMul(state, matrix)
                next = Add(product, item)
            }>
    }"""
    matrix = normal(256, 256)
    assert (
        stoker.build(from_text(text, matrix=matrix).SerializeToString(), gpu="sm_90").weight_bytes
        < 1.1 * matrix.nbytes
    )
