"""Select taxa inside each training fold, adjusted for age and with each subject's visits kept together."""

import sklearn
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skda

sklearn.set_config(enable_metadata_routing=True)

study = skda.datasets.make_demo_study()
counts = study.to_df()
metadata = study.obs[["age", "subject"]]
treated = study.obs["group"] == "treated"

# A fold without discoveries still gets five taxa.
selector = skda.MultiTaxonTester(covariates=["age"], subject="subject", min_taxa=5)
pipeline = make_pipeline(
    skda.pp.Shares(),  # before the selection, while each sample's total is known
    selector.set_fit_request(metadata=True),
    skda.pp.LogShares(),
    StandardScaler(),
    LogisticRegression(),
)

# `groups` goes to the splitter, so that no subject is both trained on and held out.
# The training rows of `metadata` go to the selector.
scores = cross_validate(
    pipeline,
    counts,
    treated,
    cv=StratifiedGroupKFold(5, shuffle=True, random_state=0),
    params={"groups": metadata["subject"], "metadata": metadata},
    scoring="roc_auc",
    return_estimator=True,
)

for fitted, auc in zip(scores["estimator"], scores["test_score"], strict=True):
    print(f"{fitted['multitaxontester'].get_support().sum()} taxa selected, held-out AUC {auc:.2f}")
print(f"Mean AUC {scores['test_score'].mean():.2f}")
