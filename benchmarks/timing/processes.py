"""Run whole programs, by default in an empty folder."""

import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import matplotlib


def run_python(*arguments, environment, status=0, cwd=None):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, env=environment, cwd=cwd or folder, capture_output=True, text=True)
    if done.returncode != status:
        output = done.stdout[-2000:] + done.stderr
        raise RuntimeError(f"{' '.join(command)} ended with status {done.returncode}:\n{output}")


def run_skda(*arguments, environment, status=0):
    run_python("-m", "skda", *arguments, environment=environment, status=status)


def without_kernels(environment, folder):
    """Run a copy of the package that has no compiled kernels. Fonts and bytecode stay cached."""
    package = Path(find_spec("skda").origin).parent
    shutil.copytree(package, Path(folder, "copy", "skda"), ignore=shutil.ignore_patterns("*.kernel"))
    return environment | {
        "PYTHONPATH": str(Path(folder, "copy")),
        "PYTHONSAFEPATH": "1",
        "NUMBA_CACHE_DIR": str(Path(folder, "numba")),
        "XDG_CACHE_HOME": str(Path(folder, "user")),
        "MPLCONFIGDIR": matplotlib.get_cachedir(),
    }
