"""Do the hits of several case-control studies hold in their other halves, and in each other?

FOLDER has a folder for each study, with table.tsv(.gz) and metadata.tsv, whose column `case` is 0 or 1. It
also has index.tsv, with the columns `name` (of the folder), `disease` and `technology`. Studies that share
the last two are compared with each other, by the names of their taxa.
"""

import argparse
import itertools
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from checks import judge
from checks.halves import judge_halves, run_tests
from tables import print_table
from tqdm import tqdm

import skda

SMALLEST_GROUP = 20


def read_study(folder):
    study = skda.read(next(folder.glob("table.tsv*")), folder / "metadata.tsv")
    rows = np.arange(study.n_obs)
    samples = pd.DataFrame({"row": rows, "subject": rows, "x": study.obs["case"].to_numpy(float)})
    return study.to_df(), samples


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--splits", type=int, default=6, help="random splits of each study; by default, 6")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    index = pd.read_csv(args.folder / "index.tsv", sep="\t", index_col="name")
    rng = np.random.default_rng(args.seed)
    in_halves, whole = [], {}
    for name in tqdm(index.index, leave=False, disable=None):
        table, samples = read_study(args.folder / name)
        results = run_tests(table.to_numpy(), samples)
        whole[name] = {tool: found.set_axis(table.columns[found.index]) for tool, found in results.items()}
        if samples["x"].value_counts().min() >= SMALLEST_GROUP:
            for _ in range(args.splits):
                in_halves += judge_halves(table.to_numpy(), samples, rng)
    across = [
        judge.judge(whole[first], whole[second], "Wilcoxon")
        for alike in index.groupby(["disease", "technology"]).groups.values()
        for first, second in itertools.permutations(alike, 2)
    ]
    for title, counts in {"Halves of a study": in_halves, "Studies of one disease": across}.items():
        if counts:
            print_table(f"{title}: {len(counts)} ordered pairs", judge.rows(counts, "Wilcoxon"), judge.NOTE)


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore", category=skda.DesignWarning):
        main()
