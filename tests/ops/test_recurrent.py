import numpy as np
import pytest

from onnx_checks import assert_as_onnxruntime, make_dynamic, normal, one_node

BATCH, FEATURES, HIDDEN = 3, 4, 5
LAYERS = {
    "rnn": ("RNN", 1, {}),
    "gru": ("GRU", 3, {}),
    "gru_resetting_after": ("GRU", 3, {"linear_before_reset": 1}),
    "lstm": ("LSTM", 4, {}),
    "lstm_coupled": ("LSTM", 4, {"input_forget": 1}),
    "lstm_clipped": ("LSTM", 4, {"clip": 0.4}),
}


def layer(op_type, gates, steps, direction, **attributes):
    count = 2 if direction == "bidirectional" else 1
    rows = gates * HIDDEN
    inputs = [
        normal(steps, BATCH, FEATURES),
        normal(count, rows, FEATURES) / 2,
        normal(count, rows, HIDDEN) / 2,
        normal(count, 2 * rows),
        np.array([steps, 1, steps - 1], np.int32),
        normal(count, BATCH, HIDDEN),
    ]
    if op_type == "LSTM":
        inputs += [normal(count, BATCH, HIDDEN, seed=1), normal(count, 3 * HIDDEN)]
    outputs = 3 if op_type == "LSTM" else 2
    return one_node(op_type, *inputs, outputs=outputs, hidden_size=HIDDEN, direction=direction, **attributes)


@pytest.mark.parametrize("kind", LAYERS)
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
def test_unrolled_and_looping(kind, direction, device):
    op_type, gates, attributes = LAYERS[kind]
    assert_as_onnxruntime(*layer(op_type, gates, 3, direction, **attributes), device)
    model, feeds = layer(op_type, gates, 19, direction, **attributes)
    assert_as_onnxruntime(make_dynamic(model), feeds, device)


def test_activations_take_their_parameters_in_turn(device):
    activations = ["HardSigmoid", "Tanh", "Sigmoid", "LeakyRelu"]
    case = layer(
        "GRU",
        3,
        4,
        "bidirectional",
        activations=activations,
        activation_alpha=[0.3, 0.1],
        activation_beta=[0.4],
    )
    assert_as_onnxruntime(*case, device)
