import subprocess
import sys
from pathlib import Path

import skda
from skda._kernels.cache import kernel_sources

CODE = """
import sys
from importlib import import_module
from numba.core.dispatcher import Dispatcher
from skda.cli import app

app(["compile"], standalone_mode=False)
found = [item for name in sys.argv[1:] for item in vars(import_module(name)).values()]
kernels = [item for item in found if isinstance(item, Dispatcher)]
print(len(kernels) > 10, *{kernel.__name__ for kernel in kernels if not kernel.signatures})
"""


def test_compile_reaches_every_kernel():
    root = Path(skda.__file__).parents[1]
    modules = [".".join(path.relative_to(root).with_suffix("").parts) for path in kernel_sources()]
    done = subprocess.run([sys.executable, "-c", CODE, *modules], capture_output=True, text=True)
    assert done.stdout.splitlines() == ["The kernels are compiled.", "True"], done.stderr
