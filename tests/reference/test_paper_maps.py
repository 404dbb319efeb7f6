"""Each method's folder maps its paper to functions, and these must exist."""

import pkgutil
import re
from importlib import import_module

import pytest


@pytest.mark.parametrize("method", ["zinql", "quasi", "tobit"])
def test_the_map_names_code_that_exists(method):
    package = import_module(f"skda._methods.{method}")
    names = re.findall(r"`(\w+(?:\.\w+)+)`", package.__doc__)
    assert len(names) >= 4
    for name in names:
        full_name = name if name.startswith("skda.") else f"{package.__name__}.{name}"
        assert callable(pkgutil.resolve_name(full_name))
