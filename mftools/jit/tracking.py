"""Choose a few columns whose bounded weights best follow a target, under a factor covariance.

The cost is F(w) = |B (w − b)|² + Σ d_j (w_j − b_j)², with loadings B (factors × columns) and
specific variances d. A column is either pinned at a value or free, and the free ones always stand
at their optimum. With M = I + Σ_free B_j B_jᵀ / d_j, the state holds M⁻¹ and, for every column,

    pull_j = −B_j · B (w − b)        leverage_j = B_j · M⁻¹ B_j

A free column weighs b_j + pull_j / d_j. Moving a pinned one by δ changes the cost by
δ² (d_j + leverage_j) − 2 δ (pull_j − d_j (w_j − b_j)). Pinning or freeing a column is a rank-one
update of M⁻¹, so a step costs factors × columns, however many columns are held.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numba.extending import register_jitable

from mftools.arrays import Bools, Floats, Ints

_OUT, _BOUND, _FREE = np.arange(3)
# A smaller relative gain is rounding. Ignoring it sends ties to the first column.
_TIE = 1e-9
_MOST_SWEEPS = 3  # later ones fit the model better, but not the future
_helper = register_jitable(error_model="numpy", fastmath={"contract"})


class Problem(NamedTuple):
    loadings: Floats
    specific: Floats
    target: Floats
    floor: Floats
    cap: float


class State(NamedTuple):
    inverse: Floats
    pull: Floats
    leverage: Floats
    pinned_at: Floats
    status: Ints


@_helper
def _combine(rows: Floats, factors: Floats) -> Floats:
    """factors @ rows, in a fixed order. Taking four rows at a time saves passes over the total."""
    total = np.zeros(rows.shape[1])
    whole = len(rows) - len(rows) % 4
    for i in range(0, whole, 4):
        a, b, c, d = factors[i], factors[i + 1], factors[i + 2], factors[i + 3]
        for j in range(len(total)):
            total[j] += a * rows[i, j] + b * rows[i + 1, j] + c * rows[i + 2, j] + d * rows[i + 3, j]
    for i in range(whole, len(rows)):
        for j in range(len(total)):
            total[j] += factors[i] * rows[i, j]
    return total


@_helper
def _weight(problem: Problem, state: State, j: int) -> float:
    if state.status[j] == _FREE:
        return problem.target[j] + state.pull[j] / problem.specific[j]
    return state.pinned_at[j]


@_helper
def _best_weight(problem: Problem, state: State, j: int) -> float:
    """Where a pinned column would go if it had no bounds."""
    slope = state.pull[j] - problem.specific[j] * (state.pinned_at[j] - problem.target[j])
    return state.pinned_at[j] + slope / (problem.specific[j] + state.leverage[j])


@_helper
def _place(problem: Problem, state: State, j: int, status: np.integer, weight: float) -> float:
    """Give a column a status and a weight, and return the change in cost."""
    direction = _combine(state.inverse, problem.loadings[:, j].copy())
    overlap = _combine(problem.loadings, direction)
    specific, now = problem.specific[j], _weight(problem, state, j)
    if state.status[j] == _FREE:
        update = 1 / (specific - overlap[j])
        best, reach, curvature = now, specific * update, specific * specific * update
    else:
        best, reach, curvature = _best_weight(problem, state, j), 1.0, specific + overlap[j]
        update = -1 / curvature if status == _FREE else 0.0
    for k in range(len(overlap)):
        state.pull[k] -= (weight - now) * reach * overlap[k]
        state.leverage[k] += update * overlap[k] * overlap[k]
    for a in range(len(direction)):
        row, factor = state.inverse[a], update * direction[a]
        for b in range(len(direction)):
            row[b] += factor * direction[b]
    state.status[j], state.pinned_at[j] = status, weight
    return curvature * (weight - now) * (weight + now - 2 * best)


@_helper
def _hold(problem: Problem, state: State, j: int) -> float:
    """Put a column at its best weight within its bounds, and return the change in cost."""
    best = _weight(problem, state, j) if state.status[j] == _FREE else _best_weight(problem, state, j)
    allowed = min(max(best, problem.floor[j]), problem.cap)
    return _place(problem, state, j, _FREE if allowed == best else _BOUND, allowed)


@_helper
def _settle(problem: Problem, state: State) -> float:
    """Pin the free columns that have crossed a bound, and free those that a bound no longer holds."""
    change = 0.0
    for _ in range(2 * len(state.status)):  # a guard against cycling
        worst, worst_error = np.int64(-1), _TIE  # a literal would compile the helpers twice
        for j in range(len(state.status)):
            if state.status[j] != _OUT:
                now = _weight(problem, state, j)
                best = now if state.status[j] == _FREE else _best_weight(problem, state, j)
                error = abs(min(max(best, problem.floor[j]), problem.cap) - now)
                if error > worst_error:
                    worst, worst_error = np.int64(j), error
        if worst < 0:
            break
        change += _hold(problem, state, int(worst))
    return change


@_helper
def _gains(problem: Problem, state: State) -> Floats:
    """How far each column that is not held would lower the cost."""
    gains = np.empty(len(state.status))
    for j in range(len(gains)):
        slope = state.pull[j] + problem.specific[j] * problem.target[j]
        curvature = problem.specific[j] + state.leverage[j]
        weight = min(max(slope / curvature, problem.floor[j]), problem.cap)
        gains[j] = weight * (2 * slope - weight * curvature) if state.status[j] == _OUT else -np.inf
    return gains


@_helper
def _first_best(gains: Floats) -> int:
    best, bar = 0, -np.inf
    for j in range(len(gains)):
        if gains[j] > bar:
            best, bar = j, gains[j] + _TIE * abs(gains[j])
    return best


@_helper
def _try_swap(problem: Problem, state: State, j: int, patience: int) -> tuple[bool, State]:
    """Replace a column by the best outsider, if more than `patience` would fill its place better."""
    trial = State(
        state.inverse.copy(),
        state.pull.copy(),
        state.leverage.copy(),
        state.pinned_at.copy(),
        state.status.copy(),
    )
    loss = _place(problem, trial, j, _OUT, 0.0)
    gains = _gains(problem, trial)
    margin = _TIE * abs(gains[j])
    better = 0
    for gain in gains:
        better += gain > gains[j] + margin
    if better > patience:
        change = loss + _hold(problem, trial, _first_best(gains))
        if change + _settle(problem, trial) < -margin:
            return True, trial
    return False, state


@njit(cache=True, nogil=True, error_model="numpy")
def _search(problem: Problem, state: State, count: int, start: Ints, patience: Ints) -> Ints:
    for j in start:
        _hold(problem, state, j)
    _settle(problem, state)
    for _ in range(count - len(start)):
        _hold(problem, state, _first_best(_gains(problem, state)))
        _settle(problem, state)
    for _ in range(_MOST_SWEEPS):
        swaps = 0
        for j in range(len(patience)):
            if state.status[j] != _OUT:
                swapped, state = _try_swap(problem, state, j, patience[j])
                swaps += swapped
        if not swaps:
            break
    return state.status


def choose_columns(problem: Problem, exposure: Floats, count: int, incumbent: Bools, patience: int) -> Ints:
    """The positions of `count` columns: added greedily, then swapped one for one while that helps.

    `exposure` stands for B b, so the target may include columns that cannot be chosen. The search
    starts from the incumbents, of which there must be no more than `count`.
    """
    loadings, columns = problem.loadings, len(problem.target)
    pull, leverage = exposure @ loadings, np.einsum("kj,kj->j", loadings, loadings)
    state = State(np.eye(len(loadings)), pull, leverage, np.zeros(columns), np.full(columns, _OUT, np.int8))
    return np.flatnonzero(_search(problem, state, count, np.flatnonzero(incumbent), incumbent * patience))
