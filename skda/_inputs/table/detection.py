"""The reads behind a table of shares."""

from collections.abc import Iterable

import numpy as np

from skda._arrays import Floats

#: With fewer taxa in a typical sample, its smallest share says more of that taxon than of the depth.
FEWEST_FOUND = 10
_MOST_READS = 12
_OFF_GRID = 0.03
#: The share of samples that must show whole multiples. By chance, a shotgun profile has a few.
_MOSTLY = 0.9


def find_one_read(chunks: Iterable[Floats]) -> Floats | None:
    """The value of one read in each sample, from chunks of taxa × samples.

    Shares of counts are whole multiples of it. It is the largest whole fraction of the sample's
    smallest value of which the next few are multiples too. It is None unless most samples have one.
    """
    smallest = None
    has_zeros = False
    for chunk in chunks:
        has_zeros = has_zeros or not chunk.all()
        positive = np.where(chunk > 0, chunk, np.inf)
        smallest = positive if smallest is None else np.vstack([smallest, positive])
        if len(smallest) > FEWEST_FOUND:
            smallest = np.partition(smallest, FEWEST_FOUND, axis=0)[:FEWEST_FOUND]
    assert smallest is not None
    found = np.isfinite(smallest)
    if not has_zeros or np.median(found.sum(axis=0)) < FEWEST_FOUND:
        return None
    least = np.where(found.any(axis=0), smallest.min(axis=0), 1.0)
    multiples = np.where(found, smallest, least) / least * np.arange(1, _MOST_READS + 1)[:, None, None]
    on_grid = (np.abs(multiples - np.rint(multiples)) < _OFF_GRID).all(axis=1)
    if on_grid.any(axis=0).mean() < _MOSTLY:
        return None
    return least / (on_grid.argmax(axis=0) + 1)
