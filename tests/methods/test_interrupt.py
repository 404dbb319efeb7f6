import signal

import pytest

from skda import MultiTaxonTester, datasets


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
def test_ctrl_c_inside_a_kernel_is_not_taken_for_a_bad_taxon():
    study, tester = datasets.make_case_control_study(), MultiTaxonTester(variable="group")
    tester.fit(study)

    pressed = []

    def press_ctrl_c(number, frame):
        """Python drops an interrupt in a destructor, and so do some NumPy functions. Wait until past them."""
        if frame.f_globals.get("__name__", "").startswith(("skda", "numba")):
            pressed.append(True)
            raise KeyboardInterrupt
        signal.setitimer(signal.ITIMER_REAL, 0.0002)

    def fit_until_interrupted(delay):
        pressed.clear()
        signal.setitimer(signal.ITIMER_REAL, delay)
        while not pressed:
            tester.fit(study)

    previous = signal.signal(signal.SIGALRM, press_ctrl_c)
    try:
        for k in range(1, 11):
            with pytest.raises(KeyboardInterrupt):
                fit_until_interrupted(0.002 * k)
    finally:
        signal.signal(signal.SIGALRM, previous)
