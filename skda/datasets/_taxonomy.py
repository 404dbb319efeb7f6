"""Invented, properly nested lineages for simulated taxa."""

import numpy as np
import pandas as pd

_SYLLABLES = [consonant + vowel for consonant in "bcdlmnprstv" for vowel in "aeio"]
# rank: (ending of its names, mean number of members per parent)
_RANKS = {
    "species": ("nsis", 2.0),
    "genus": ("bacter", 2.5),
    "family": ("raceae", 2.0),
    "order": ("lales", 2.0),
    "class": ("nia", 2.0),
    "phylum": ("tota", np.inf),
}


def invent_taxonomy(n_taxa: int, rng: np.random.Generator) -> pd.DataFrame:
    """Return the columns kingdom to species, indexed by a unique ``Genus_epithet``."""
    clade = np.arange(n_taxa)
    n_clades = n_taxa
    names = {}
    for rank, (ending, members) in _RANKS.items():
        names[rank] = pd.Series(_invent_words(n_clades, ending, rng)[clade])
        n_parents = max(1, round(n_clades / members))
        clade = rng.integers(n_parents, size=n_clades)[clade]
        n_clades = n_parents
    taxonomy = pd.DataFrame({rank: names[rank].str.capitalize() for rank in reversed(_RANKS)})
    taxonomy.insert(0, "kingdom", "Bacteria")
    taxonomy["species"] = taxonomy["genus"] + " " + names["species"]
    taxonomy.index = pd.Index(taxonomy["species"].str.replace(" ", "_").to_list())
    return taxonomy


def _invent_words(n: int, ending: str, rng: np.random.Generator) -> np.ndarray:
    """Spell distinct random numbers with syllables as their digits."""
    base = len(_SYLLABLES)
    length = max(2, int(np.log(n) / np.log(base)) + 1)
    digits = np.unravel_index(rng.choice(base**length, n, replace=False), (base,) * length)
    return np.array(_SYLLABLES, dtype=object)[np.array(digits)].sum(axis=0) + ending
