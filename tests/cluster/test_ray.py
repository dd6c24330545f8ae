import json
import os
import signal
import socket
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import ray
import torch
from ray import serve

import stoker.ray
from manual import code_of
from programs import ROOT
from script_checks import saved
from small_models import affine, affine_case, assert_same, from_text


def affine_engine(least, most):
    widths = {"x": 4, "offset": 3}
    shapes = {name: [(least, width), (most, width), (most, width)] for name, width in widths.items()}
    return stoker.build(affine(), device="cpu", shapes=shapes)


@pytest.mark.parametrize("batches", [(1, 8), (4, 4), (3, 5)])
@pytest.mark.parametrize("rows", [0, 1, 4, 11])
def test_a_predictor_takes_any_number_of_rows(batches, rows):
    inputs, expected = affine_case(rows)
    predictor = stoker.ray.Predictor(affine_engine(*batches), columns={"x": "features"}, keep=["id"])
    batch = {"id": np.arange(rows), "features": inputs["x"], "offset": inputs["offset"]}
    assert_same(predictor(batch), {"id": np.arange(rows)} | expected)


def test_a_predictor_keeps_to_every_inputs_range():
    model = from_text("g (float[n] a, float[m] b) => (float[n] y) { y = Add(a, b) }").SerializeToString()
    engine = stoker.build(model, device="cpu", shapes={"a": [(1,), (2,), (8,)], "b": [(2,), (2,), (3,)]})
    a = np.arange(7, dtype="f4")
    assert_same(stoker.ray.Predictor(engine)({"a": a, "b": a}), {"y": 2 * a})


