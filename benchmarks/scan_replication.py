"""Do the pairs that a scan finds in one cohort hold in another? Beside Spearman's partial correlation."""

import argparse
import warnings

import numpy as np
import pandas as pd
from checks import judge
from checks.study import common_taxa
from rates import ALPHA
from scipy import stats
from tables import print_table

import skda


def spearman(relative, variables, covariates):
    """Correlations of the ranks' residuals, variables by taxa, and their p-values."""
    design = pd.get_dummies(covariates, drop_first=True).assign(intercept=1).to_numpy(float)
    ranks = [values.rank().to_numpy() for values in (variables, relative)]
    left, right = (stats.zscore(each - design @ np.linalg.lstsq(design, each)[0]) for each in ranks)
    r = left.T @ right / len(design)
    df = len(design) - np.linalg.matrix_rank(design) - 1
    return r, 2 * stats.t.sf(np.abs(r) * np.sqrt(df / (1 - r**2)), df)


def as_pairs(effect, pvalue):
    pairs = pd.DataFrame({"effect": np.ravel(effect), "pvalue": np.ravel(pvalue)}).dropna()
    return pairs.assign(significant=stats.false_discovery_control(pairs["pvalue"]) <= ALPHA)


def run_tests(table, taxa, variables, covariates):
    """Both tools get the same taxa. A last column holds all others, so that the totals stay as they are."""
    totals = table.sum(axis=1)
    scan = skda.ScanTester(covariates=list(covariates) or None, min_prevalence=0, progress=False)
    scan.fit(table[taxa].assign(other=table.drop(columns=taxa).sum(axis=1)), variables, metadata=covariates)
    ours = (each.reindex(index=variables.columns, columns=taxa) for each in (scan.zscores_, scan.pvalues_))
    theirs = spearman(table[taxa].div(totals, axis=0), variables, covariates)
    return {"skda": as_pairs(*ours), "Spearman": as_pairs(*theirs)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("table", help="a feature table in any format that skda.read takes")
    add("variables", help="a TSV file of samples by numeric variables, without gaps")
    add("--metadata", required=True, metavar="FILE")
    add("--first", required=True, nargs=2, metavar=("COLUMN", "VALUE"), help="the samples to discover in")
    add("--covariates", nargs="+", default=[], metavar="NAME")
    args = parser.parse_args()
    study = skda.read(args.table, args.metadata)
    table = study.to_df()
    variables = pd.read_csv(args.variables, sep="\t", index_col=0).rename(index=str).loc[table.index]
    taxa = table.columns[common_taxa(table.to_numpy())]
    column, value = args.first
    is_first = study.obs[column].astype(str) == value
    first, second = (
        run_tests(table[rows], taxa, variables[rows], study.obs.loc[rows, args.covariates])
        for rows in (is_first, ~is_first)
    )
    counts = [judge.judge(first, second, "Spearman")]
    title = f"Pairs found in {is_first.sum()} samples, and sought in {(~is_first).sum()}"
    print_table(title, judge.rows(counts, "Spearman"), judge.NOTE)


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        main()
