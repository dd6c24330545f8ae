"""Runs each case in a process of its own, so that a crash or a GPU fault costs one result.

The processes are forked, which saves importing PyTorch again. So the parent must never touch the GPU.
"""

import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import TypeVar

import torch

from bench.case import Case, Result, Settings
from bench.trial import Trial

FORK = multiprocessing.get_context("fork")
T = TypeVar("T")


def call_in_child(function: Callable[[], T]) -> T:
    with ProcessPoolExecutor(1, FORK) as pool:
        return pool.submit(function).result()


def work(case: Case, settings: Settings, parent: Connection, parents_end: Connection) -> None:
    parents_end.close()  # So that the pipe breaks if the parent is killed.
    # Its neighbours have the other cores. One thread also makes every process create the same weights.
    torch.set_num_threads(1)
    try:
        trial = Trial(case, settings)
        parent.send(None)
        parent.recv()
        torch.set_num_threads(settings.threads)
        parent.send(trial.run())
    except Exception as error:
        parent.send(Result(case, failures=[f"{type(error).__name__}: {error}"]))


class Worker:
    def __init__(self, case: Case, settings: Settings, timeout: float) -> None:
        self.case, self.timeout = case, timeout
        self.pipe, other_end = FORK.Pipe()
        self.process = FORK.Process(target=work, args=(case, settings, other_end, self.pipe))
        self.process.start()
        other_end.close()

    def wait(self) -> Result | None:
        """None means that it is ready to be timed."""
        if not self.pipe.poll(self.timeout):
            self.stop()
            return Result(self.case, failures=[f"no answer in {self.timeout:g} s"])
        try:
            return self.pipe.recv()
        except (EOFError, ConnectionError):
            self.process.join()
            return Result(self.case, failures=[f"its process ended with status {self.process.exitcode}"])

    def measure(self) -> Result:
        with suppress(ConnectionError):  # If it has died meanwhile, `wait` says so.
            self.pipe.send(None)
        result = self.wait()
        assert result is not None
        return result

    def stop(self) -> None:
        self.process.kill()
        self.process.join()


def run_cases(cases: list[Case], settings: Settings, jobs: int, timeout: float) -> Iterator[Result]:
    """Prepares `jobs` cases at once, and then times them one by one while the rest sleep."""
    for first in range(0, len(cases), jobs):
        workers = [Worker(case, settings, timeout) for case in cases[first : first + jobs]]
        try:
            failures = [worker.wait() for worker in workers]
            for worker, failure in zip(workers, failures, strict=True):
                result = failure or worker.measure()
                worker.stop()
                yield result
        finally:
            for worker in workers:
                worker.stop()
