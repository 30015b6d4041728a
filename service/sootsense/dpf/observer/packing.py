"""A Kalman filter as it is saved: by the states' names, so that a release can add states."""

from base64 import b64decode, b64encode
from dataclasses import dataclass, field

import numpy as np

from sootsense.dpf.observer import states as s
from sootsense.dpf.observer.ekf import Array, Ekf, Signatures
from sootsense.dpf.tuning import Amount


@dataclass(slots=True)
class Packed:
    states: dict[str, tuple[float, float]]  # each one's mean and standard deviation
    # The Cholesky factor of their correlations, in half precision: small, and still positive when rounded.
    correlations: str = ""
    signatures: str = ""  # their U, in half precision
    evidence: list[tuple[float, Amount]] = field(default_factory=list)  # their d and c

    def __post_init__(self) -> None:
        size = len(self.states)
        if self.correlations and np.isfinite(_decode(self.correlations)).sum() != size * (size + 1) // 2:
            raise ValueError("the correlations do not match the states")
        if np.isfinite(_decode(self.signatures)).sum() != size * len(self.evidence):
            raise ValueError("the signatures do not match the states")


def pack(ekf: Ekf) -> Packed:
    sigmas = np.sqrt(np.diag(ekf.P).clip(0.0))
    scales = np.where(sigmas > 0, sigmas, 1.0)
    correlations = ekf.P / np.outer(scales, scales)
    np.fill_diagonal(correlations, 1 + 1e-7)
    try:
        factor = np.linalg.cholesky(correlations)
    except np.linalg.LinAlgError:  # rounding has gathered; the states then only lose their links
        factor = np.eye(s.SIZE)
    states = {
        name: (float(f"{mean:.6g}"), float(f"{sigma:.4g}"))
        for name, mean, sigma in zip(s.NAMES, ekf.x.tolist(), sigmas.tolist(), strict=True)
    }
    signatures = ekf.signatures
    evidence = list(zip(signatures.d.round(3).tolist(), signatures.c.round(3).tolist(), strict=True))
    return Packed(states, _encode(factor[np.tril_indices(s.SIZE)]), _encode(signatures.U), evidence)


def unpack(packed: Packed, start: Ekf) -> Ekf:
    """A state that was not saved is as in `start`."""
    size, ekf = len(packed.states), start.copy()
    factor = np.eye(size)
    if packed.correlations:
        factor[np.tril_indices(size)] = _decode(packed.correlations)
    means, sigmas = np.array(list(packed.states.values())).reshape(size, 2).T
    kept = [index for index, name in enumerate(packed.states) if name in s.NAMES]
    states = [s.NAMES.index(name) for name in packed.states if name in s.NAMES]
    root = (factor * sigmas[:, None])[kept]
    saved = Ekf(np.zeros(s.SIZE), np.zeros((s.SIZE, s.SIZE)))
    saved.x[states], saved.P[np.ix_(states, states)] = means[kept], root @ root.T
    ekf.restore(states, saved)
    ekf.x = ekf.x.clip(s.LOWEST, s.HIGHEST)
    if packed.evidence:
        ekf.signatures = Signatures(
            np.zeros((s.SIZE, len(packed.evidence))), *np.array(packed.evidence).T.copy()
        )
        ekf.signatures.U[states] = _decode(packed.signatures).reshape(size, -1)[kept]
    return ekf


def _encode(values: Array) -> str:
    return b64encode(values.clip(-6e4, 6e4).astype("<f2").tobytes()).decode()


def _decode(text: str) -> np.ndarray:
    return np.frombuffer(b64decode(text), "<f2")
