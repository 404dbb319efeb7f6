"""The cache of compiled kernels, on a function that is quick to compile."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import skda
from skda._kernels import cache
from skda._kernels.jit import kernel

FACTOR = 2


def scale(x):
    return FACTOR * x


def was_compiled():
    """Whether a new process would have to compile it."""
    compiled = kernel(scale)
    assert compiled(2.0) == 2.0 * FACTOR
    return bool(compiled.stats.cache_misses)


def refuse(*args, **kwargs):
    raise OSError("No space left on device")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The folder beside the sources, which holds the kernel."""
    monkeypatch.setattr(cache, "_BESIDE_SOURCES", tmp_path / "installed")
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.delenv("NUMBA_BOUNDSCHECK", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user"))
    assert kernel(scale).files.need_filling()
    assert was_compiled()
    assert not kernel(scale).files.need_filling()
    return tmp_path / "installed"


def test_a_damaged_file_is_compiled_again_and_replaced(folder):
    (path,) = folder.iterdir()
    whole = path.read_bytes()
    middle = len(whole) // 2
    for damaged in (b"", whole[:middle], whole[:middle] + b"\xff" * 64 + whole[middle + 64 :]):
        path.write_bytes(damaged)
        assert was_compiled()
        assert not was_compiled()


def test_a_folder_that_cannot_be_written_to_is_still_read(folder, monkeypatch):
    monkeypatch.setattr(Path, "write_bytes", refuse)
    assert not was_compiled()
    assert kernel(scale)(np.int64(2)) == 4  # nowhere to save this one, which is no error


def test_changed_sources_never_get_the_old_kernel_even_after_a_failed_write(folder, monkeypatch):
    monkeypatch.setattr(cache, "_source_stamp", lambda: "changed")
    monkeypatch.setitem(globals(), "FACTOR", 3)
    with monkeypatch.context() as full_disk:
        full_disk.setattr(Path, "replace", refuse)
        assert was_compiled()
    assert was_compiled()
    assert not was_compiled()
    assert ["changed" in path.name for path in folder.iterdir()] == [True]


def test_a_chosen_folder_takes_new_kernels_and_hides_no_installed_one(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "chosen"))
    assert not kernel(scale).files.need_filling()
    assert not was_compiled()
    kernel(scale)(np.int64(2))
    assert len(list((tmp_path / "chosen").rglob("*.kernel"))) == len(list(folder.iterdir())) == 1


def test_checking_bounds_takes_no_kernel_that_was_compiled_without(folder, monkeypatch):
    monkeypatch.setenv("NUMBA_BOUNDSCHECK", "1")
    assert was_compiled()


WITHOUT_INTERNALS = """
import numpy as np
from numba.core import caching

hidden = vars(caching).pop("NullCache")
from skda._kernels import ahead, jit
caching.NullCache = hidden  # this release of numba still needs it
from skda.cli._compiling import compile_notice

@jit.inline
def part(x):
    return x.sum()

@jit.kernel
def total(x):
    return part(x)

with compile_notice(), ahead.compiling_ahead(2) as finish:
    finish()
    print(total(np.ones(3)), total.files)
"""


def test_without_a_private_name_kernels_run_on_numbas_cache(tmp_path):
    (script := tmp_path / "script.py").write_text(WITHOUT_INTERNALS)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, env=environment)
    assert done.stdout == "3.0 None\n", done.stderr
    assert list(tmp_path.rglob("*total*.nbc"))


def test_one_module_holds_numbas_private_names():
    sources = Path(skda.__file__).parent.rglob("*.py")
    private = re.compile(r"numba\.core|\b_nrt\b|\._cache\b")
    assert [path.name for path in sources if private.search(path.read_text("utf-8"))] == ["internals.py"]


def test_the_stamp_covers_all_compiled_code():
    sources = Path(skda.__file__).parent.rglob("*.py")
    compiled = re.compile(r"^@(kernel|small|\w*inline)$", re.MULTILINE)
    with_kernels = {path for path in sources if compiled.search(path.read_text("utf-8"))}
    assert any("tobit" in path.parts for path in with_kernels)
    assert with_kernels <= set(cache.kernel_sources())


def test_a_methods_kernels_import_only_stamped_code():
    allowed = re.compile(r"math|numpy|skda\._arrays|skda\.[\w.]*kernels\.\w+")
    for path in cache.kernel_sources():
        if "_methods" in path.parts:
            for module in re.findall(r"^(?:from|import) (\S+)", path.read_text("utf-8"), re.MULTILINE):
                assert allowed.fullmatch(module), f"{path} imports {module}"
