"""Inferring sequencing depth from a table whose values are not whole."""

from collections.abc import Iterable

import numpy as np

from skda._arrays import Floats

#: With fewer taxa in a typical sample, its smallest value says more about that taxon than about the depth.
VALUES_COMPARED = 10
#: A sample's smallest value is taken to be at most this many reads.
_MAX_SMALLEST_COUNT = 12
#: A value within this distance of a whole number of reads counts as whole.
_COUNT_TOLERANCE = 0.03
#: The proportion of samples that must show whole counts. By chance, a shotgun profile has a few.
_MIN_WHOLE_SAMPLES = 0.9
#: Estimated counts are told by their values under this, which an error of a few percent leaves near whole.
_SMALL_COUNT = 5.5
#: The mean cosine of 2π times such values is 1 if they are whole, and about 0 if they are spread smoothly.
_MIN_COSINE, _MIN_COSINE_Z = 0.25, 4.0
_ENOUGH_VALUES = 100_000


def find_one_read(smallest: Floats) -> Floats | None:
    """Return the value of one read in each sample, from its `smallest` ones: values × samples.

    Relative abundances that come from counts are whole multiples of that value. The sample's smallest value
    is tried as 1, 2, 3, ... reads, until its next smallest values are whole numbers of reads too.
    The result is None unless this succeeds in most samples.
    """
    detected = np.isfinite(smallest)
    if np.median(detected.sum(axis=0)) < VALUES_COMPARED:
        return None
    minimum = np.where(detected.any(axis=0), smallest.min(axis=0), 1.0)
    ratios = np.where(detected, smallest, minimum) / minimum
    candidates = np.arange(1, _MAX_SMALLEST_COUNT + 1)
    counts = ratios * candidates[:, None, None]  # candidates × values × samples
    are_whole = (np.abs(counts - np.rint(counts)) < _COUNT_TOLERANCE).all(axis=1)
    if are_whole.any(axis=0).mean() < _MIN_WHOLE_SAMPLES:
        return None
    return minimum / candidates[are_whole.argmax(axis=0)]


def are_estimated_counts(chunks: Iterable[Floats]) -> bool:
    """Whether the small values gather at whole numbers, as they do if each is about so many reads."""
    cosines = 0.0
    count = 0
    for chunk in chunks:
        small = chunk[(chunk > 0) & (chunk < _SMALL_COUNT)]
        cosines += np.cos(2 * np.pi * small[small > 0.5]).sum()
        count += len(small)
        if count >= _ENOUGH_VALUES:
            break
    return bool(cosines > max(_MIN_COSINE * count, _MIN_COSINE_Z * np.sqrt(count / 2)))
