"""Each layer imports only from those below it."""

import ast
import sys
from pathlib import Path

import pytest

import skda

ROOT = Path(skda.__file__).parent
LAYERS = [
    ["_arrays", "_threads", "_spelling"],
    ["_messages"],
    ["_kernels"],
    ["_inputs"],
    ["_design"],
    ["_inference"],
    ["_route"],
    ["_results"],
    ["_methods"],
    ["_multi"],
    ["_scan"],
    ["datasets", "pp"],
    ["io", "tl"],
    ["pl"],
    ["report"],
    ["cli"],
    ["__main__"],
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def sources(layer):
    return [*(ROOT / layer).rglob("*.py"), *ROOT.glob(f"{layer}.py")]


def test_every_package_has_a_layer():
    found = {path.relative_to(ROOT).parts[0].removesuffix(".py") for path in ROOT.rglob("*.py")}
    assert found == {*HEIGHT, "__init__"}


@pytest.mark.parametrize("layer", HEIGHT)
def test_a_layer_imports_only_from_below(layer):
    for path in sources(layer):
        used = {name.split(".")[1] for name in imported(path) if name.startswith("skda.")}
        above = [name for name in used - {layer, "__version__"} if HEIGHT.get(name, 99) >= HEIGHT[layer]]
        assert not above, f"{path.relative_to(ROOT)} imports {above}"


def test_kernels_need_no_library_but_numpy_and_numba():
    used = {name.split(".")[0] for path in sources("_kernels") for name in imported(path)}
    assert used - sys.stdlib_module_names == {"numba", "numpy", "skda"}
