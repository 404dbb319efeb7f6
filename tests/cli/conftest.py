import shlex
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import skda
from skda.cli import app

_STUDY = skda.datasets.make_demo_study(n_subjects=24, n_taxa=20, max_visits=3)


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    """Also written to table.tsv and samples.csv, in a folder that becomes the current one."""
    monkeypatch.chdir(tmp_path)
    _STUDY.to_df().T.rename_axis("taxon").to_csv("table.tsv", sep="\t")
    _STUDY.obs.rename_axis("sample").to_csv("samples.csv")
    return _STUDY.copy()


@pytest.fixture
def command():
    return lambda line: CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)


@pytest.fixture
def run(command):
    """`skda test` on the study, with the usual value of any option that `words` does not give."""

    def run(words=""):
        usual = {"--metadata": "samples.csv", "--variable": "group", "--output": "out"}
        rest = " ".join(f"{name} {value}" for name, value in usual.items() if name not in words)
        return command(f"test table.tsv {rest} {words}")

    return run


@pytest.fixture
def written():
    return lambda name="results": pd.read_csv(f"out/{name}.tsv", sep="\t", index_col="taxon")


@pytest.fixture
def snapshot():
    return lambda: {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}
