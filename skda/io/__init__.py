"""Reading feature tables and sample metadata."""

from skda.io._read import read

__all__ = ["read"]
