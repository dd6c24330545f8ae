"""The commands on PyTorch's files."""

import numpy as np
import pytest
import torch


@pytest.fixture(params=["traced.pt", "exported.pt2"])
def model(request, cli):
    """Its file, and what it gives for x.npy."""
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(4, 2).eval(), torch.from_numpy(np.load("x.npy"))
    if request.param.endswith(".pt"):
        torch.jit.trace(layer, x).save(request.param)
    else:
        torch.export.save(torch.export.export(layer, (x,)), request.param)
    return request.param, layer(x).detach().numpy()


def test_run_check_and_bench(cli, model, device):
    file, expected = model
    flags = [file, "--device", device, "--input", "x.npy"]
    (output,) = cli.json("run", *flags, "--output-dir", "out")["outputs"]
    np.testing.assert_allclose(np.load(output["file"]), expected, rtol=1e-5, atol=1e-6)
    assert cli.json("check", *flags)["passed"]
    assert cli.json("bench", *flags, "--runs", 1, "--warm-up", 0)["shapes"] == {"input": [3, 4]}
