"""Flexible quasi-likelihood (Shi et al. 2023)."""
