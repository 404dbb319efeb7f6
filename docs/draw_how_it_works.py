"""Draw the figure of how-it-works.md, from a simulated study.

python docs/draw_how_it_works.py
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import rankdata

import skda

COMPONENTS = ["rank", "presence", "location", "mean", "shift", "spread", "quantile_0.5"]
BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#999999"

study = skda.datasets.make_case_control_study()
tester = skda.MultiTaxonTester(variable="group").fit(study)
# A hit of modest strength, so that its score can be seen beside the permutations.
result = tester.test().query("significant and prevalence < 0.9").nlargest(1, "pvalue").iloc[0]
abundance = 100 * tester.abundances(study, result.name).iloc[:, 0].to_numpy()
in_reference = (study.obs["group"] == result["reference"]).to_numpy()
random = np.random.default_rng(0)

figure, (data, null, tests) = plt.subplots(1, 3, figsize=(10, 3.2), layout="constrained")

for place, (members, colour) in enumerate([(in_reference, BLUE), (~in_reference, ORANGE)]):
    jitter = random.uniform(-0.25, 0.25, members.sum())
    data.scatter(place + jitter, abundance[members], s=10, color=colour, alpha=0.6)
data.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(abundance[abundance > 0].min())), linscale=0.4)
data.set_xticks([0, 1], [result["reference"], str(study.obs["group"][~in_reference].iloc[0])])
data.set(title="1. One taxon", ylabel="Relative abundance (%)")

scores = rankdata(abundance) - (len(abundance) + 1) / 2
permuted = np.array([scores[random.permutation(~in_reference)].sum() for _ in range(20_000)])
null.hist(permuted / permuted.std(), bins=50, color=GREY, label="Permuted")
null.axvline(scores[~in_reference].sum() / permuted.std(), color=ORANGE, label="Observed")
null.set(title="2. A test for each score", xlabel="Sum of rank scores (SD)", yticks=[])
null.legend(frameon=False, loc="upper left")
null.margins(y=0.3)

pvalues = [*(result[f"{name}_pvalue"] for name in COMPONENTS), result["pvalue"]]
tests.scatter(pvalues, [*COMPONENTS, "combined"], color=[GREY] * len(COMPONENTS) + [ORANGE])
tests.set(title="3. The tests are combined", xlabel="p-value", xscale="log")
tests.invert_yaxis()

for axes in (data, null, tests):
    axes.spines[["top", "right"]].set_visible(False)
figure.savefig(Path(__file__).resolve().parent / "images" / "how-it-works.png", dpi=130)
