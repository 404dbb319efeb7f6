"""Compiled numerics on plain arrays. Rows are variables or taxa, and samples run along the last axis."""
