"""Saves small plans that every later release must run, each with inputs and an oracle's outputs for them.

Run it once for each format version: PYTHONPATH=tests .venv/bin/python tests/plan/keep_plans.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import torch

import stoker
from onnx_checks import from_text, open_onnxruntime
from script_checks import scripted

TARGETS = {"cpu": {"device": "cpu"}, "sm_90": {"gpu": "sm_90"}}


def normal(random, *shape):
    return (random.standard_normal(shape) / np.sqrt(shape[-1])).astype(np.float32)


def picture(random):
    model = from_text(
        """picture (uint8[batch, 10, 10, 3] frame) => (float[batch, 5] odds, int64[batch] best) {
            pixels = Cast<to = 1>(frame)
            planes = Transpose<perm = [0, 3, 1, 2]>(pixels)
            stem = Conv<pads = [1, 1, 1, 1]>(planes, stem_weights)
            positive = Relu(stem)
            apart = Conv<group = 8, strides = [2, 2]>(positive, depthwise_weights)
            pooled = MaxPool<kernel_shape = [2, 2]>(apart)
            mean = GlobalAveragePool(pooled)
            features = Flatten(mean)
            logits = MatMul(features, head_weights)
            odds = Softmax(logits)
            best = ArgMax<axis = 1, keepdims = 0>(logits)
        }""",
        stem_weights=normal(random, 8, 3, 3, 3) / 255,
        depthwise_weights=normal(random, 8, 1, 3, 3),
        head_weights=normal(random, 8, 5),
    )
    return model, {"frame": random.integers(0, 256, (3, 10, 10, 3), np.uint8)}


def text(random):
    model = from_text(
        """text (int64[1, 2, length] tokens) => (float[1, 2, length, 16] hidden) {
            embedded = Gather(table, tokens)
            normed = LayerNormalization(embedded, gain)
            queries = MatMul(normed, query_weights)
            attended = Attention<is_causal = 1>(queries, normed, embedded)
            hidden = Gelu(attended)
        }""",
        opset=23,
        table=normal(random, 20, 16),
        gain=normal(random, 16),
        query_weights=normal(random, 16, 16),
    )
    return model, {"tokens": random.integers(0, 20, (1, 2, 7))}


def control(random):
    model = from_text(
        """control (float[n] x, int64 turns, bool negate) => (float[n] y, int64[1, found] places) {
            summed = Loop<body = turn (int64 i, bool go, float[n] v) => (bool again, float[n] next) {
                again = Identity(go)
                next = CumSum(v, first_axis)
            }>(turns, "", x)
            y = If<then_branch = yes () => (float[n] negated) { negated = Neg(summed) },
                   else_branch = no () => (float[n] same) { same = Identity(summed) }>(negate)
            positive = Relu(y)
            places = NonZero(positive)
        }""",
        first_axis=np.array(0),
    )
    return model, {"x": normal(random, 9), "turns": np.array(2), "negate": np.array(True)}


def detections(random):
    model = from_text(
        """detections (float[1, 12, 4] boxes, float[1, 2, 12] scores)
                => (int64[kept, 3] chosen, float[1, 2, 12] marked) {
            chosen = NonMaxSuppression<center_point_box = 1>(boxes, scores, most, overlap)
            top, places = TopK(scores, most)
            lowered = Neg(top)
            marked = ScatterElements<axis = 2>(scores, places, lowered)
        }""",
        most=np.array([5]),
        overlap=np.array([0.2], np.float32),
    )
    return model, {
        "boxes": random.random((1, 12, 4), np.float32),
        "scores": random.random((1, 2, 12), np.float32),
    }


def ranking(random):
    model = from_text(
        """ranking (float[1, 2, height, 5] heat) => (float[1, 2, rows, 3] top, int64[1, 2, rows, 3] places) {
            larger = Resize<mode = "linear">(heat, "", scales)
            top, places = TopK(larger, count)
        }""",
        scales=np.array([1, 1, 2, 3], np.float32),
        count=np.array([3]),
    )
    return model, {
        "heat": np.cumsum(random.random((1, 2, 4, 5), np.float32), -1) * np.float32([0, 1, 2, 3, 1])
    }


def spectrum(random):
    model = from_text(
        """spectrum (float[2, 12, 1] wave)
                => (float[2, 7, 2] bins, float[2, 7, 2] back, float[2, 7, 2] odds) {
            bins = DFT<onesided = 1>(wave)
            back = DFT<inverse = 1>(bins)
            odds = LogSoftmax(back)
        }""",
        opset=20,
    )
    return model, {"wave": normal(random, 2, 12, 1)}


class Smoother(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.ones(5))

    def forward(self, x):
        self.mean.mul_(0.5).add_(x)
        return self.mean * 2


def keep_state(folder):
    x = normal(np.random.default_rng(0), 5)
    np.savez(folder / "state.npz", x=x, output=Smoother()(torch.from_numpy(x)).numpy())
    for target, options in TARGETS.items():
        engine = stoker.build(scripted(Smoother()), shapes={"x": x.shape}, tune=False, **options)
        engine.save(folder / f"state.{target}.plan")


def main(folder):
    folder.mkdir()
    keep_state(folder)
    for make in (picture, text, control, detections, ranking, spectrum):
        model, inputs = make(np.random.default_rng(0))
        names = [output.name for output in model.graph.output]
        outputs = dict(zip(names, open_onnxruntime(model).run(names, inputs), strict=True))
        np.savez(folder / f"{make.__name__}.npz", **inputs, **outputs)
        for target, options in TARGETS.items():
            engine = stoker.build(model.SerializeToString(), tune=False, **options)
            engine.save(folder / f"{make.__name__}.{target}.plan")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
