"""The code of docs/tutorial.md. It writes its files and figures to the current folder."""

import subprocess
import sys

import matplotlib.pyplot as plt

import skda

# %% Make the files
simulated = skda.datasets.make_demo_study()
simulated.to_df().T.to_csv("table.tsv", sep="\t", index_label="taxon")
simulated.obs.to_csv("samples.csv", index_label="sample")

# %% Read them
study = skda.read("table.tsv", "samples.csv")
print(study.n_obs, "samples and", study.n_vars, "taxa")
print(study.obs.head(3))

# %% Leave out the subjects, and be refused
try:
    skda.MultiTaxonTester(variable="group").fit(study)
except ValueError as refusal:
    print(refusal)

# %% Run the command
command = """
skda test table.tsv --metadata samples.csv --output results
    --variable group --reference control --covariates age antibiotics --subject subject --time day
"""
run = subprocess.run(
    [sys.executable, "-m", *command.split(), "--overwrite"], check=True, stdout=subprocess.PIPE, text=True
)
print(run.stdout)

# %% Fit in Python
tester = skda.MultiTaxonTester(
    variable="group",
    reference="control",
    covariates=["age", "antibiotics"],
    subject="subject",
    time="day",
)
tester.fit(study)
results = tester.test()
hits = results[results["significant"]].sort_values("pvalue")
columns = ["qvalue", "direction", "effect", "ci_low", "ci_high", "driver"]
print(hits[columns].head(8).to_string(float_format="{:.3g}".format))

# %% Look at the hits
taxa = ["Vonobacter_rasonsis", "Civebacter_nepinsis", "Siribacter_lomonsis"]
figure, axes = plt.subplots(1, 3, figsize=(10, 3.4), layout="constrained")
for taxon, ax in zip(taxa, axes, strict=True):
    skda.pl.boxplot(study, taxon, by="group", tester=tester, ax=ax)
figure.savefig("hits.png", dpi=150)

# %% Check the p-values
print(skda.check_calibration(tester, study))

# %% Compare with the truth
altered = simulated.var["altered"]
print(altered[hits.index].sum(), "of the", altered.sum(), "altered taxa were found")
print("False discoveries:", *hits.index[~altered[hits.index]])

# %% Make the figure
figure = plt.figure(figsize=(12, 8), layout="constrained")
panels = figure.subfigures(2, 2).ravel()
a, b, c, d = [panel.subplots() for panel in panels]
skda.pl.volcano(tester, ax=a)
skda.pl.forest(tester, taxa=hits.index, ax=b)
skda.pl.boxplot(study, taxa[0], by="group", tester=tester, ax=c)
skda.pl.trajectories(study, taxa[0], time="day", subject="subject", by="group", tester=tester, ax=d)
for letter, panel in zip("ABCD", panels, strict=True):
    panel.suptitle(letter, x=0.02, size=16, weight="bold")
figure.savefig("figure.pdf")
figure.savefig("figure.png", dpi=150)
tester.associations().to_csv("supplement.csv", index=False)
