"""``skda demo``."""

from collections.abc import Callable

import typer

from skda._design.model.description import as_text
from skda._multi.tester import MultiTaxonTester
from skda._results.evidence import describe_evidence, describe_reading
from skda.cli._compiling import compile_notice
from skda.cli._signals import exit_on_interrupt
from skda.cli._summary import in_columns
from skda.datasets import make_demo_study
from skda.report._families import read_families
from skda.report._findings import headline, leading_hits
from skda.report._study import describe_study

_TRUTH = {"fold": "abundance changed", "presence": "presence changed", "spread": "spread changed"}
_TOP = 10


def demo(finish_compiling: Callable[[], None]) -> None:
    """Analyse a simulated longitudinal study, and compare the hits with the known truth."""
    study = make_demo_study()
    tester = MultiTaxonTester(variable="group", covariates=["age", "day"], subject="subject", progress=False)
    with exit_on_interrupt(), compile_notice():
        finish_compiling()
        results = tester.fit(study).results_
    (family,) = read_families(results)
    truth = [_TRUTH.get(signal, "unaltered") for signal in study.var["signal"]]
    rows = [
        (
            hit.name,
            hit.evidence,
            describe_evidence(family, hit.taxon, intervals=False).first,
            f"truth: {truth[hit.taxon]}",
        )
        for hit in leading_hits(results, family, _TOP)
    ]
    hits = family.significant
    altered = study.var["altered"].to_numpy()
    paragraphs = [
        f"A simulated study in which a treatment alters {altered.sum()} of {study.n_vars} taxa.",
        headline(results, [family]),
        as_text(describe_study(results)),
        "\n  ".join([f"Top hits for {describe_reading(family)}:", *in_columns(rows)]),
        f"Of the {hits.sum()} significant taxa, {(hits & altered).sum()} are truly altered and "
        f"{(hits & ~altered).sum()} not. Altered taxa missed: {(altered & ~hits).sum()}.\n"
        "For your own data, see: skda test --help",
    ]
    typer.echo("\n\n".join(paragraphs))
