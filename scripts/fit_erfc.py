#!/usr/bin/env python3
"""Fits the polynomial of shaders/common/erfc.glsl, and prints its coefficients and errors.

The form is erfc(z) = t P(t) exp(-z^2), where t = 1 / (z + SHIFT).
"""

import math

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]
Floats = NDArray[np.float32]

SHIFT = 2.0
TERMS = 9
LAST_NORMAL = 9.19  # Up to here, erfc(z) is a normal f32.
END = 10.1  # From here on, it rounds to zero.


def erfc(z: Doubles) -> Doubles:
    return np.array([math.erfc(value) for value in z])


def minimax(basis: Doubles, target: Doubles) -> Doubles:
    """Lawson's algorithm: least squares, reweighted until the largest residuals are equal."""
    weights = np.ones(len(target))
    for _ in range(300):
        root = np.sqrt(weights / weights.sum())
        solution = np.linalg.lstsq(basis * root[:, None], target * root, rcond=1e-15)[0]
        weights = root**2 * np.abs(basis @ solution - target)
    return np.asarray(solution, dtype=np.float64)


def relative_basis(points: int) -> Doubles:
    """Each power's share of erfc, highest first, so that an exact fit would sum to one in every row."""
    t = np.linspace(1 / (END + SHIFT), 1 / SHIFT, points, dtype=np.float64)
    z = 1 / t - SHIFT
    return np.asarray(
        np.vander(t, TERMS) * (t * np.exp(-z * z) / erfc(z))[:, None], dtype=np.float64
    )


def fit() -> Floats:
    """Rounds one coefficient at a time to f32, and fits the rest again to make up for it."""
    basis = relative_basis(1000)
    rounded = np.zeros(TERMS, dtype=np.float32)
    for i in range(TERMS):
        rounded[i] = minimax(basis[:, i:], 1 - basis @ rounded)[0]
    return rounded


def erfc_in_f32(coefficients: Floats, z: Floats) -> Floats:
    """The shader's operations, each rounded to nearest."""
    t = np.float32(1) / (z + np.float32(SHIFT))
    gaussian = np.exp((-z * z).astype(np.float64)).astype(np.float32)
    return np.asarray(np.polyval(coefficients, t) * t * gaussian, dtype=np.float32)


def main() -> None:
    coefficients = fit()
    print(", ".join(str(value) for value in coefficients))
    print(
        f"Relative error of the fit: {np.abs(relative_basis(100_000) @ coefficients - 1).max():.2e}"
    )
    for end in (1.0, 4.0, LAST_NORMAL):
        z = np.linspace(0, end, 1_000_000, dtype=np.float32)
        error = np.abs(
            erfc_in_f32(coefficients, z) / erfc(z.astype(np.float64)) - 1
        ).max()
        print(f"In f32 arithmetic, for z up to {end}: {error:.2e}")


if __name__ == "__main__":
    main()
