"""Differential abundance tests for microbiome studies."""

__version__ = "0.1.0"
