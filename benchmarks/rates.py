"""Error rates and power from simulated p-values."""

import numpy as np

ALPHA = 0.05
POWER_NOTE = (
    f"Level and power are the proportions of p-values under {ALPHA}, ± one Monte Carlo standard error; a "
    "missing p-value is not a rejection. The power ratio is default over published. It is a fair comparison "
    "where the published test holds its level, that is, where it is at most two standard errors above "
    f"{ALPHA}."
)


def proportion_error(proportion, n):
    """Return the Monte Carlo standard error of a proportion of `n` independent draws."""
    return np.sqrt(proportion * (1 - proportion) / n)


def compare_power(null, alternative):
    """Return table cells from p-values, keyed by inference, without and with an effect."""
    cells, rates = {}, {}
    for measure, pvalues in {"Level": null, "Power": alternative}.items():
        for inference, values in pvalues.items():
            rate = rates[measure, inference] = np.mean(np.asarray(values) < ALPHA)
            cells[f"{measure}, {inference}"] = f"{rate:.3f} ± {proportion_error(rate, len(values)):.3f}"
    holds = rates["Level", "published"] <= ALPHA + 2 * proportion_error(ALPHA, len(null["published"]))
    return cells | {
        "Power ratio": rates["Power", "default"] / (rates["Power", "published"] or np.nan),
        "Published holds level": "yes" if holds else "no",
        "Missing, published / default": " / ".join(
            f"{np.isnan([*null[inference], *alternative[inference]]).mean():.1%}" for inference in null
        ),
    }


def discovery_rates(results):
    """Return the mean false discovery proportion and recall over tables with an `altered` column."""
    rates = []
    for result in results:
        found, altered = (result[column].to_numpy(bool) for column in ("significant", "altered"))
        recall = found[altered].mean() if altered.any() else np.nan
        rates.append((np.sum(found & ~altered) / max(found.sum(), 1), recall))
    return tuple(np.mean(rates, axis=0))
