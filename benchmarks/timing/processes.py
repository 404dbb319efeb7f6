"""Run whole programs, by default in an empty folder."""

import subprocess
import sys
import tempfile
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
    """Point both places where skda seeks compiled kernels at an empty folder. Fonts stay cached."""
    return environment | {
        "NUMBA_CACHE_DIR": str(Path(folder, "numba")),
        "XDG_CACHE_HOME": str(Path(folder, "user")),
        "MPLCONFIGDIR": matplotlib.get_cachedir(),
    }
