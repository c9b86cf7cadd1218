"""Ridge regression on rows that pass in blocks, and are never all held as features."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from mftools.arrays import Floats, Ints, row_blocks
from mftools.errors import DataError
from mftools.jit.kernels import TILE
from mftools.scoring.training import Training, verdicts
from mftools.threads import in_threads, thread_count

CHUNK_ROWS = 16_384
_BLOCK_ROWS = 8192
# One setting on very many rows is solved by iteration.
_ROWS_PER_FEATURE, _FEATURES_PER_FACTOR = 150, 10
_SAMPLED = 8  # one row in so many goes into the preconditioner
_PASS_ROWS = 8 * TILE
_MOST_PASSES = 5
_LAST_CORRECTION = 0.005  # of the scores' size; a fifth of it or less is then left
# Times √features and a feature's variance: above the rounding of a covariance that was summed in float32.
_JITTERS = (1e-7, 1e-5, 1e-3)
_REFINEMENTS = 4  # take the jitter back from the directions that stand above it


class Features(Protocol):
    """A map from factors to the features f that the label is regressed on.

    `shift` is near the features' mean: taking it off keeps float32 sums precise. Weights w cost wᵀ P w,
    where P is the `penalty`.
    """

    shift: Floats
    penalty: Floats

    def write(self, factors: Floats, out: Floats) -> None:
        """Put f − shift in the first columns of `out`."""

    def times(self, factors: Floats, weights: Floats) -> Floats:
        """f @ weights."""


def moments_bytes(rows: int, features: int, factors: int) -> float:
    """What `_moments` holds at once."""
    return (
        4 * min(rows, _BLOCK_ROWS * thread_count()) * (features + 4 * factors)
        + 4 * thread_count() * features**2
    )


def _moments(features: Features, training: Training, places: Ints) -> Floats:
    """ZᵀZ, where a row of Z is (f − shift, 1, centred label). Blocks add up in a fixed order."""
    width = len(features.shift) + 2
    # An even number of equal blocks, long enough that storing their products costs little.
    block_rows = max(1, math.ceil(len(places) / max(2, 2 * math.ceil(len(places) / (2 * _BLOCK_ROWS)))))
    total, buffer = np.zeros((width, width)), np.empty((block_rows * thread_count(), width), np.float32)
    for chunk in row_blocks(len(places), len(buffer)):
        z = buffer[: len(places[chunk])]
        features.write(training.factors(places[chunk]), z)
        z[:, -2], z[:, -1] = 1, training.centred_labels(places[chunk])
        for product in in_threads(partial(_square, z), row_blocks(len(z), block_rows)):
            total += product
    return total


def _square(z: Floats, rows: slice) -> Floats:
    return z[rows].T @ z[rows]


def _solver(covariance: Floats, penalty: Floats, ridge: float) -> Callable[[Floats], Floats]:
    """x ↦ (covariance + ridge × penalty)⁻¹ x."""
    variances = np.diag(covariance) + ridge * np.diag(penalty)
    for jitter in _JITTERS:
        system = ridge * penalty
        system += covariance
        added = jitter * np.sqrt(len(system)) * variances
        system[np.diag_indices_from(system)] += added
        try:
            return partial(_refined, cho_factor(system.T, overwrite_a=True), added)
        except (LinAlgError, ValueError):
            continue
    raise DataError(
        "the ridge regression has no stable solution; run `mftools standardize` first, raise --ridge, "
        "or lower --gamma or --degree"
    )


def _refined(factor: Any, added: Floats, right: Floats) -> Floats:
    weights = np.zeros(len(right))
    for _ in range(_REFINEMENTS):
        weights = cho_solve(factor, right + added * weights, check_finite=False)
    return weights


def _coefficients(features: Features, moments: Floats, ridges: Sequence[float]) -> Floats:
    """For each ridge λ, a row (w, b) that minimises mean((label − b − f·w)²) + λ wᵀ P w."""
    count = moments[-2, -2]
    means, mean_label = moments[-2, :-2] / count, moments[-2, -1] / count
    covariance = moments[:-2, :-2] / count
    covariance -= np.outer(means, means)
    with_label = moments[-1, :-2] / count - means * mean_label
    weights = np.array([_solver(covariance, features.penalty, ridge)(with_label) for ridge in ridges])
    return np.column_stack([weights, mean_label - weights @ (means + features.shift)])


def _pass(features: Features, training: Training, direction: Floats | None) -> Floats:
    """Zᵀ Z direction / rows, or else Zᵀ centred label / rows, where a row of Z is (f − shift, 1)."""
    places, width = training.final, len(features.shift) + 1
    total, buffer = np.zeros(width), np.ones((_PASS_ROWS, width), np.float32)

    def pull(z: Floats, labels: Floats, rows: slice) -> Floats:
        values = labels[rows] if direction is None else z[rows] @ direction.astype(np.float32)
        return values.astype(np.float32) @ z[rows]

    for chunk in row_blocks(len(places), _PASS_ROWS):
        z = buffer[: len(places[chunk])]
        features.write(training.factors(places[chunk]), z)
        total += sum(
            in_threads(partial(pull, z, training.centred_labels(places[chunk])), row_blocks(len(z), 512))
        )
    return total / len(places)


def _by_iteration(features: Features, training: Training, ridge: float) -> Floats | None:
    """(w, b) by conjugate gradients, with a sample's moments as the preconditioner; None if that is slow.

    A pass over the rows costs rows × features × factors, where their moments cost rows × features².
    """
    sample = np.sort(np.random.default_rng(0).permutation(training.final)[: len(training.final) // _SAMPLED])
    penalty = np.pad(features.penalty, (0, 1))
    precondition = _solver(_moments(features, training, sample)[:-1, :-1] / len(sample), penalty, ridge)
    residual = _pass(features, training, None)
    solution, direction = np.zeros(len(residual)), precondition(residual)
    size = first_size = residual @ direction
    for _ in range(_MOST_PASSES):
        image = _pass(features, training, direction) + ridge * (penalty @ direction)
        step = size / (direction @ image)
        solution, residual = solution + step * direction, residual - step * image
        correction = precondition(residual)
        size, previous = residual @ correction, size
        if size <= _LAST_CORRECTION**2 * first_size:
            solution += correction
            solution[-1] += training.mean_label - solution[:-1] @ features.shift
            return solution
        direction = correction + size / previous * direction
    return None


def _held_out_ics(features: Features, training: Training, coefficients: Floats) -> Floats:
    places, weights = training.held_out, coefficients[:, :-1].T
    chunks = row_blocks(len(places), CHUNK_ROWS)
    predictions = [features.times(training.factors(places[chunk]), weights) for chunk in chunks]
    return training.rank_ics(np.concatenate(predictions).T)


def averaged_ridge(
    maps: Sequence[Features], training: Training, ridges: Sequence[float]
) -> tuple[Floats, dict[str, Floats]]:
    """Each map's (w, b) in the average of the settings worth keeping, and the verdict on each map and ridge.

    Moments add up, so validating takes no second pass over the training rows.
    """
    width = len(maps[0].shift)
    passes_are_cheap = width >= _FEATURES_PER_FACTOR * len(training.means)
    if len(maps) * len(ridges) == 1 and passes_are_cheap and len(training.final) >= _ROWS_PER_FEATURE * width:
        solution = _by_iteration(maps[0], training, ridges[0])
        if solution is not None:
            return solution[None], verdicts(training, [], 1)
    validates = training.can_validate and len(maps) * len(ridges) > 1
    first = training.early if validates else training.final
    rest = np.setdiff1d(training.final, first, assume_unique=True)
    moments, rank_ics = [_moments(features, training, first) for features in maps], []
    if validates:
        for features, own in zip(maps, moments, strict=True):
            rank_ics.append(_held_out_ics(features, training, _coefficients(features, own, ridges)))
    found = verdicts(training, rank_ics, len(maps) * len(ridges))

    averages = np.zeros((len(maps), len(maps[0].shift) + 1))
    for number, shares in enumerate(found["weight"].reshape(len(maps), -1)):
        if shares.any():
            whole = moments[number] + _moments(maps[number], training, rest)
            kept = np.compress(shares > 0, ridges).tolist()
            averages[number] = shares[shares > 0] @ _coefficients(maps[number], whole, kept)
            averages[number, -1] += shares.sum() * training.mean_label
    return averages, found
