"""``skda demo``."""

from collections.abc import Callable

import pandas as pd
import typer

from skda._inputs.model.description import as_text
from skda._multi.tester import MultiTaxonTester
from skda.cli._compiling import compile_notice
from skda.cli._signals import exit_on_interrupt
from skda.datasets import make_demo_study

_TRUTH = {"fold": "abundance changed", "presence": "presence changed", "spread": "spread changed"}


def demo(finish_compiling: Callable[[], None]) -> None:
    """Analyse a simulated longitudinal study, and compare the hits with the known truth."""
    study = make_demo_study()
    tester = MultiTaxonTester(variable="group", covariates=["age", "day"], subject="subject", progress=False)
    with exit_on_interrupt(), compile_notice():
        finish_compiling()
        summary = tester.fit(study).summary()
    top = summary.top[["qvalue", "direction", "effect", "presence_effect"]].join(_truth(study.var))
    hits, altered = tester.test()["significant"], study.var["altered"]
    typer.echo(
        f"A simulated study in which a treatment alters {altered.sum()} of {study.n_vars} taxa.\n\n"
        f"{as_text(summary.facts())}\n\n"
        f"Top hits\n{top.to_string(float_format='{:.3g}'.format, index_names=False, na_rep='-')}\n\n"
        f"Of the {hits.sum()} significant taxa, {(hits & altered).sum()} are truly altered and "
        f"{(hits & ~altered).sum()} not. Altered taxa missed: {(altered & ~hits).sum()}.\n"
        "For your own data, see: skda test --help"
    )


def _truth(taxa: pd.DataFrame) -> pd.DataFrame:
    truth = [_TRUTH.get(signal, "unaltered") for signal in taxa["signal"]]
    return taxa[["true_effect"]].assign(truth=truth)
