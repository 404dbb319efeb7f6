"""A two-part latent model of a microbial community, and the reads sequenced from it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr, ndtri, softmax

SIGNALS = ("fold", "presence", "spread")
_READS_PER_TAXON = 150
_TAIL_DEGREES = 6
_LARGEST_BLOOM = 8.0  # log abundance; about twice the rest of a 200-taxon community


@dataclass
class Community:
    """Per sample and taxon, the parameters of presence and of log abundance where present."""

    probit: np.ndarray
    location: np.ndarray
    scale: np.ndarray

    def alter(self, exposed: np.ndarray, signal: np.ndarray, effect: np.ndarray) -> None:
        """Apply each taxon's signal to the exposed samples."""
        fold, presence, spread = (np.where(signal == kind, effect, 0.0) for kind in SIGNALS)
        prevalence = ndtr(self.probit[np.ix_(exposed, presence != 0)])
        shifted = expit(logit(prevalence) + presence[presence != 0])
        self.probit[np.ix_(exposed, presence != 0)] = ndtri(shifted)
        self.location[exposed] += fold
        self.scale[exposed] *= np.exp(spread)

    def sequence(self, presence: np.ndarray, abundance: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Turn two standard normal fields into read counts at uneven depths."""
        n_samples, n_taxa = self.location.shape
        tails = np.sqrt((_TAIL_DEGREES - 2) / rng.chisquare(_TAIL_DEGREES, self.location.shape))
        log_abundance = np.minimum(self.location + self.scale * abundance * tails, _LARGEST_BLOOM)
        log_abundance[presence > self.probit] = -np.inf
        depth = _READS_PER_TAXON * max(n_taxa, 100) * rng.lognormal(sigma=0.6, size=n_samples)
        return rng.multinomial(np.asarray(depth, dtype=np.int64), softmax(log_abundance, axis=1))


def draw_taxa(n_taxa: int, rng: np.random.Generator) -> pd.DataFrame:
    """Draw each taxon's baseline: a few steady, dominant ones and a long tail of patchy, rare ones."""
    rank = (rng.permutation(n_taxa) + 0.5) / n_taxa
    standing = ndtri(rank)
    core = rank >= min(0.95, rank.max())
    return pd.DataFrame(
        {
            "rank": rank,
            "probit": np.where(core, np.inf, 0.9 * standing + rng.normal(-0.35, 0.5, n_taxa)),
            "location": np.where(core, 1.0 + 1.8 * standing, 1.5 * standing),
            "scale": np.where(core, 0.6, rng.uniform(1.0, 1.7, n_taxa)),
            "age_slope": np.where(core, 0.0, rng.normal(0, 0.3, n_taxa) * (rng.random(n_taxa) < 0.3)),
        }
    )


def draw_signals(
    taxa: pd.DataFrame, free: np.ndarray, fraction: float, rng: np.random.Generator
) -> pd.DataFrame:
    """Give a fraction of the taxa a signal and an effect, among those that are `free`.

    They come from the middle of the abundance range: common enough to be found, and too
    small a part of the reads to move the other taxa's relative abundances.
    """
    eligible = rng.permutation(np.flatnonzero(free & taxa["rank"].between(0.45, 0.85)))
    chosen = eligible[: max(1, round(fraction * len(taxa)))]
    turn = np.arange(len(chosen))
    # Signals cycle through fold, presence, fold and spread. The two fold changes of a cycle have opposite
    # signs, and signs alternate between cycles, except that spread always falls.
    cycle, place = np.divmod(turn, 4)
    kind = np.array([0, 1, 0, 2])[place]  # positions in SIGNALS
    is_second_fold = place == 2
    falls = (cycle + is_second_fold) % 2 == 1
    sign = np.where(falls | (kind == SIGNALS.index("spread")), -1, 1)
    signal = np.full(len(taxa), "none", dtype=object)
    signal[chosen] = np.array(SIGNALS)[kind]
    effect = np.zeros(len(taxa))
    effect[chosen] = sign * np.array([1.6, 2.4, 1.1])[kind] * rng.uniform(0.85, 1.15, len(chosen))
    return pd.DataFrame({"signal": signal, "effect": effect})


def make_findable(taxa: pd.DataFrame, signals: pd.DataFrame) -> pd.DataFrame:
    """Set the altered taxa's baseline prevalence so that their signal has room to show."""
    gains = (signals["signal"] == "presence") & (signals["effect"] > 0)
    return taxa.assign(probit=taxa["probit"].where(signals["signal"] == "none", np.where(gains, -0.6, 0.8)))


def build_community(taxa: pd.DataFrame, age: np.ndarray) -> Community:
    """Spread the taxa's baselines over samples of the given ages in years."""
    probit, location, scale = (
        np.tile(taxa[column].to_numpy(), (len(age), 1)) for column in ("probit", "location", "scale")
    )
    return Community(probit, location + np.outer((age - 45) / 12, taxa["age_slope"]), scale)


def draw_field(subject: np.ndarray, day: np.ndarray, n_taxa: int, rng: np.random.Generator) -> np.ndarray:
    """Draw standard normals that are correlated within subjects, and more so when close in time.

    Samples are in subject and day order. Of the variance, 35% belongs to the subject, 35%
    fades with a time constant of 30 days, and 30% belongs to the sample.
    """
    drift = rng.standard_normal((len(subject), n_taxa))
    visit = np.arange(len(subject)) - np.searchsorted(subject, subject)
    for number in range(1, visit.max() + 1):
        rows = np.flatnonzero(visit == number)
        kept = np.exp((day[rows - 1] - day[rows]) / 30)[:, None]
        drift[rows] = kept * drift[rows - 1] + np.sqrt(1 - kept**2) * drift[rows]
    lasting = rng.standard_normal((subject.max() + 1, n_taxa))[subject]
    return np.sqrt(0.35) * (lasting + drift) + np.sqrt(0.3) * rng.standard_normal(drift.shape)
