"""``skda compile``: tiny analyses that reach every kernel, so that the cache holds them all."""

import warnings
from itertools import product
from typing import Any

import numpy as np
import typer
from anndata import AnnData
from matplotlib.figure import Figure

from skda import pl
from skda._methods.quasi.estimator import FlexibleQuasiLikelihood
from skda._multi.tester import MultiTaxonTester
from skda._scan.tester import ScanTester
from skda.cli._messages import plain_messages
from skda.cli._signals import exit_on_interrupt
from skda.cli._tester import METHODS
from skda.datasets import make_demo_study

#: Few subjects and many are tested in different ways.
_SUBJECTS = (12, 80)
_DESIGNS: tuple[dict[str, Any], ...] = (
    {"variable": "group", "subject": False},
    {"variable": "age", "subject": False, "covariates": ["day"]},
    {"variable": "arm", "subject": "subject", "covariates": ["age"]},
    {"variable": "day", "subject": "subject", "covariates": ["group"]},
    {"variable": "group:day", "subject": "subject"},
    {"variable": "group", "subject": "subject", "normalization": "reference"},
    {"variable": "group", "subject": "subject", "cohort": "site"},
    {"variable": "group", "subject": "subject", "strata": "site"},
    {"variable": "deep", "subject": False},
)


def compile_all() -> None:
    """Run every method on every design. One plot is drawn too, which fills matplotlib's cache of fonts."""
    typer.echo("Compiling skda's kernels, which can take a minute or two.", err=True)
    with plain_messages(), exit_on_interrupt(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for study, estimator, design in product(map(_study, _SUBJECTS), _estimators(), _DESIGNS):
            MultiTaxonTester(estimator, progress=False, **design).fit(study)
        MultiTaxonTester(variable="Surv(months, deep)", subject=False, progress=False).fit(study)
        ScanTester(subject="subject", progress=False).fit(study, study.obs[["group", "age", "day"]]).summary()
        model = FlexibleQuasiLikelihood("group").fit(study, study.to_df().sum().idxmax(), subject="subject")
        figure = Figure()
        pl.variance_function(model, ax=figure.subplots())
        figure.draw_without_rendering()
    typer.echo("The kernels are compiled.")


def _estimators() -> list[Any]:
    published = [
        kind(inference="published") for kind in METHODS.values() if "inference" in kind().get_params()
    ]
    return [*(kind() for kind in METHODS.values()), *published]


def _study(subjects: int) -> AnnData:
    study = make_demo_study(n_subjects=subjects, n_taxa=60, max_visits=3)
    depth = np.asarray(study.X.sum(axis=1)).ravel()
    study.obs["arm"] = np.array(["a", "b", "c"])[study.obs["subject"].cat.codes % 3]
    study.obs["site"] = np.where(study.obs["subject"].cat.codes % 4 < 2, "north", "south")
    study.obs["deep"] = depth > np.median(depth)
    study.obs["months"] = np.random.default_rng(0).exponential(size=study.n_obs)
    return study
