"""Select taxa inside each training fold, so that the held-out samples never inform the selection."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import skda

study = skda.datasets.make_case_control_study()
counts, treated = study.to_df(), study.obs["group"] == "treated"

pipeline = make_pipeline(
    skda.MultiTaxonTester(min_taxa=5),  # a fold without discoveries still gets five taxa
    FunctionTransformer(np.log1p),
    StandardScaler(),
    LogisticRegression(),
)
folds = StratifiedKFold(5, shuffle=True, random_state=0)
scores = cross_validate(pipeline, counts, treated, cv=folds, scoring="roc_auc", return_estimator=True)

for fitted, auc in zip(scores["estimator"], scores["test_score"], strict=True):
    print(f"{fitted[0].get_support().sum()} taxa selected, held-out AUC {auc:.2f}")
print(f"Mean AUC {scores['test_score'].mean():.2f}")
