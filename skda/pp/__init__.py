"""Preprocessing: aggregation to a taxonomic rank, rarefaction, relative abundances and their logs."""

from skda.pp._aggregate import TaxonAggregator, aggregate
from skda.pp._rarefy import Rarefier, rarefy
from skda.pp._shares import CLR, LogShares, Shares

__all__ = ["CLR", "LogShares", "Rarefier", "Shares", "TaxonAggregator", "aggregate", "rarefy"]
