"""The benchmark's models against PyTorch, by the benchmark's own rule."""

import pytest

from bench.case import Case, Settings
from bench.models import MODELS, Size
from bench.trial import Trial

SMALL = ["mobilenet_v2", "efficientnet_b0", "minilm_l6", "odd_channels"]


@pytest.fixture(scope="module")
def check(device, tmp_path_factory):
    cache = tmp_path_factory.mktemp("models")

    def run(model, precision, size, **settings):
        if device == "cpu" and precision != "fp32":
            pytest.skip("PyTorch's own error at this precision is measured on the GPU")
        result = Trial(
            Case(model, precision, size),
            Settings(device, cache, tune=False, seconds=0, peers=False, **settings),
        ).run()
        assert not result.failures
        assert result.is_accurate, f"errors {result.errors}, against PyTorch's own {result.pytorch_errors}"

    return run


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize(
    "model", [name if name in SMALL else pytest.param(name, marks=pytest.mark.models) for name in MODELS]
)
def test_static(check, model, precision):
    check(model, precision, Size())


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("exporter", ["torchscript", "dynamo"])
@pytest.mark.parametrize("model", ["minilm_l6", "odd_channels"])
def test_dynamic(check, model, exporter, precision):
    check(model, precision, Size(batch=3, length=77), shapes="range", exporter=exporter)
