"""The estimators under study, and the whole-table call that the benchmarks share."""

import skda

METHODS = {
    "ZINQ-L": skda.ZINQLTester,
    "FQL": skda.FlexibleQuasiLikelihood,
    "Tobit": skda.JointMixtureTobit,
    "Omnibus": skda.OmnibusTester,
}
INFERENCES = {"published": {"inference": "published"}, "default": {}}


def fit(estimator, table, metadata=None, **settings):
    """Test every taxon, taking each sample's reads from the column `depth`."""
    tester = skda.MultiTaxonTester(estimator, depth="depth", progress=False, **settings)
    return tester.fit(table, metadata=metadata)


def analyse(estimator, table, metadata=None, **settings):
    return fit(estimator, table, metadata, **settings).test()
