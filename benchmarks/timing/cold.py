"""Filling the cache of kernels, and running the test suite without one."""

import tempfile
from functools import partial
from pathlib import Path

from tables import print_table

from .clock import seconds
from .processes import run_python, without_kernels


def report(study, args):
    root = Path(__file__).parents[2]
    tests = [root / "skda" / "tl.py"] if args.quick else [root / "tests", root / "skda"]
    commands = {
        "`skda compile`": ["-m", "skda", "compile"],
        "`pytest -q`": ["-m", "pytest", "-q", "-p", "no:cacheprovider", *tests],
    }
    rows = []
    for name, command in commands.items():
        with tempfile.TemporaryDirectory() as folder:
            call = partial(run_python, *command, environment=without_kernels(args.environment, folder))
            rows.append({"Command": name, "Seconds": seconds(call)})
    print_table("With no compiled kernels", rows)
