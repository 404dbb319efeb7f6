"""Compiling on idle cores. Run as a script, this file writes the list of the default test's kernels."""

import json
import signal
import subprocess
import sys
import time

import numba
import pytest

from skda import MultiTaxonTester, datasets
from skda._kernels import ahead
from skda._kernels.jit import KERNEL_OPTIONS


def spelled(argument):
    kind = numba.typeof(argument)
    return f"{kind.dtype}:{kind.ndim}" if isinstance(kind, numba.types.Array) else str(kind)


def called_by_default():
    """The kernels that a default fit calls, with their arguments' types."""
    called = set()

    def recording(kernel):
        def record(*arguments):
            name = f"{kernel.__module__}.{kernel.__name__}"
            called.add((name, " ".join(map(spelled, arguments))))
            return kernel(*arguments)

        return record

    tester = MultiTaxonTester(variable="group", covariates=["age"])
    with pytest.MonkeyPatch.context() as patch:
        for key, module in list(sys.modules.items()):
            if key.startswith("skda.") and "kernels" not in key:
                for name, item in list(vars(module).items()):
                    if numba.extending.is_jitted(item):
                        patch.setattr(module, name, recording(item))
        tester.fit(datasets.make_case_control_study())
    return called


def test_what_is_compiled_ahead_is_what_the_default_test_calls():
    listed = {(name, arguments) for name, (_, arguments) in ahead.NEEDED.items()}
    assert called_by_default() == listed, f"Run: python {__file__}"


def test_an_outdated_list_stops_nothing(monkeypatch):
    needed = {"skda.gone.kernel": (1.0, "float64"), next(iter(ahead.NEEDED)): (1.0, "")}
    monkeypatch.setattr(ahead, "NEEDED", needed)
    assert not ahead._is_missing("skda.gone.kernel")
    ahead._compile(list(needed)[1:])


# The worker compiles for ever. It shares the main process's error stream, which ends when both have.
MAIN = """
import subprocess, sys, time
worker = '''
import sys, time
from skda._kernels import ahead
ahead._compile = lambda names: (print("compiling", file=sys.stderr, flush=True), time.sleep(100))
ahead._work([])
'''
from skda._kernels import ahead
ahead.Popen = lambda command, stderr, **rest: subprocess.Popen([sys.executable, "-c", worker], **rest)
ahead._is_missing = lambda name: True
with ahead.compiling_ahead(2):
    time.sleep(100)
"""


def test_a_worker_ends_with_the_main_process():
    main = subprocess.Popen([sys.executable, "-c", MAIN], stderr=subprocess.PIPE, text=True)
    assert main.stderr.readline() == "compiling\n"
    main.send_signal(signal.SIGTERM)
    assert main.communicate(timeout=50) == (None, "")


def test_a_worker_that_hangs_is_not_waited_for(monkeypatch):
    hanging = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(100)"])
    monkeypatch.setattr(ahead, "_start_worker", lambda names: hanging)
    monkeypatch.setattr(ahead, "_is_missing", lambda name: True)
    monkeypatch.setattr(ahead, "_compile", lambda names: None)
    monkeypatch.setattr(ahead, "_LONGEST_WAIT", 0.1)
    with ahead.compiling_ahead(2) as finish:
        finish()
        assert hanging.poll() is None
    assert hanging.poll() is not None


def seconds_to_compile(name, arguments):
    uncached = numba.njit(**KERNEL_OPTIONS)(ahead._find_kernel(name).py_func)
    start = time.process_time()
    uncached.compile(tuple(map(ahead.argument_type, arguments.split())))
    return round(time.process_time() - start, 1)


if __name__ == "__main__":
    if any(map(ahead._is_missing, ahead.NEEDED)):
        raise SystemExit("Run `skda compile` first. Kernels that are compiled twice here would seem cheap.")
    numba.njit(lambda: 0)()  # the compiler's start-up is no kernel's cost
    rows = [(seconds_to_compile(name, arguments), name, arguments) for name, arguments in called_by_default()]
    lines = [f'"{name}": {json.dumps([seconds, types])}' for seconds, name, types in sorted(rows)[::-1]]
    ahead.LIST.write_text("{\n" + ",\n".join(lines) + "\n}\n")
