"""How well predictions match measurements."""

from dataclasses import asdict, dataclass
from math import nan

import numpy as np
from numpy.typing import ArrayLike

POOR_R2 = 0.5  # a model below this comes with a caution
LABELS = {
    "rmse": "RMSE",
    "r2": "R²",
    "mean_bias": "Mean bias",
    "index_of_agreement": "Index of agreement",
    "nash_sutcliffe": "Nash-Sutcliffe efficiency",
    "correlation": "Correlation",
    "total_error": "Error of the total",
    "error_band": "90 % of errors within",
    "samples": "Samples",
}


@dataclass(frozen=True)
class Scores:
    """A score is NaN where it has no meaning, such as R² of a constant measurement."""

    rmse: float = nan
    r2: float = nan  # 1 − SSE/SST, not the squared correlation, which would forgive bias and scale
    mean_bias: float = nan  # predicted − measured
    index_of_agreement: float = nan  # Willmott's d
    nash_sutcliffe: float = nan  # the same formula as `r2`, under the name that other fields use
    correlation: float = nan
    total_error: float = nan  # the sum's relative error: 0.05 is 5 % too much
    error_band: float = nan  # 90 % of the errors are smaller
    samples: int = 0

    def as_dict(self) -> dict[str, float]:
        return asdict(self)

    def defined(self) -> dict[str, float]:
        """Without the NaNs, which a model's metadata cannot hold."""
        return {key: value for key, value in self.as_dict().items() if np.isfinite(value)}

    def rows(self) -> list[tuple[str, str]]:
        """Labels and values, for people."""
        formats = {"total_error": "+z.1%", "samples": ","}
        return [
            (LABELS[key], "n/a" if np.isnan(value) else format(value, formats.get(key, ".4g")))
            for key, value in self.as_dict().items()
        ]

    def __str__(self) -> str:
        return "\n".join(f"  {label:27}{value:>10}" for label, value in self.rows())


def score(measured: ArrayLike, predicted: ArrayLike) -> Scores:
    """Scores over the samples at which neither value is missing (NaN)."""
    truth, guess = np.asarray(measured, float).ravel(), np.asarray(predicted, float).ravel()
    known = ~(np.isnan(truth) | np.isnan(guess))
    truth, guess = truth[known], guess[known]
    if not len(truth):
        return Scores()
    error, mean = guess - truth, truth.mean()
    squared = error @ error
    spread = np.sum((truth - mean) ** 2) if np.ptp(truth) else 0.0
    efficiency = 1 - _ratio(squared, spread)
    return Scores(
        rmse=float(np.sqrt(squared / len(truth))),
        r2=efficiency,
        mean_bias=float(error.mean()),
        index_of_agreement=1 - _ratio(squared, np.sum((abs(guess - mean) + abs(truth - mean)) ** 2)),
        nash_sutcliffe=efficiency,
        correlation=_ratio((truth - mean) @ guess, np.sqrt(spread * guess.var() * len(guess))),
        total_error=_ratio(error.sum(), abs(truth.sum())),
        error_band=float(np.quantile(abs(error), 0.9)),
        samples=len(truth),
    )


def _ratio(top: float, bottom: float) -> float:
    return float(top / bottom) if bottom else nan
