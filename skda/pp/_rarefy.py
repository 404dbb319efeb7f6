"""Subsampling each sample's reads to one depth."""

import hashlib
import warnings
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from anndata import AnnData
from scipy import sparse
from sklearn.utils import check_random_state

from skda._inputs.table.values import Table
from skda._messages import counted, listed
from skda.pp._table import OneToOneTransformer, like

RandomState = int | np.random.RandomState | None


def rarefy(
    data: Any,
    depth: int,
    *,
    shallow: Literal["drop", "keep", "raise"] = "drop",
    random_state: RandomState = 0,
    layer: str | None = None,
) -> Any:
    """Draw the same number of reads from each sample, without replacement.

    A sample's draw depends only on ``random_state``, its ID and its counts by taxon ID. The order of
    samples and taxa, and which other samples are in the table, change nothing.

    Parameters
    ----------
    data : AnnData or DataFrame
        Whole read counts, samples × taxa. Not changed.
    depth : int
        The number of reads to draw.
    shallow : {"drop", "keep", "raise"}, default="drop"
        What happens to samples with fewer than ``depth`` reads: they are removed, kept as they are, or
        refused. The warning or error names them.
    random_state : int, RandomState or None, default=0
        The seed.
    layer : str, optional
        The AnnData layer to draw from instead of ``X``.

    Returns
    -------
    AnnData or DataFrame
        A new table with the same taxa, sparse if ``data`` is. An AnnData keeps ``obs``, ``var``, ``obsm``
        and ``uns``, and has the depth and the shallow samples' IDs in ``uns["skda_rarefy"]``.

    See Also
    --------
    Rarefier : The same as a Pipeline step.

    Examples
    --------
    >>> import pandas as pd
    >>> from skda.pp import rarefy
    >>> counts = pd.DataFrame({"Dorea": [60, 5], "Blautia": [40, 25]}, index=["s1", "s2"])
    >>> rarefy(counts, 20).sum(axis=1).tolist()
    [20, 20]
    """
    _check_options(depth, shallow, ("drop", "keep", "raise"))
    table = Table(data, layer)
    drawn, is_shallow = _draw(table, depth, _seed(random_state))
    names = _sample_names(table, is_shallow)
    if shallow == "drop" and is_shallow.all():
        raise ValueError(f"No sample has {depth:,} reads. Rarefaction needs read counts and a lower depth.")
    _report_shallow(names, depth, shallow)
    kept = ~is_shallow if shallow == "drop" and names else slice(None)
    result = like(data, table, drawn, rows=kept)
    if isinstance(result, AnnData):
        result.uns["skda_rarefy"] = {"depth": int(depth), "shallow": shallow, "shallow_samples": names}
    return result


class Rarefier(OneToOneTransformer):
    """Rarefy each sample, as a Pipeline step.

    The draws are those of :func:`rarefy`, so a sample gets the same counts in every fold. An AnnData or
    DataFrame comes out as one, with its sample IDs. The rows of a bare matrix have no IDs, and are keyed
    by their counts.

    Parameters
    ----------
    depth : int, default=1000
        The number of reads to draw.
    shallow : {"keep", "raise"}, default="keep"
        Samples with fewer than ``depth`` reads are kept as they are, with a warning, or refused. A
        Pipeline step cannot remove samples; :func:`rarefy` can.
    random_state : int, RandomState or None, default=0
        The seed.
    layer : str, optional
        The AnnData layer to draw from instead of ``X``.

    Attributes
    ----------
    seed_ : int
        The seed of every ``transform``, drawn from ``random_state``.
    n_features_in_ : int
        The number of taxa seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_taxa,)
        Their IDs, when these are strings.

    Examples
    --------
    >>> import pandas as pd
    >>> from skda.pp import Rarefier
    >>> counts = pd.DataFrame({"Dorea": [60, 5], "Blautia": [40, 25]}, index=["s1", "s2"])
    >>> Rarefier(20).fit_transform(counts).sum(axis=1).to_dict()
    {'s1': 20, 's2': 20}
    """

    def __init__(
        self,
        depth: int = 1000,
        *,
        shallow: Literal["keep", "raise"] = "keep",
        random_state: RandomState = 0,
        layer: str | None = None,
    ) -> None:
        self.depth = depth
        self.shallow = shallow
        self.random_state = random_state
        self.layer = layer

    def fit(self, X: Any, y: Any = None) -> Self:
        """Record the taxa and fix the seed.

        Parameters
        ----------
        X : AnnData, DataFrame, array or sparse matrix
            Read counts, samples × taxa.
        y : None
            Ignored.

        Returns
        -------
        Rarefier
            This transformer, fitted.
        """
        _check_options(self.depth, self.shallow, ("keep", "raise"))
        self._validated(X, reset=True)
        self.seed_ = _seed(self.random_state)
        return self

    def transform(self, X: Any) -> Any:
        """Draw ``depth`` reads from each sample.

        Parameters
        ----------
        X : AnnData, DataFrame, array or sparse matrix
            Whole read counts of the taxa seen in ``fit``.

        Returns
        -------
        AnnData, DataFrame, array or sparse matrix
            The drawn counts, in the shape and container of ``X``.
        """
        table = self._validated(X, reset=False)
        drawn, is_shallow = _draw(table, self.depth, self.seed_)
        _report_shallow(_sample_names(table, is_shallow), self.depth, self.shallow)
        return self._wrapped(X, table, drawn)


