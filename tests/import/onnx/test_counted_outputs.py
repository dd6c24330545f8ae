"""Outputs that are sized by data, in runs that never wait for the device."""

import numpy as np
import pytest

import stoker
from onnx_checks import assert_close, floats, from_text, open_onnxruntime

DETECTOR = """g (float[batch, 300, 4] boxes, float[batch, 5, 300] scores, float[1] least)
    => (int64[?, 3] kept, float[?, 4] kept_boxes, float[?] kept_scores, float total) {
    kept = NonMaxSuppression<center_point_box = 1>(boxes, scores, most, overlap, least)
    places = Gather<axis = 1>(kept, image_and_box)
    kept_boxes = GatherND(boxes, places)
    kept_scores = GatherND(scores, kept)
    total = ReduceSum<keepdims = 0>(kept_scores)
}"""
MOST = 10


@pytest.fixture(scope="module")
def model():
    return from_text(DETECTOR, most=np.array([MOST]), overlap=floats(0.3), image_and_box=np.array([0, 2]))


@pytest.fixture(scope="module")
def engine(model, device):
    shapes = {
        name: [(n, *rest) for n in (1, 2, 4)] for name, rest in [("boxes", (300, 4)), ("scores", (5, 300))]
    }
    built = stoker.build(model.SerializeToString(), device=device, tune=False, shapes=shapes)
    return stoker.load(built.serialize())


def frames(batch, least):
    random = np.random.default_rng(batch)
    boxes = random.uniform(5, 40, (batch, 300, 4)).astype(np.float32)
    return {"boxes": boxes, "scores": random.random((batch, 5, 300), np.float32), "least": floats(least)}


def test_the_bound_is_listed(engine):
    kept, *_, total = engine.outputs
    assert engine.is_async
    assert (kept.counted_axis, kept.range[0], kept.range[2]) == (0, (0, 3), (4 * 5 * MOST, 3))
    assert total.counted_axis is None


@pytest.mark.parametrize(("batch", "least"), [(1, 1), (3, 0.995), (4, 0)])
def test_no_few_and_the_most_boxes(model, engine, device, batch, least):
    feeds = frames(batch, least)
    expected = open_onnxruntime(model).run(None, feeds)
    assert_close(list(engine.run(feeds).values()), expected, 1e-6)

    room = stoker.Tensor.empty((batch * 5 * MOST, 4), "fp32", device)
    count = stoker.Tensor.empty((1,), "int64", device)
    inputs = {name: stoker.Tensor(x).to(device) for name, x in feeds.items()}
    binding = engine.create_context().bind(inputs, {"kept_boxes": room})
    binding.bind_count("kept_boxes", count)
    binding.run_async()
    (rows,) = count.to("cpu").numpy()
    assert np.array_equal(room.to("cpu").numpy()[:rows], expected[1])
    assert binding.outputs()["kept"].shape == expected[0].shape


def test_a_smaller_tensor_serves_while_it_has_room(engine, device):
    binding = engine.create_context().bind(
        frames(1, 0.995), {"kept_scores": stoker.Tensor.empty((30,), "fp32", device)}
    )
    binding.run()
    assert 0 < binding.outputs()["kept_scores"].shape[0] < 30
    binding.bind_input("least", floats(0))
    with pytest.raises(stoker.Error, match="but its buffer has 120"):
        binding.run()
    with pytest.raises(stoker.Error, match="no size that is counted"):
        binding.bind_count("total", stoker.Tensor.empty((1,), "int64", device))


def test_rows_that_meet_still_wait(device):
    text = """g (float[6] x, bool[6] mask) => (float[?] y) {
        rows = Compress(x, mask)
        y = Softmax(rows)
    }"""
    engine = stoker.build(from_text(text).SerializeToString(), device=device, tune=False)
    assert not engine.is_async
    assert_close([engine(np.zeros(6, np.float32), np.arange(6) < 4)], [floats(0.25, 0.25, 0.25, 0.25)], 1e-6)
