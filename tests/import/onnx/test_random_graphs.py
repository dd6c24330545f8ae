"""Seeded random graphs, through every pass, against ONNX's reference evaluator.

STOKER_RANDOM_GRAPHS sets how many.
"""

import os
import random
from dataclasses import dataclass

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from onnx_checks import assert_close, build, normal, run_reference

# The sizes of the two dynamic dimensions in each run.
SIZES = [{"m": 3, "n": 5}, {"m": 1, "n": 18}, {"m": 4, "n": 1}, {"m": 0, "n": 2}]
FIXED = [1, 1, 2, 3, 4, 5, 7, 8, 16, 33]


@dataclass
class Tensor:
    name: str
    # One for each of the graph's runs.
    values: list

    @property
    def rank(self):
        return self.values[0].ndim

    def sizes(self, axis):
        return tuple(value.shape[axis] for value in self.values)

    def fixed(self, axis):
        """The dimension, unless it differs between the runs."""
        return self.sizes(axis)[0] if len(set(self.sizes(axis))) == 1 else None

    def is_never_empty(self):
        return all(value.size > 0 for value in self.values)


class RandomGraph:
    """Each step adds nodes on a tensor, or gives None if it does not suit that tensor."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.runs = SIZES[: self.random.choice([1, 3, 3, 4])]
        self.nodes, self.weights, self.ports, self.inputs = [], [], [], []
        self.pool = [self.add_input(self.random_shape()) for _ in range(2)]
        steps = [getattr(self, name) for name in dir(self) if name.startswith("step_")]
        for _ in range(self.random.randint(4, 20)):
            x = self.pool[-1] if self.random.random() < 0.7 else self.random.choice(self.pool)
            y = self.random.choice(steps)(x) if x.rank > 0 else None
            if y is not None and y.rank <= 5 and all(value.size < 20_000 for value in y.values):
                self.pool.append(y)
        chosen = {len(self.pool) - 1, *self.random.sample(range(len(self.pool)), 2)}
        self.outputs = [self.add("Identity", self.pool[index]) for index in sorted(chosen)]

    def model(self):
        return self.make_model(self.nodes, self.ports, self.outputs, self.weights)

    @staticmethod
    def make_model(nodes, ports, outputs, weights=()):
        results = [helper.make_empty_tensor_value_info(output.name) for output in outputs]
        graph = helper.make_graph(nodes, "random", ports, results, weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])

    def random_shape(self):
        choices = FIXED + (["m", "n"] * 3 if len(self.runs) > 1 else [0])
        shape = [self.random.choice(choices) for _ in range(self.random.choice([1, 2, 3, 3, 4, 4]))]
        return shape if np.prod([18 if isinstance(size, str) else size for size in shape]) < 8000 else [3, 5]

    def add_input(self, shape):
        name = f"x{len(self.inputs)}"
        seed = self.random.randrange(1000)
        values = [normal(*(sizes.get(size, size) for size in shape), seed=seed) for sizes in self.runs]
        self.ports.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        self.inputs.append(Tensor(name, values))
        return self.inputs[-1]

    def constant(self, value):
        value = np.asarray(value)
        self.weights.append(numpy_helper.from_array(value, f"w{len(self.weights)}"))
        return Tensor(self.weights[-1].name, [value] * len(self.runs))

    def weight(self, *shape, depth=1):
        return self.constant(
            normal(*shape, seed=self.random.randrange(1000)) / np.float32(max(depth, 1) ** 0.5)
        )

    def add(self, op_type, *inputs, **attributes):
        inputs = [x if isinstance(x, Tensor) else self.constant(x) for x in inputs]
        result = Tensor(f"t{len(self.nodes)}", [])
        node = helper.make_node(op_type, [x.name for x in inputs], [result.name], **attributes)
        ports = [helper.make_empty_tensor_value_info(name) for name in set(node.input)]
        model = self.make_model([node], ports, [result])
        for run in range(len(self.runs)):
            result.values.append(np.asarray(run_reference(model, {x.name: x.values[run] for x in inputs})[0]))
        self.nodes.append(node)
        return result

    def axis(self, x):
        return self.random.randrange(-x.rank, x.rank)

    def broadcasting_weight(self, x):
        shape = [self.random.choice([1, x.fixed(axis) or 1]) for axis in range(x.rank)]
        return self.weight(*shape[self.random.randint(0, x.rank) :])

    def step_activation(self, x):
        names = ["Relu", "Tanh", "Sigmoid", "Neg", "Abs", "Erf", "Gelu", "HardSwish", "LeakyRelu", "Softsign"]
        return self.add(self.random.choice(names), x) if x.is_never_empty() else self.add("Neg", x)

    def step_affine(self, x):
        operands = self.random.sample([x, self.broadcasting_weight(x)], 2)
        return self.add(self.random.choice(["Add", "Sub", "Mul", "Mul", "Max"]), *operands)

    def step_join(self, x):
        def broadcasts(y):
            pairs = [(x.sizes(-back), y.sizes(-back)) for back in range(1, min(x.rank, y.rank) + 1)]
            return all(a == b or {1} in (set(a), set(b)) for a, b in pairs)

        y = self.random.choice([y for y in self.pool if broadcasts(y)])
        if self.random.random() < 0.2:
            return self.add("Mul", x, self.add("Sigmoid", y) if y.is_never_empty() else y)
        return self.add(self.random.choice(["Add", "Sub", "Min"]), x, y)

    def step_where(self, x):
        mask = self.add("Greater", self.broadcasting_weight(x), np.float32(0))
        return self.add("Where", mask, x, self.broadcasting_weight(x))

    def step_transpose(self, x):
        return self.add("Transpose", x, perm=self.random.sample(range(x.rank), x.rank))

    def step_merge_axes(self, x):
        axis = self.random.randrange(x.rank)
        if not x.is_never_empty():
            return None
        rest = self.add("Shape", x, start=min(axis + 2, x.rank))
        return self.add("Reshape", x, self.add("Concat", [0] * axis + [-1], rest, axis=0))

    def step_split_axis(self, x):
        axis = self.random.randrange(x.rank)
        size = x.fixed(axis)
        if not size:
            return self.add("Unsqueeze", x, [axis])
        factor = self.random.choice([factor for factor in range(1, size + 1) if size % factor == 0])
        parts = self.add("Shape", x, end=axis), [factor, size // factor], self.add("Shape", x, start=axis + 1)
        parts = [part for part in parts if isinstance(part, list) or part.values[0].size > 0]
        return self.add("Reshape", x, self.add("Concat", *parts, axis=0), allowzero=1)

    def step_expand(self, x):
        shape = [self.random.choice([1, 3]) if x.fixed(axis) == 1 else 1 for axis in range(x.rank)]
        return self.add("Expand", x, self.random.choice([[], [2]]) + shape)

    def step_slice(self, x):
        step = self.random.choice([1, 1, 2, 3, -1, -2])
        start, end = self.random.choice([0, 0, 1, -3]), self.random.choice([2**63 - 1, 2**63 - 1, -1, 4])
        if step < 0:
            start, end = self.random.choice([-1, 3]), self.random.choice([-(2**63), 0])
        return self.add("Slice", x, [start], [end], [self.axis(x)], [step])

    def step_pad(self, x):
        mode = (
            self.random.choice(["constant", "constant", "edge", "wrap"]) if x.is_never_empty() else "constant"
        )
        pads = [self.random.choice([0, 0, 0, 1, 2]) for _ in range(2 * x.rank)]
        return self.add("Pad", x, pads, np.float32(self.random.choice([0, 1.5])), mode=mode)

    def step_concat(self, x):
        axis = self.random.randrange(x.rank)
        others = [other for other in range(x.rank) if other != axis]
        fitting = [y for y in self.pool if y.rank == x.rank and all(y.sizes(i) == x.sizes(i) for i in others)]
        return self.add("Concat", x, *self.random.choices(fitting, k=self.random.randint(1, 2)), axis=axis)

    def step_gather(self, x):
        axis = self.axis(x)
        if not x.is_never_empty():
            return None
        limit = min(x.sizes(axis))
        indices = np.array([self.random.randrange(-limit, limit) for _ in range(4)])
        return self.add(
            "Gather", x, self.random.choice([indices, indices[0], indices.reshape(2, 2)]), axis=axis
        )

    def step_reduce(self, x):
        name = self.random.choice(["ReduceMean", "ReduceMax", "ReduceMin", "ReduceSum", "ReduceL2"])
        axes = self.random.sample(range(x.rank), self.random.randint(1, min(x.rank, 2)))
        return self.add(
            name if x.is_never_empty() else "ReduceSum", x, axes, keepdims=self.random.randint(0, 1)
        )

    def step_cumulate(self, x):
        return (
            self.add("CumSum", x, self.axis(x), reverse=self.random.randint(0, 1))
            if x.is_never_empty()
            else None
        )

    def step_softmax(self, x):
        name = self.random.choice(["Softmax", "LogSoftmax"])
        return self.add(name, self.add("Tanh", x), axis=self.axis(x)) if x.is_never_empty() else None

    def step_layer_norm(self, x):
        if not x.fixed(-1) or not x.is_never_empty():
            return None
        affine = self.weight(x.fixed(-1)), self.weight(x.fixed(-1))
        return self.add("LayerNormalization", self.add("Tanh", x), *affine, epsilon=0.05)

    def step_batch_norm(self, x):
        if x.rank < 2 or not x.fixed(1):
            return None
        scale, bias, mean = (self.weight(x.fixed(1)) for _ in range(3))
        return self.add(
            "BatchNormalization", x, scale, bias, mean, np.linspace(0.5, 2, x.fixed(1), dtype=np.float32)
        )

    def step_linear(self, x):
        depth, width = x.fixed(-1), self.random.choice(FIXED)
        if depth is None:
            return None
        y = self.add("MatMul", x, self.weight(depth, width, depth=depth))
        return self.add("Add", y, self.weight(width)) if self.random.random() < 0.6 else y

    def step_attention(self, x):
        if x.rank < 2 or not x.fixed(-1) or not x.is_never_empty():
            return None
        x, depth, width = self.add("Tanh", x), x.fixed(-1), self.random.choice([3, 8, 16])
        q, k, v = (self.add("MatMul", x, self.weight(depth, width, depth=depth)) for _ in range(3))
        keys = self.add("Transpose", k, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])
        if max(value.size * value.shape[-2] // width for value in q.values) > 100_000:
            return None
        scores = self.add("Mul", self.add("MatMul", q, keys), np.float32(width**-0.5))
        if self.random.random() < 0.5:
            scores = self.add("Add", scores, self.broadcasting_weight(scores))
        return self.add("MatMul", self.add("Softmax", scores), v)

    def step_convolve(self, x):
        if x.rank not in (3, 4) or not x.fixed(1) or not x.is_never_empty():
            return None
        channels, spatial = x.fixed(1), x.rank - 2
        group = self.random.choice([1, 1, channels])
        outputs = channels if group > 1 else self.random.choice(FIXED)
        size, stride = self.random.choice([1, 3]), self.random.choice([1, 1, 2])
        weights = self.weight(
            outputs, channels // group, *[size] * spatial, depth=channels // group * size**spatial
        )
        geometry = {"strides": [stride] * spatial, "pads": [size // 2] * 2 * spatial}
        return self.add("Conv", x, weights, self.weight(outputs), group=group, **geometry)

    def step_pool(self, x):
        if (
            x.rank != 4
            or not x.is_never_empty()
            or min(x.sizes(2) + x.sizes(3)) < 2
            or x.values[0].size > 2000
        ):
            return None
        return self.add(
            self.random.choice(["MaxPool", "AveragePool"]), x, kernel_shape=[2, 2], strides=[2, 2]
        )


@pytest.mark.parametrize("seed", range(int(os.environ.get("STOKER_RANDOM_GRAPHS", 150))))
def test_random_graph(seed, device):
    graph = RandomGraph(seed)
    engine = build(graph.model(), device)
    for run in range(len(graph.runs)):
        outputs = engine.run({x.name: x.values[run] for x in graph.inputs})
        # A sum is as accurate as its largest terms allow, however small it comes out.
        largest = max(np.abs(x.values[run]).max(initial=1) for x in graph.pool)
        expected = [y.values[run] for y in graph.outputs]
        assert_close([y / largest for y in outputs.values()], [y / largest for y in expected], 2e-5)
