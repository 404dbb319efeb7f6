"""Filling the cache of kernels, and running the test suite without one."""

import tempfile
from functools import partial
from pathlib import Path

from tables import print_table

from .clock import seconds
from .processes import run_python, without_kernels


def report(study, args):
    root = Path(__file__).parents[2]
    commands = {
        "`skda compile`": ["-m", "skda", "compile"],
        "`pytest -q -n 2`": ["-m", "pytest", "-q", "-n", "2", *(["skda/tl.py"] if args.quick else [])],
    }
    rows = []
    for name, command in commands.items():
        with tempfile.TemporaryDirectory() as folder:
            environment = without_kernels(args.environment, folder)
            call = partial(run_python, *command, environment=environment, cwd=root)
            rows.append({"Command": name, "Seconds": seconds(call)})
    print_table("With no compiled kernels", rows)
