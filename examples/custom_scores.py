"""Bring your own score, and let skda calibrate it for covariates, depth and subjects."""

import numpy as np

import skda


def hellinger(batch: skda.TaxonBatch):
    """Arrays of taxa × samples, computed without the tested variable. Each name is a component."""
    return {"root": np.sqrt(batch.abundance), "common": batch.abundance > 0.001}


study = skda.datasets.make_demo_study()
tester = skda.MultiTaxonTester(
    skda.ScoreTester(scores=hellinger), variable="group", covariates=["age"], subject="subject"
)
results = tester.fit(study).test()
print(results.nsmallest(5, "pvalue")[["qvalue", "effect", "direction", "driver"]])

hits, altered = results["significant"], study.var["altered"]
print(f"{hits.sum()} hits, {(hits & altered).sum()} of the {altered.sum()} altered taxa")
print(tester.design_.inference)