def _check_options(depth: object, shallow: str, choices: tuple[str, ...]) -> None:
    if not isinstance(depth, Integral) or int(depth) < 1:
        raise ValueError(f"depth must be a positive whole number of reads, not {depth!r}.")
    if shallow not in choices:
        raise ValueError(f"shallow must be one of {listed(choices)}, not {shallow!r}.")


def _seed(random_state: RandomState) -> int:
    return int(check_random_state(random_state).randint(2**31 - 1))


def _draw(table: Table, depth: int, seed: int) -> tuple[Any, np.ndarray]:
    """Return the rarefied values, with shallow samples unchanged, and which samples those are."""
    samples = table.samples
    values = table.in_memory()
    # Taxa are drawn in the order of their names, so that the order of the columns does not matter.
    place = np.argsort(np.argsort(table.taxa.astype(str))) if table.named else np.arange(len(table.taxa))
    drawn = values.copy() if sparse.issparse(values) else sparse.csr_array(values)
    drawn.sum_duplicates()
    drawn.eliminate_zeros()
    is_shallow = np.zeros(values.shape[0], dtype=bool)
    for row in range(values.shape[0]):
        start, stop = drawn.indptr[row : row + 2]
        cells = start + np.argsort(place[drawn.indices[start:stop]])
        counts = drawn.data[cells].astype(np.float64)
        is_shallow[row] = counts.sum() < depth
        if is_shallow[row]:
            continue
        if (counts % 1).any() or counts.sum() >= 1e9:
            name = row if samples is None else samples[row]
            raise ValueError(
                f"Sample {listed([name])} does not hold whole read counts that sum to less than a billion. "
                "Proportions and normalised values cannot be rarefied."
            )
        key = counts.tobytes() if samples is None else str(samples[row]).encode()
        rng = np.random.default_rng([seed, int.from_bytes(hashlib.sha256(key).digest())])
        drawn.data[cells] = rng.multivariate_hypergeometric(counts.astype(np.int64), depth)
    drawn.eliminate_zeros()
    return drawn if sparse.issparse(values) else drawn.toarray(), is_shallow


def _sample_names(table: Table, chosen: np.ndarray) -> list[str]:
    samples = table.samples
    return [str(name) for name in (np.flatnonzero(chosen) if samples is None else samples[chosen])]


def _report_shallow(names: list[str], depth: int, shallow: str) -> None:
    if not names:
        return
    found = f"{counted(len(names), 'sample has', 'samples have')} fewer than {depth:,} reads"
    if shallow == "raise":
        raise ValueError(f"{found}: {listed(names)}. Remove them or lower depth.")
    outcome = "Dropped" if shallow == "drop" else "Kept unchanged"
    warnings.warn(f"{found}. {outcome}: {listed(names)}.", stacklevel=3)
