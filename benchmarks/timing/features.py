"""Each feature through each interface that has it, on a small and a large input."""

import io
import tempfile
import time
import warnings
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import make_pipeline
from tables import print_table

import skda
from skda.cli import app

from .cases import CASES, simulate
from .clock import seconds

OF_ONE_TAXON = ("subject", "strata", "within_subjects")
MODELS = (skda.ZINQLTester, skda.FlexibleQuasiLikelihood, skda.JointMixtureTobit)
N_SCANNED = 10
NOTE = (
    "Milliseconds of CPU time on simulated data, adjusted for age. The command reads an h5ad file and writes "
    "its report, in a process that has already started. The Pipeline's classifier costs nothing. A scan has "
    f"{N_SCANNED} numeric variables. The ratio is a table's time over that of two groups."
)


def report(study, args):
    sizes = [(48, 30)] if args.quick else [(96, 100), (1200, 1000)]
    for n_samples, n_taxa in sizes:
        adata = simulate(n_samples, n_taxa)
        size = f"{n_samples:,} samples × {n_taxa:,} taxa"
        # Calls on the small input are repeated, and load what the large one needs.
        timed = partial(milliseconds, repeats=args.repeats if (n_samples, n_taxa) == sizes[0] else 0)
        with tempfile.TemporaryDirectory() as folder, chdir(folder), warnings.catch_warnings(action="ignore"):
            rows = [{"Feature": case.name} | timed(calls_of(case, case.study(adata))) for case in CASES]
            rows = [row | {"Ratio": row["Table"] / rows[0]["Table"]} for row in rows]
            print_table(f"Features, on {size}", rows, NOTE)
            rows = [{"Model": model.__name__} | timed(model_calls(model, adata)) for model in MODELS]
            print_table(f"Models of one taxon with repeated samples, on {size}", rows)
            print_table(f"Results and files, on {size}", [timed(result_calls(adata) | file_calls(adata))])


def milliseconds(calls, repeats):
    """With no `repeats`, each is called just once."""
    return {
        name: 1000 * seconds(call, repeats or 1, call if repeats else None, time.process_time)
        for name, call in calls.items()
    }


def calls_of(case, adata):
    calls = {"One taxon": one_taxon_call(case, adata)} if case.one_taxon else {}
    calls |= table_calls(case, adata)
    if case.scan:
        calls["Scan"] = scan_call(case, adata)
    if case.options is not None:
        calls["Command"] = command_call(case, adata)
    return calls


def commonest_taxon(adata):
    return adata.to_df().sum().idxmax()


def one_taxon_call(case, adata):
    estimator = clone(case.settings.get("estimator", skda.OmnibusTester()))
    estimator.set_params(variable=case.variables[0], covariates=["age"])
    settings = {key: case.settings[key] for key in OF_ONE_TAXON if key in case.settings}
    taxon = commonest_taxon(adata)
    return lambda: estimator.fit(adata, taxon, **settings).test()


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


def scan_call(case, adata):
    variables = pd.DataFrame(np.random.default_rng(0).normal(size=(len(adata), N_SCANNED)), adata.obs_names)
    tester = skda.ScanTester(covariates=["age"], progress=False, **{"subject": False} | case.settings)
    return lambda: tester.fit(adata, variables.add_prefix("v")).test()


def command_call(case, adata):
    options = case.options.split() + ([] if "subject" in case.settings else ["--independent"])
    adata.copy().write_h5ad("study.h5ad")
    test = ["test", "study.h5ad", "--variable", *case.variables, "--covariates", "age"]
    return partial(run_command, [*test, *options, "--output", "out", "--overwrite"])


def run_command(arguments):
    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(printed):
        status = app(arguments, standalone_mode=False)
    if status:
        raise RuntimeError(f"skda {' '.join(arguments)} ended with status {status}:\n{printed.getvalue()}")


def model_calls(model, adata):
    """The others need `fit` to be called first."""
    estimator = model("arm", covariates=["age"])
    taxon = commonest_taxon(adata)
    return {
        "`fit`": partial(estimator.fit, adata, taxon, subject="mouse"),
        "`params_`": lambda: estimator.params_,
        "`predict`": partial(estimator.predict, adata),
        "`score`": partial(estimator.score, adata, taxon),
    }


def result_calls(adata):
    tester = skda.MultiTaxonTester(variable="arm", covariates=["age"], subject=False, progress=False)
    tester.fit(adata)
    return {
        "`decisions()`": tester.decisions,
        "`methods()`": tester.methods,
        "`pl.ordination`": lambda: skda.pl.ordination(adata, tester=tester, ax=Figure().subplots()),
    }


def file_calls(adata):
    """The same counts in three layouts. The last two leave the zeros out."""
    counts = adata.to_df().rename_axis(index="Sample", columns="OTU")
    counts.to_csv("wide.csv")
    cells = counts.stack().rename("Abundance")
    cells[cells > 0].to_csv("long.csv")
    Path("samples").mkdir()
    for sample, reads in counts.iterrows():
        reads[reads > 0].rename("reads").to_csv(f"samples/{sample}.csv")
    return {
        "Reading a wide table": partial(skda.read, "wide.csv", orientation="samples_as_rows"),
        "A long table": partial(skda.read, "long.csv"),
        "A file per sample": partial(skda.read, "samples"),
    }
