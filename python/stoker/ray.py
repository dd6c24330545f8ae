"""A batch predictor for Ray Data, and a deployment with dynamic batching for Ray Serve.

Both take a plan, which Ray's object store carries to the workers. So each worker runs the same kernels, and
needs neither the model nor a shared file system. Ray does all the distribution.
"""

import asyncio
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import ray
from numpy.typing import ArrayLike, NDArray
from ray import serve
from ray.data import ActorPoolStrategy, Dataset
from starlette.requests import Request
from starlette.responses import JSONResponse

import stoker

Plan: TypeAlias = stoker.Engine | bytes | str | os.PathLike[str]
Arrays: TypeAlias = dict[str, NDArray[Any]]

__all__ = ["Predictor", "deployment", "predict"]


class Predictor:
    """Runs batches of any length on one engine. `Dataset.map_batches` makes one in each worker.

    `columns` names the column of each input that has another name. The columns in `keep` pass through.
    """

    def __init__(
        self,
        plan: "Plan | ray.ObjectRef[bytes]",
        *,
        columns: Mapping[str, str] | None = None,
        keep: Sequence[str] = (),
        threads: int = 0,
    ) -> None:
        content = ray.get(plan) if isinstance(plan, ray.ObjectRef) else _bytes_of(plan)
        self.engine = stoker.load(content, threads=threads)
        _require_rows(self.engine, keep)
        _require_inputs(self.engine, columns or {})
        self._columns = {x.name: (columns or {}).get(x.name, x.name) for x in self.engine.inputs}
        self._keep = keep
        self._least, self._most = _batch_range(self.engine)

    def __call__(self, batch: Mapping[str, NDArray[Any]]) -> Arrays:
        _require_columns([*self._columns.values(), *self._keep], list(batch))
        inputs = {name: batch[column] for name, column in self._columns.items()}
        most = self._most
        parts = [
            self._run({name: rows[start : start + most] for name, rows in inputs.items()})
            for start in range(0, max(len(next(iter(inputs.values()))), 1), most)
        ]
        outputs = (
            parts[0] if len(parts) == 1 else {y: np.concatenate([p[y] for p in parts]) for y in parts[0]}
        )
        return {column: batch[column] for column in self._keep} | outputs

    def _run(self, inputs: Arrays) -> Arrays:
        count = len(next(iter(inputs.values())))
        if count < (least := self._least):
            # Real rows are repeated, since zeros might fail a check in the model.
            inputs = {name: np.resize(rows, (least, *rows.shape[1:])) for name, rows in inputs.items()}
        outputs = self.engine.run(inputs)
        for name, rows in outputs.items():
            if len(rows) != max(count, least):
                raise _refusal(f'output "{name}" has {len(rows)} rows for a batch of {max(count, least)}')
        return {name: rows[:count] for name, rows in outputs.items()}


def predict(
    dataset: Dataset,
    plan: Plan,
    *,
    batch_size: int | None = None,
    workers: int | None = None,
    threads: int = 1,
    columns: Mapping[str, str] | None = None,
    keep: Sequence[str] = (),
    **options: Any,
) -> Dataset:
    """Gives a row of outputs for each row of `dataset`. `options` go to `Dataset.map_batches`.

    Each worker takes `threads` CPUs, and a GPU if the plan is for one. Ray chooses their number by default.
    """
    content = _bytes_of(plan)
    info = stoker.inspect(content)
    _require_rows(info, keep)
    _require_inputs(info, columns or {})
    settings: dict[str, Any] = {"compute": ActorPoolStrategy(size=workers), **_resources(info, threads)}
    return dataset.map_batches(
        Predictor,
        fn_constructor_args=[ray.put(content)],
        fn_constructor_kwargs={"columns": columns, "keep": keep, "threads": threads},
        batch_size=batch_size or _largest_batch(info),
        **settings | options,
    )


def deployment(
    plan: Plan,
    *,
    max_batch_size: int | None = None,
    batch_wait_seconds: float = 0.002,
    threads: int = 1,
    **options: Any,
) -> serve.Application:
    """An application for `serve.run`, with an engine in each replica. `options` go to `serve.deployment`.

    A request is one sample: a dict of inputs with no batch dimension, by the handle or as JSON over HTTP.
    """
    content = _bytes_of(plan)
    info = stoker.inspect(content)
    _require_rows(info)
    batch_size = max_batch_size or _largest_batch(info)
    settings: dict[str, Any] = {"name": "Stoker", "max_ongoing_requests": 2 * batch_size, **options}
    settings["ray_actor_options"] = _resources(info, threads) | options.get("ray_actor_options", {})
    # Ray would fetch a bare reference on the way, and keep the bytes for the replica's lifetime.
    return serve.deployment(**settings)(_Replica).bind(
        [ray.put(content)], batch_size, batch_wait_seconds, threads
    )


