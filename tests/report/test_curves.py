import numpy as np
import pytest

from kerasmlp.report.curves import epochs_to_converge, late_jitter


def test_convergence_and_jitter():
    accuracy = np.array([0.5, 0.8, 0.897, 0.9, 0.88, 0.9])
    assert epochs_to_converge(np.arange(1, 7), accuracy) == 3
    assert late_jitter(accuracy) == pytest.approx((0.003 + 0.02 + 0.02) / 3)
