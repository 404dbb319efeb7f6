"""The manual shows the code that is run, and lists the command's options."""

import re
from pathlib import Path

import pytest
import typer

from skda.cli import app

ROOT = Path(__file__).parents[1]


def read(path):
    return (ROOT / path).read_text(encoding="utf-8")


def test_the_tutorial_shows_the_code_of_its_script():
    page = read("docs/tutorial.md")
    script = read("examples/tutorial.py")
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert blocks
    remaining = iter(script.splitlines())
    for line in filter(None, "".join(blocks).splitlines()):
        assert line in remaining

    (command,) = re.findall(r"```console\n\$ (.*?)```", page, re.DOTALL)
    assert " ".join(command.replace("\\", "").split()) in " ".join(script.split())


def test_the_examples_of_the_readme_find_something():
    names = {}
    one_method, omnibus = re.findall(r"```python\n(.*?)```", read("README.md"), re.DOTALL)
    exec(one_method, names)
    assert names["model"].test().pvalue < 0.001
    assert names["results"]["significant"].any()
    exec(omnibus, names)
    assert names["tester"].test()["significant"].any()


@pytest.mark.parametrize("name", ["test", "scan"])
def test_every_option_is_in_the_manual(name):
    listed = set(re.findall(r"--[a-z0-9-]+", read("docs/command.md")))
    for parameter in typer.main.get_command(app).commands[name].params:
        flags = {flag for flag in parameter.opts + parameter.secondary_opts if flag.startswith("--")}
        assert not flags or flags & listed
