"""What a host process may do around Stoker. Each case runs in a process of its own."""

import subprocess
import sys

import numpy as np
import pytest

from onnx_checks import from_text

START = """import os, resource, signal, sys, threading, numpy as np, stoker
x = np.ones((256, 256), "f")
def build(threads=2): return stoker.build(sys.argv[1], device="cpu", threads=threads)
def megabytes(field):
    return int(open("/proc/self/statm").read().split()[field]) * resource.getpagesize() >> 20
"""


@pytest.fixture
def printed_by(tmp_path):
    text = "g (float[n, 256] x) => (float[n, 256] y) { y = MatMul(x, w) }"
    (model := tmp_path / "model.onnx").write_bytes(
        from_text(text, w=np.ones((256, 256), np.float32)).SerializeToString()
    )
    return lambda code: subprocess.check_output(
        [sys.executable, "-c", START + code, model], text=True, timeout=60
    ).split()


def test_both_sides_of_a_fork_run_on_threads(printed_by):
    code = """
engine = build()
engine(x)
if os.fork(): os.wait()
else: signal.alarm(20)
print(engine(x).min(), build()(x).max(), flush=True)"""
    assert printed_by(code) == ["256.0"] * 4


def test_threads_that_cannot_start_are_a_lack_of_memory(printed_by):
    code = """
engine = build(8)
before = resource.getrlimit(resource.RLIMIT_AS)
resource.setrlimit(resource.RLIMIT_AS, (megabytes(0) + 8 << 20, before[1]))
try: engine(x)
except stoker.Error as error: print(error.code, "threads" in str(error))
resource.setrlimit(resource.RLIMIT_AS, before)
print(engine(x).min())"""
    assert printed_by(code) == ["out_of_memory", "True", "256.0"]


def test_python_exits_while_a_daemon_thread_runs(printed_by):
    code = """
engine, started = build(1), threading.Event()
def serve():
    while engine(x) is not None: started.set()
threading.Thread(target=serve, daemon=True).start()
print(started.wait())"""
    assert printed_by(code) == ["True"]


def test_ctrl_c_ends_a_build_from_within_the_log_callback(printed_by):
    code = """
import time
signal.signal(signal.SIGINT, signal.default_int_handler)
messages = []
def listen(level, message):
    messages.append(message)
    if len(messages) == 3:
        time.sleep(0.2)
        signal.raise_signal(signal.SIGINT)
stoker.set_log_callback(listen, "progress")
try: build()
except KeyboardInterrupt: print(len(messages))"""
    assert printed_by(code) == ["3"]


def test_an_engine_lets_go_of_large_outputs(printed_by):
    code = """
engine = build(1)
outputs = [engine(np.zeros((40_000, 256), "f")) for _ in range(4)]
held = megabytes(1)
del outputs
for _ in range(1000): engine(x[:1])
print(held - megabytes(1) > 150)"""
    assert printed_by(code) == ["True"]
