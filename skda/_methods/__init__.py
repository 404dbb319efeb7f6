"""Each estimator beside its equations."""
