"""ZINQ-L (Li et al. 2025)."""
