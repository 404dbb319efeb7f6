import signal

import pytest

from skda import MultiTaxonTester, datasets


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
def test_ctrl_c_inside_a_kernel_is_not_taken_for_a_bad_taxon():
    study, tester = datasets.make_case_control_study(), MultiTaxonTester(variable="group")
    tester.fit(study)

    def fit_until_interrupted(delay):
        signal.setitimer(signal.ITIMER_REAL, delay)
        while signal.getitimer(signal.ITIMER_REAL)[0] > 0:
            tester.fit(study)

    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for k in range(1, 11):
            with pytest.raises(KeyboardInterrupt):
                fit_until_interrupted(0.002 * k)
    finally:
        signal.signal(signal.SIGALRM, previous)
