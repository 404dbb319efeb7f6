import ast
import inspect
import subprocess
import sys

import joblib
import numba

import skda
from skda.cli._compiling import compile_notice


def modules_after(*lines):
    """What these commands print in a new process, and then the modules that it has loaded."""
    code = (
        "import contextlib, sys; from skda.cli import app\n"
        "for line in sys.argv[1:]:\n"
        "    with contextlib.suppress(SystemExit): app(line.split())\n"
        "print(*sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code, *lines], capture_output=True, text=True, check=True)
    return done.stdout, set(done.stdout.splitlines()[-1].split())


def test_help_version_and_mistakes_load_no_numerical_library():
    printed, modules = modules_after("--version", "--help", "test --help", "test table.tsv --varaible x")
    assert printed.startswith(f"skda {skda.__version__}\n")
    assert "--min-prevalence" in printed
    assert not {"numpy", "pandas", "sklearn", "numba"} & modules


def test_demo_reports_its_hits_without_the_slow_imports():
    printed, modules = modules_after("demo")
    study = skda.datasets.make_demo_study()
    tester = skda.MultiTaxonTester(variable="group", covariates=["age", "day"], subject="subject").fit(study)
    hits = tester.get_support()
    assert f"Of the {hits.sum()} significant taxa, {study.var['altered'][hits].sum()} are truly" in printed
    assert not {"matplotlib", "formulaic", "plotly"} & modules


def test_type_checkers_see_the_names_that_load_on_first_use():
    block = next(node for node in ast.parse(inspect.getsource(skda)).body if isinstance(node, ast.If))
    typed = {alias.asname: node.module for node in block.body for alias in node.names}
    assert set(typed) == {*skda.__all__, "io", "pl", "report"}
    for name, module in typed.items():
        assert getattr(skda, name) is getattr(sys.modules[module], name)
        assert name in dir(skda)
    assert not hasattr(skda, "nothing")


def test_compiling_is_announced_once_and_only_when_it_happens(capsys):
    def double(x):
        return 2 * x

    double.__module__ = "skda._kernels"
    kernel = numba.njit(double)
    for lines in (1, 0):
        with compile_notice():
            kernel(1), kernel(1.0)
        assert capsys.readouterr().err.count("compiling") == lines


def test_the_default_is_every_core_that_was_granted(run, monkeypatch):
    def stop(tester, *args, **kwargs):
        raise ValueError(tester.n_jobs)

    monkeypatch.setattr(joblib, "cpu_count", lambda: 16)
    monkeypatch.setattr(skda.MultiTaxonTester, "fit", stop)
    assert (run().stderr, run("--jobs 5").stderr) == ("Error: 16\n", "Error: 5\n")
