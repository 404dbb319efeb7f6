from unittest import SkipTest

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from skda import (
    FlexibleQuasiLikelihood,
    JointMixtureTobit,
    MultiTaxonTester,
    OmnibusTester,
    ScoreTester,
    ZINQLTester,
)


@pytest.mark.filterwarnings("ignore::skda.DesignWarning", "ignore:No features were selected")
@parametrize_with_checks(
    [
        ZINQLTester(),
        FlexibleQuasiLikelihood(),
        JointMixtureTobit(),
        OmnibusTester(),
        ScoreTester(),
        MultiTaxonTester(),
    ]
)
def test_scikit_learn_check(estimator, check):
    try:
        check(estimator)
    except SkipTest as reason:
        pytest.fail(f"The check was skipped: {reason}")