class _Replica:
    def __init__(
        self, plan: "list[ray.ObjectRef[bytes]]", batch_size: int, wait: float, threads: int
    ) -> None:
        self._predictor = Predictor(plan[0], threads=threads)
        self._inputs = self._predictor.engine.inputs
        batcher: Any = self._run_together
        batcher.set_max_batch_size(batch_size)
        batcher.set_batch_wait_timeout_s(wait)

    async def __call__(self, request: Request | Mapping[str, ArrayLike]) -> JSONResponse | Arrays:
        if not isinstance(request, Request):
            return await self._answer(request)
        try:
            outputs = await self._answer(await request.json())
        except (stoker.Error, ValueError) as error:
            is_callers = getattr(error, "code", "invalid_argument") in {"invalid_argument", "run_failed"}
            return JSONResponse({"error": str(error)}, status_code=400 if is_callers else 500)
        return JSONResponse({name: _to_json(array) for name, array in outputs.items()})

    async def _answer(self, request: object) -> Arrays:
        if not isinstance(request, Mapping):
            raise _refusal(f"a request must be a dict of inputs by name, not a {type(request).__name__}")
        _require_columns([x.name for x in self._inputs], list(request))
        result = await self._run_together({x.name: _to_sample(request[x.name], x) for x in self._inputs})
        if isinstance(result, stoker.Error):
            raise result
        return result

    @serve.batch
    async def _run_together(self, samples: list[Arrays]) -> list[Arrays | stoker.Error]:
        return await asyncio.to_thread(self._run_by_shape, samples)

    def _run_by_shape(self, samples: list[Arrays]) -> list[Arrays | stoker.Error]:
        groups = defaultdict(list)
        for index, sample in enumerate(samples):
            groups[tuple(array.shape for array in sample.values())].append(index)
        results: dict[int, Arrays | stoker.Error] = {}
        for indices in groups.values():
            results.update(zip(indices, self._run_alike([samples[index] for index in indices]), strict=True))
        return [results[index] for index in range(len(samples))]

    def _run_alike(self, samples: list[Arrays]) -> list[Arrays | stoker.Error]:
        try:
            outputs = self._predictor(
                {name: np.stack([each[name] for each in samples]) for name in samples[0]}
            )
        except stoker.Error as error:
            # One bad sample must not fail those that came with it.
            return [error] if len(samples) == 1 else [self._run_alike([each])[0] for each in samples]
        return [{name: rows[index] for name, rows in outputs.items()} for index in range(len(samples))]


def _bytes_of(plan: Plan) -> bytes:
    if isinstance(plan, stoker.Engine):
        return plan.serialize()
    return plan if isinstance(plan, bytes) else Path(plan).read_bytes()


def _refusal(message: str) -> stoker.Error:
    error = stoker.Error(message)
    error.code = "invalid_argument"
    return error


def _require_rows(info: stoker.PlanInfo, keep: Sequence[str] = ()) -> None:
    if not info.inputs:
        raise _refusal("the plan has no inputs")
    if info.has_state:
        raise _refusal(
            "the plan has state, which would pass between rows that have nothing to do with each other"
        )
    for binding in info.bindings:
        if not binding.shape or binding.shape[0] not in {-1, info.batch[0]}:
            raise _refusal(
                f'"{binding.name}" has the shape {binding.shape}, which does not start with the batch'
            )
        if not binding.is_input and binding.name in keep:
            raise _refusal(f'"{binding.name}" is both an output and a column to keep')


def _require_columns(needed: list[str], given: list[str]) -> None:
    if missing := [name for name in needed if name not in given]:
        raise _refusal(f"{missing} must be given, but there are only {given}")


def _require_inputs(info: stoker.PlanInfo, columns: Mapping[str, str]) -> None:
    names = [x.name for x in info.inputs]
    if unknown := [name for name in columns if name not in names]:
        raise _refusal(f"columns names {unknown}, but the plan's inputs are {names}")


def _batch_range(info: stoker.PlanInfo) -> tuple[int, int]:
    """The numbers of rows that every input takes."""
    least, most = max(x.range[0][0] for x in info.inputs), min(x.range[2][0] for x in info.inputs)
    if least > most:
        raise _refusal("there is no batch size that all of the plan's inputs take")
    return least, most


def _largest_batch(info: stoker.PlanInfo) -> int:
    _, most = _batch_range(info)
    return most if most != np.iinfo(np.int64).max else 32


def _resources(info: stoker.PlanInfo, threads: int) -> dict[str, Any]:
    if threads < 1:
        raise _refusal(f"threads is {threads}, and must be 1 or more")
    return {"num_cpus": threads, "num_gpus": int(info.target != "cpu")}


def _to_sample(value: ArrayLike, binding: stoker.Binding) -> NDArray[Any]:
    """JSON's numbers have no width, so they take the input's type. Only floats may be rounded on the way."""
    dtype = stoker.Tensor.empty((), binding.dtype).numpy().dtype
    try:
        given = np.asarray(value)
    except ValueError as error:
        raise _refusal(f'input "{binding.name}" is not an array: {error}') from None
    if given.dtype == dtype or given.dtype.kind in "biuf":
        with np.errstate(invalid="ignore"):
            sample = given.astype(dtype, copy=False)
        if dtype.kind not in "biu" or np.array_equal(sample, given):
            return sample
    raise _refusal(f'input "{binding.name}" must hold {binding.dtype}, which these values are not')


def _to_json(array: NDArray[Any]) -> Any:
    """JSON has no NaN or infinity, so those become null."""
    if array.dtype.kind in "biu":
        return array.tolist()
    values = np.asarray(array, np.float64)
    is_finite = np.isfinite(values)
    return (
        values.tolist()
        if is_finite.all()
        else np.where(is_finite, values.astype(object), np.array(None)).tolist()
    )
