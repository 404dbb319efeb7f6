from unittest import SkipTest

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from skda import FlexibleQuasiLikelihood, JointMixtureTobit, MultiTaxonTester, OmnibusTester, ZINQLTester


@pytest.mark.filterwarnings("ignore::skda.DesignWarning", "ignore:No features were selected")
@parametrize_with_checks(
    [ZINQLTester(), FlexibleQuasiLikelihood(), JointMixtureTobit(), OmnibusTester(), MultiTaxonTester()]
)
def test_scikit_learn_check(estimator, check):
    try:
        check(estimator)
    except SkipTest as reason:
        pytest.fail(f"The check was skipped: {reason}")
