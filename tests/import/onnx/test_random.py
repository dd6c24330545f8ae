"""The random operators, by their distributions."""

import numpy as np
import pytest

from onnx_checks import build, floats, from_text, one_node, run

COUNT = 40_000
# Five standard errors of a mean of COUNT values whose deviation is 1.
MARGIN = 5 / np.sqrt(COUNT)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_uniform(dtype, device):
    (x,) = run(*one_node("RandomUniformLike", np.zeros(COUNT, dtype), low=2.0, high=6.0), device)
    assert x.dtype == dtype
    assert 2 <= x.min() <= x.max() <= 6
    assert np.abs(np.sort(x) - np.linspace(2, 6, COUNT)).max() < 2 * MARGIN
    assert abs(np.corrcoef(x[1:], x[:-1])[0, 1]) < MARGIN


def test_normal(device):
    (x,) = run(*one_node("RandomNormal", shape=[COUNT], mean=1.0, scale=3.0), device)
    z = (x - 1) / 3
    assert abs(z.mean()) < MARGIN
    assert abs(z.std() - 1) < MARGIN
    assert abs((np.abs(z) < 1).mean() - 0.6827) < MARGIN / 2


def test_bernoulli(device):
    chances = floats(0, 0.2, 0.7, 1)
    (x,) = run(*one_node("Bernoulli", np.tile(chances, (COUNT, 1))), device)
    assert set(np.unique(x)) == {0, 1}
    np.testing.assert_allclose(x.mean(axis=0), chances, atol=MARGIN / 2)


def test_multinomial(device):
    chances = floats(0.1, 0, 0.6, 0.3, 0)
    with np.errstate(divide="ignore"):
        (x,) = run(*one_node("Multinomial", np.log(chances)[None] + 5, sample_size=COUNT), device)
    assert set(np.unique(x)) == {0, 2, 3}
    np.testing.assert_allclose(np.bincount(x[0], minlength=5) / COUNT, chances, atol=MARGIN / 2)


def test_dropout_in_training(device):
    y, mask = run(*one_node("Dropout", np.ones(COUNT, np.float32), np.float32(0.75), True, outputs=2), device)
    assert abs(mask.mean() - 0.25) < MARGIN / 2
    np.testing.assert_array_equal(y, mask * 4)


def test_a_seed_decides_the_numbers_on_every_device(device):
    def draw(seed, on):
        return run(*one_node("RandomUniformLike", np.zeros(100, np.float32), seed=seed), on)[0].tolist()

    assert draw(1.0, device) == draw(1.0, "cpu") != draw(2.0, device)


def test_nodes_calls_and_iterations_draw_different_numbers(device):
    model = from_text("""
        g (int64 trips) => (all) {
            a = RandomUniform<shape = [1, 4]>()
            b = RandomUniform<shape = [1, 4]>()
            c = local.Noise()
            d = local.Noise()
            rows = Loop(trips, "") <body = body (int64 i, bool on) => (bool next, float[4] row) {
                next = Identity(on)
                row = RandomUniform<shape = [4]>()
            }>
            all = Concat<axis = 0>(a, b, c, d, rows)
        }
        <domain: "local", opset_import: ["": 21]>
        Noise () => (y) { y = RandomUniform<shape = [1, 4]>() }""")
    assert len(np.unique(build(model, device)(np.array(3)))) == 7 * 4
