"""The cache of compiled kernels, on a function that is quick to compile."""

import sys

import numba
import numpy as np
import pytest
from numba.core import config

from skda import MultiTaxonTester, datasets
from skda._kernels import ahead
from skda._kernels.jit import kernel


def double(x):
    return 2 * x


def was_compiled():
    """Whether a new process would have to compile it."""
    compiled = kernel(double)
    assert compiled(2.0) == 4.0
    return bool(compiled.stats.cache_misses)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path / "chosen"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user"))
    assert kernel(double)._cache.needs_filling()
    assert was_compiled()
    assert not kernel(double)._cache.needs_filling()
    return tmp_path / "chosen"


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_truncated_file_is_compiled_again_and_replaced(folder, suffix, kept):
    (path,) = folder.rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    assert was_compiled()
    assert not was_compiled()


def test_a_folder_that_cannot_be_written_to_is_still_read(folder, monkeypatch):
    def refuse(*args, **kwargs):
        raise PermissionError

    monkeypatch.setattr("tempfile.TemporaryFile", refuse)
    assert not was_compiled()
    assert kernel(double)(np.int64(2)) == 4  # nowhere to save this one, which is no error


def test_a_change_to_any_kernel_file_outdates_the_cache(folder, monkeypatch):
    monkeypatch.setattr("skda._kernels.cache._source_stamp", lambda: b"another version")
    assert was_compiled()


def test_what_is_compiled_ahead_is_what_the_default_test_calls(monkeypatch):
    called = {}
    for name in ahead.NEEDED:
        compiled = ahead.find_kernel(name)

        def record(*arguments, name=name, compiled=compiled):
            called.setdefault(name, set()).add(tuple(map(numba.typeof, arguments)))
            return compiled(*arguments)

        for module in [module for key, module in sys.modules.items() if key.startswith("skda.")]:
            if vars(module).get(name) is compiled and "_kernels" not in module.__name__:
                monkeypatch.setattr(module, name, record)
    MultiTaxonTester(variable="group", covariates=["age"]).fit(datasets.make_case_control_study())
    assert called == {name: {needed.arguments} for name, needed in ahead.NEEDED.items()}
