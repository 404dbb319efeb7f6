"""Run Simulations 1 and 2 of Li et al. (2025) with the published and the default inference.

The starting table is simulated: see `skda.datasets.make_zinql_simulation1` and `make_zinql_simulation2`.
"""

import argparse
import itertools

import numpy as np
import pandas as pd
from methods import INFERENCES, METHODS, analyse
from rates import POWER_NOTE, compare_power, discovery_rates
from tables import print_table

from skda.datasets import make_zinql_simulation1, make_zinql_simulation2

COMBINATIONS = ("minp", "cauchy")
DESIGN = {"variable": "antibiotics", "subject": "subject", "min_prevalence": 0}


def estimators(combine):
    return {name: METHODS["ZINQ-L"](combine=combine, **settings) for name, settings in INFERENCES.items()}


def single_taxon_rows(size, replicates, rng):
    """Replicates of Simulation 1 share their design, so they are tested as the columns of one table."""
    pvalues = {}
    for null in (True, False):
        studies = [make_zinql_simulation1(*size, null=null, random_state=rng) for _ in range(replicates)]
        obs, taxa = studies[0].obs, studies[0].var_names
        counts = pd.DataFrame(np.hstack([study.X for study in studies]), index=obs.index).add_prefix("column")
        obs = obs.assign(depth=counts.sum(axis=1).max())
        for combine in COMBINATIONS:
            pvalues[combine, null] = {
                inference: analyse(estimator, counts, obs, **DESIGN)["pvalue"].to_numpy()
                for inference, estimator in estimators(combine).items()
            }
    for (j, taxon), combine in itertools.product(enumerate(taxa), COMBINATIONS):
        own = (
            {name: p[j :: len(taxa)] for name, p in pvalues[combine, null].items()} for null in (True, False)
        )
        yield {"Taxon": taxon, "Combination": combine} | compare_power(*own)


def whole_table_rows(size, tables, rng):
    for altered in ("common", "rare", "mixed"):
        studies = [make_zinql_simulation2(*size, altered=altered, random_state=rng) for _ in range(tables)]
        for combine in COMBINATIONS:
            row, null, alternative = {"Altered": altered, "Combination": combine}, {}, {}
            for inference, estimator in estimators(combine).items():
                results = [
                    analyse(estimator, study, covariates=["age"], **DESIGN).assign(
                        altered=study.var["altered"]
                    )
                    for study in studies
                ]
                row[f"FDR, {inference}"], row[f"Recall, {inference}"] = discovery_rates(results)
                pooled = pd.concat(results)
                null[inference] = pooled.query("not altered")["pvalue"]
                alternative[inference] = pooled.query("altered")["pvalue"]
            yield row | compare_power(null, alternative)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--replicates", type=int, default=200, help="data sets per taxon in Simulation 1")
    parser.add_argument("--tables", type=int, default=4, help="tables per scenario in Simulation 2")
    parser.add_argument("--subjects", type=int, nargs="+", default=[200], help="the paper has 200 500")
    parser.add_argument("--visits", type=int, nargs="+", default=[3, 5], help="the paper has 3 5 7 9")
    parser.add_argument("--seed", type=int, default=0, help="seed of the simulation")
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)

    for title, make_rows, repeats in (
        (f"ZINQ-L Simulation 1: {args.replicates} data sets per figure", single_taxon_rows, args.replicates),
        (f"ZINQ-L Simulation 2: {args.tables} tables per row, FDR at 0.05", whole_table_rows, args.tables),
    ):
        rows = [
            {"Subjects": subjects, "Visits": visits} | row
            for subjects, visits in itertools.product(args.subjects, args.visits)
            for row in make_rows((subjects, visits), repeats, rng)
        ]
        print_table(title, rows, POWER_NOTE)


if __name__ == "__main__":
    main()