def test_a_predictor_refuses_a_plan_with_state():
    class Counter(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.total = torch.zeros(2)

        def forward(self, x):
            self.total = self.total + x
            return self.total * 2

    engine = stoker.build(saved(torch.jit.script(Counter())), device="cpu", shapes={"x": (2,)})
    with pytest.raises(stoker.Error, match="has state"):
        stoker.ray.Predictor(engine)


def test_a_predictor_refuses_what_has_no_rows():
    with pytest.raises(stoker.Error, match=r"\['offset'\] must be given"):
        stoker.ray.Predictor(affine_engine(1, 8))({"x": np.zeros((1, 4), "f4")})
    with pytest.raises(stoker.Error, match="both an output and a column"):
        stoker.ray.Predictor(affine_engine(1, 8), keep=["y"])
    with pytest.raises(stoker.Error, match=r"columns names \['X'\]"):
        stoker.ray.Predictor(affine_engine(1, 8), columns={"X": "features"})
    with pytest.raises(stoker.Error, match="is not an array"):
        stoker.ray._to_sample([[1], [2, 3]], SimpleNamespace(name="x", dtype="fp32"))
    total = from_text("g (float[n, 2] x) => (float y) { y = ReduceSum<keepdims = 0>(x) }")
    with pytest.raises(stoker.Error, match="does not start with the batch"):
        stoker.ray.Predictor(stoker.build(total.SerializeToString(), device="cpu"))
    with pytest.raises(stoker.Error, match="not a Stoker plan"):
        stoker.ray.Predictor(affine())


@pytest.mark.parametrize(
    ("name", "numpy_name"),
    [("bf16", "bfloat16"), ("fp8_e8m0", "float8_e8m0fnu"), ("fp4_e2m1", "float4_e2m1fn")],
)
def test_a_requests_numbers_take_a_narrow_type(name: str, numpy_name: str) -> None:
    sample = stoker.ray._to_sample([1, 2], SimpleNamespace(name="x", dtype=name))
    assert (sample.dtype.name, sample.tolist()) == (numpy_name, [1, 2])


def in_order(dataset):
    batch = dataset.take_batch(10**6)
    order = np.argsort(batch["id"])
    return {name: rows[order] for name, rows in batch.items()}


def test_a_batch_job_survives_a_killed_worker(cluster, tmp_path):
    engine = affine_engine(1, 8)
    inputs = affine_case(403)[0]
    alone = stoker.ray.Predictor(engine)(inputs)
    rows = [{"id": i, "x": inputs["x"][i], "offset": inputs["offset"][i]} for i in range(403)]
    dataset = ray.data.from_items(rows, override_num_blocks=16)
    expected = {"id": np.arange(403)} | alone
    assert_same(in_order(stoker.ray.predict(dataset, engine, workers=2, keep=["id"])), expected)

    class KilledOnce(stoker.ray.Predictor):
        def __call__(self, batch):
            (tmp_path / f"node-{ray.get_runtime_context().get_node_id()}").touch()
            if 200 in batch["id"] and not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return super().__call__(batch)

    results = dataset.map_batches(
        KilledOnce,
        fn_constructor_args=[engine.serialize()],
        fn_constructor_kwargs={"keep": ["id"], "threads": 1},
        batch_size=8,
        compute=ray.data.ActorPoolStrategy(size=2),
        num_cpus=1,
    )
    assert_same(in_order(results), expected)
    assert (tmp_path / "killed").exists()
    assert len(list(tmp_path.glob("node-*"))) == 2


@pytest.fixture(scope="module")
def service(cluster):
    """Looks up ids of any length in a table of squares, and tells each sample how large its batch was."""
    model = from_text("""
        lookup (int64[batch, length] ids) => (float[batch, length] squares, int64[batch] company) {
            table = Constant<value = float[10] {0, 1, 4, 9, 16, 25, 36, 49, 64, 81}>()
            squares = Gather(table, ids)
            batch = Shape<end = 1>(ids)
            company = Expand(batch, batch)
        }""")
    engine = stoker.build(model.SerializeToString(), device="cpu", shapes={"ids": [(1, 1), (4, 3), (8, 5)]})
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    serve.start(proxy_location="HeadOnly", http_options={"host": "127.0.0.1", "port": port})
    yield serve.run(stoker.ray.deployment(engine, num_replicas=2, batch_wait_seconds=0.05)), port
    serve.shutdown()


def random_ids(count):
    random = np.random.default_rng(0)
    return [random.integers(0, 10, random.integers(2, 4)) for _ in range(count)]


def test_concurrent_requests_are_batched_and_a_bad_one_fails_alone(service):
    handle, _ = service
    requests = random_ids(200)
    requests[50] = np.array([1, 99])
    responses = [handle.remote({"ids": ids}) for ids in requests]
    with pytest.raises(stoker.Error, match="range"):
        responses.pop(50).result()
    del requests[50]
    results = [response.result() for response in responses]
    for ids, result in zip(requests, results, strict=True):
        np.testing.assert_array_equal(result["squares"], (ids**2).astype("f4"), strict=True)
    assert 1 < max(result["company"] for result in results) <= 8


def post(port, body):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(f"http://127.0.0.1:{port}/", body.encode(), timeout=60) as response:
            return response.status, json.load(response)
    except urllib.error.HTTPError as error:
        return error.code, json.load(error)


def test_concurrent_requests_over_http(service):
    requests = random_ids(64)
    with ThreadPoolExecutor(16) as pool:
        answers = pool.map(lambda ids: post(service[1], json.dumps({"ids": ids.tolist()})), requests)
    for ids, (status, answer) in zip(requests, answers, strict=True):
        assert (status, answer["squares"]) == (200, (ids**2).tolist())


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("not JSON", "Expecting value"),
        ("[1, 2]", "a dict"),
        ('{"tokens": [1]}', "ids"),
        ('{"ids": [1.5]}', "int64"),
        ('{"ids": "12"}', "int64"),
        ('{"ids": [1, 2, 3, 4, 5, 6]}', "1..5"),
    ],
)
def test_a_bad_request_names_its_cause(service, body, cause):
    status, answer = post(service[1], body)
    assert status == 400
    assert cause in answer["error"]


def test_the_manuals_code(service, monkeypatch):
    # Its deployment needs both of the cluster's CPUs.
    serve.delete("default")
    monkeypatch.chdir(ROOT)
    exec("\n".join(code_of("ray.md", "python")), {})
