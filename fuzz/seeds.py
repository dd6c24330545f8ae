"""Writes the fuzzers' first inputs: python -m fuzz.seeds FOLDER"""

import sys
from pathlib import Path

import numpy as np
from onnx import parser

import stoker
from fuzz.torch_seeds import write_torch_seeds

GRAPHS = {
    "layers": """(float[batch, 2, 6, 6] x) => (float[batch, 2] y, int64[batch] best)
        <float[2, 2, 1, 1] w = {1, 2, 3, 4}, float[2] b = {1, 2}, float[2, 2] m = {1, 2, 3, 4}> {
        c = Conv<pads = [1, 1, 0, 0], strides = [1, 2]>(x, w, b)
        n = BatchNormalization(c, b, b, b, b)
        p = MaxPool<kernel_shape = [2, 2], ceil_mode = 1>(n)
        g = GlobalAveragePool(p)
        f = Flatten(g)
        d = Gemm<transB = 1>(f, m, b)
        y = Softmax(d)
        best = ArgMax<axis = 1, keepdims = 0>(y)
    }""",
    "movement": """(float[n, 4] x, int64[k] at) => (float[?, ?] y)
        <int64[1] zero = {0}, int64[1] last = {-1}, int64[4] pads = {1, 0, 0, 2}, float[2] s = {2, 1}> {
        shape = Shape(x)
        rows = Gather(shape, zero)
        target = Concat<axis = 0>(last, rows)
        r = Reshape(x, target)
        t = Transpose(r)
        p = Pad<mode = "reflect">(t, pads)
        z = Resize<mode = "linear">(p, , s)
        c = Slice(z, zero, last)
        y = Gather<axis = 1>(c, at)
    }""",
    "sampling": """(float[1, 2, 5, 6] x, float[k, 4] boxes, int64[k] images) => (float[?, 2, 2, 3, 2] y)
        <float[4] s = {1, 1, 0.7, 1.3}, int64[1] last = {4}> {
        z = Resize<mode = "cubic", antialias = 1>(x, , s)
        r = RoiAlign<output_height = 2, output_width = 3>(z, boxes, images)
        l = LogSoftmax(r)
        u = Unsqueeze(l, last)
        y = DFT(u)
    }""",
    "sized_by_data": """(float[8] x, int64[1] k) => (int64[1, ?] where, float[?] top, int64[?] at) {
        where = NonZero(x)
        top, at = TopK(x, k)
    }""",
    "branch": """(bool which, float[n] x) => (float[?] y) {
        y = If(which) <
            then_branch = twice () => (float[?] a) { a = Concat<axis = 0>(x, x) },
            else_branch = once () => (float[?] b) { b = Neg(x) }
        >
    }""",
    "loop": """(int64 count, bool start, float[2] x) => (float[2] last, float[?, 2] rows) {
        last, rows = Loop(count, start, x) <
            body = step (int64 i, bool going, float[2] v) => (bool on, float[2] next, float[2] row) {
                on = Identity(going)
                next = Add(v, x)
                row = Tanh(next)
            }
        >
    }""",
}

ARRAYS = {
    "dense": np.arange(6, dtype="<f4").reshape(2, 3),
    "swapped": np.asfortranarray(np.arange(6, dtype=">i8").reshape(2, 3)),
    "scalar": np.array(True),
    "empty": np.zeros((0, 2), np.float16),
}


def description_of(plan: bytes) -> bytes:
    """A plan up to the end of its description. The target makes up the rest."""
    return plan[: 64 + int.from_bytes(plan[16:24], "little")]


def main(folder: Path) -> None:
    for target in ("onnx", "plan", "npy"):
        (folder / target).mkdir(parents=True, exist_ok=True)
    for name, graph in GRAPHS.items():
        model = parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {name} {graph}')
        path = folder / "onnx" / name
        path.write_bytes(model.SerializeToString())
        for engine in stoker.build(path, device="cpu"), stoker.build(path, gpu="sm_90", precision="fp16"):
            (folder / "plan" / f"{name}_{engine.target}").write_bytes(description_of(engine.serialize()))
    for name, array in ARRAYS.items():
        np.save(folder / "npy" / name, array)
    write_torch_seeds(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
