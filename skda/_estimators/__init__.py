"""The scikit-learn estimators for one taxon."""
