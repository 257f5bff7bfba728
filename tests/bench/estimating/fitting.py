"""Fits times to predictions, and judges a fit on each model that it has not seen."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, stats

Floats = NDArray[np.float64]
# An error beyond this share counts less and less, since a few published times are far off all the others.
_OUTLYING = 0.1


def fit(features: Floats, ms: Floats) -> Floats:
    """A constant and a factor for each feature, none negative, for the least error in proportion."""
    columns = np.column_stack([np.ones(len(ms)), features])
    start = np.median(ms) / np.median(columns, 0) / columns.shape[1]
    found = optimize.least_squares(
        lambda factors: np.log(columns @ factors / ms), start, bounds=(0, np.inf), loss="soft_l1", f_scale=_OUTLYING
    )
    return np.asarray(found.x)


@dataclass(frozen=True)
class HeldOut:
    ms: Floats
    # Each from a fit to all the others.
    estimates: Floats

    @classmethod
    def of(cls, features: Floats, ms: Floats, models: list[str]) -> "HeldOut":
        """A model is left out with all its precisions."""
        others = [np.array(models) != model for model in models]
        factors = [fit(features[kept], ms[kept]) for kept in others]
        return cls(ms, np.array([own[0] + own[1:] @ row for own, row in zip(factors, features, strict=True)]))

    @property
    def errors(self) -> Floats:
        return np.abs(self.estimates / self.ms - 1)

    @property
    def bounds(self) -> Floats:
        """Of a measurement over its estimate, for nine in ten."""
        return np.asarray(np.quantile(self.ms / self.estimates, [0.05, 0.95]))

    def __str__(self) -> str:
        rank = stats.spearmanr(self.ms, self.estimates).statistic
        return f"{rank:.2f}; {np.median(self.errors):.0%}, {self.errors.max():.0%}"
