"""Each feature through each interface that has it, on a small and a large input."""

import tempfile
from functools import partial
from pathlib import Path

from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import make_pipeline
from tables import print_table

import skda

from .cases import CASES, simulate
from .clock import seconds
from .processes import run_skda

UNITS = ("subject", "strata")
NOTE = (
    "Milliseconds on simulated data, adjusted for age. The command is a whole process that reads an h5ad "
    "file and writes its report, and the Pipeline's classifier costs nothing. The ratio is a table's time "
    "over that of two groups."
)


def report(study, args):
    sizes = [(48, 30)] if args.quick else [(96, 100), (1200, 1000)]
    for n_samples, n_taxa in sizes:
        adata, first = simulate(n_samples, n_taxa), (n_samples, n_taxa) == sizes[0]
        rows = [measure(case, adata[: case.n_samples].copy(), first, args) for case in CASES]
        rows = [row | {"Ratio": row["Table"] / rows[0]["Table"]} for row in rows]
        print_table(f"Features, on {n_samples:,} samples × {n_taxa:,} taxa", rows, NOTE)


def measure(case, adata, small, args):
    """Calls on the small input are repeated, and load what the large one needs."""
    row = {"Feature": case.name}
    if case.one_taxon:
        call = one_taxon_call(case, adata)
        row["One taxon"] = 1000 * seconds(call, 5 * args.repeats, call)
    for name, call in table_calls(case, adata).items():
        row[name] = 1000 * (seconds(call, args.repeats, call) if small else seconds(call))
    if case.options is not None:
        row["Command"] = 1000 * command_seconds(case, adata, args.environment)
    return row


def one_taxon_call(case, adata):
    estimator = clone(case.settings.get("estimator", skda.OmnibusTester()))
    estimator.set_params(variable=case.variables[0], covariates=["age"])
    counts, units = adata.to_df(), {key: case.settings[key] for key in UNITS if key in case.settings}
    taxon, depth = counts[counts.sum().idxmax()], counts.sum(axis=1)
    return lambda: estimator.fit(adata.obs, taxon, depth=depth, **units).test()


def table_calls(case, adata):
    settings = {"variable": list(case.variables), "covariates": ["age"], "subject": False, "progress": False}
    settings |= case.settings
    counts, obs = adata.to_df(), adata.obs
    tester = skda.MultiTaxonTester(min_taxa=5, **settings)
    if "taxon_covariates" in settings:
        tester.set_params(taxon_covariates={name: adata.to_df(name) for name in settings["taxon_covariates"]})
    if "rank" in settings:
        counts.columns = lineages(adata.var)
    pipeline = make_pipeline(tester, DummyClassifier())
    return {
        "Table": lambda: tester.fit(counts, metadata=obs).associations(),
        "Pipeline": partial(pipeline.fit, counts, obs["arm"], multitaxontester__metadata=obs),
        "AnnData": partial(skda.tl.differential_abundance, adata.copy(), **settings),
    }


def lineages(var):
    """A DataFrame holds its taxonomy in its column names."""
    return [f"k__Bacteria;f__{taxon.family};g__{taxon.genus};s__{taxon.Index}" for taxon in var.itertuples()]


def command_seconds(case, adata, environment):
    options = case.options.split() + ([] if "subject" in case.settings else ["--independent"])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "study.h5ad")
        adata.write_h5ad(path)
        test = ["test", path, "--variable", *case.variables, "--covariates", "age", "--output", "out"]
        return seconds(partial(run_skda, *test, *options, environment=environment))
