import pkgutil
import subprocess
import sys

import skda._kernels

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
    modules = [module.name for module in pkgutil.iter_modules(skda._kernels.__path__, "skda._kernels.")]
    done = subprocess.run([sys.executable, "-c", CODE, *modules], capture_output=True, text=True)
    assert done.stdout.splitlines() == ["The kernels are compiled.", "True"], done.stderr
