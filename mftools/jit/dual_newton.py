"""Bounded weights under a factor covariance, moving costs and linear limits, by Newton's method on the dual.

With V(w) = |B w − e|² + Σ d (w − b)² and the move x = w − start, the program is

    minimise    aversion V(w) − gain · w + Σ (up x₊ + down x₋ + impact |x|^1.5)
    subject to  floor ≤ w ≤ cap,   low ≤ A w ≤ high,   V(w) ≤ most variance,   Σ |x| ≤ most movement.

Given a multiplier for each factor and limit, every weight is a clipped soft threshold. So the dual has
about a hundred unknowns however many weights there are, and a weight at a bound or at its start is
exactly there. The dual is flat in places, so the multipliers are tied to an anchor by springs. Newton steps
with a line search climb to the top; then the anchor moves there and the springs weaken (proximal points).
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.linalg  # noqa: F401  Numba calls its BLAS; once loaded, `single_blas_thread` can reach it
from numba import njit

from mftools.arrays import Floats, Ints
from mftools.errors import DataError
from mftools.jit import INNER

SOLVED, INFEASIBLE, UNFINISHED = range(3)
# A limit is met to this share of its largest coefficient; the variance, to this share of its limit.
TOLERANCE = 1e-9
_MOST_STEPS = 2000
_MOST_TRIALS = 60
_FLAT = 0.3  # a line search ends once the slope is down to this share
_ROUNDING = 1e-14
_FIRST_STIFFNESS, _WEAKENING, _LEAST_STIFFNESS = 1e-3, 0.03, 1e-14
# The dual is smoother at a higher price of variance, so that price comes down by steps.
_FASTEST_FALL = 0.25
_VARIANCE, _MOVEMENT = -2, -1
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc"},
    "no_cfunc_wrapper": True,
}
_HELPER_OPTIONS: dict[str, Any] = _OPTIONS | INNER
_helper: Any = njit(**_HELPER_OPTIONS)


class Program(NamedTuple):
    """For n weights, k factors and r linear limits.

    `columns` is n × (k + r): Bᵀ, then Aᵀ. `low`, `high` and `penalty` have k + r + 2 entries: for the
    factors (both bounds are e), the linear limits, the variance and the movement. A limit with a finite
    penalty may be passed, at that cost for each unit. The other arrays have length n.
    """

    columns: Floats
    factors: int
    low: Floats
    high: Floats
    penalty: Floats
    specific: Floats  # d, above 0
    centre: Floats  # b
    floor: Floats
    cap: Floats
    gain: Floats
    start: Floats
    up: Floats
    down: Floats
    impact: Floats
    aversion: float  # above 0


class Point(NamedTuple):
    """Where the search stands. Five arrays have an entry for each multiplier, and five for each weight."""

    multipliers: Floats
    last_multipliers: Floats
    anchor: Floats
    springs: Floats
    totals: Floats  # what each multiplier's limit measures
    prices: Floats  # columns @ multipliers, kept up step by step so that later steps mend the rounding
    last_prices: Floats
    shift: Floats  # of the prices, over a whole step
    weights: Floats
    give: Floats  # each weight's derivative by its gain


@_helper
def _respond(program: Program, at: Point) -> float:
    """Set the best weights at these prices, with their variance and movement. Returns the dual's value."""
    multipliers, _, anchor, springs, totals, prices, _, _, weights, give = at
    aversion, toll = program.aversion + multipliers[_VARIANCE], multipliers[_MOVEMENT]
    value = variance = movement = 0.0
    for i in range(len(weights)):
        start, curvature, impact = program.start[i], 2 * aversion * program.specific[i], program.impact[i]
        pull = program.gain[i] - prices[i] - curvature * (start - program.centre[i])
        excess = max(pull - program.up[i] - toll, -pull - program.down[i] - toll, 0.0)
        # The root of the move solves curvature root² + 1.5 impact root = excess.
        spread = np.sqrt(2.25 * impact * impact + 4 * curvature * excess)
        root = 2 * excess / max(1.5 * impact + spread, 1e-300)
        best = start + (root * root if pull > 0 else -root * root)
        weight = min(max(best, program.floor[i]), program.cap[i])
        weights[i] = weight
        give[i] = 2 * root / spread if weight == best and excess > 0 else 0.0
        move, active = abs(weight - start), weight - program.centre[i]
        rate = (program.up[i] if weight > start else program.down[i]) + impact * np.sqrt(move)
        value += (prices[i] - program.gain[i]) * weight + rate * move
        variance += program.specific[i] * active * active
        movement += move
    shared = 0.0
    for j in range(program.factors):
        shared += (multipliers[j] / (2 * aversion)) ** 2
    totals[_VARIANCE], totals[_MOVEMENT] = variance + shared, movement
    for j in range(len(multipliers)):
        value -= springs[j] * (multipliers[j] - anchor[j]) ** 2 / 2
        if multipliers[j] != 0:
            value -= multipliers[j] * (program.high[j] if multipliers[j] > 0 else program.low[j])
    return value + aversion * (variance - shared) + toll * movement


@_helper
def _add_up(program: Program, at: Point) -> None:
    """Set the totals of the factors and the linear limits."""
    totals, aversion = at.totals, program.aversion + at.multipliers[_VARIANCE]
    for j in range(len(totals) - 2):
        totals[j] = -at.multipliers[j] / (2 * aversion) if j < program.factors else 0.0
    for i in range(len(at.weights)):
        weight, coefficients = at.weights[i], program.columns[i]
        if weight != 0:
            for j in range(len(coefficients)):
                totals[j] += weight * coefficients[j]


@_helper
def _residuals(program: Program, at: Point, model: Floats, moving: Ints) -> int:
    """List in `moving` the multipliers that may move, and return how many there are.

    The rows of `model` get the dual's slope in each, and the least and most step that keeps its sign.
    """
    multipliers, count = at.multipliers, 0
    for j in range(len(multipliers)):
        now, low, high, penalty = multipliers[j], program.low[j], program.high[j], program.penalty[j]
        total = at.totals[j] - at.springs[j] * (now - at.anchor[j])
        if low == high:
            slope, least, most = total - high, -penalty, penalty
        elif now > 0 or (now == 0 and total > high):
            slope, least, most = total - high, 0.0, penalty
        elif now < 0 or total < low:
            slope, least, most = total - low, -penalty, 0.0
        else:
            continue
        if (now >= most and slope > 0) or (now <= least and slope < 0):
            continue
        if j == len(multipliers) + _VARIANCE:
            least = max(least, _FASTEST_FALL * (program.aversion + now) - program.aversion)
        model[0, count], model[1, count], model[2, count] = slope, least - now, most - now
        moving[count] = j
        count += 1
    return count


@_helper
def _curvature(program: Program, at: Point, moving: Ints) -> Floats:
    """Minus the dual's Hessian in the moving multipliers, with a spare last row and column."""
    multipliers, weights, give = at.multipliers, at.weights, at.give
    linear, aversion = program.columns.shape[1], program.aversion + multipliers[_VARIANCE]
    free = program.factors
    for i in range(len(give)):
        free += give[i] > 0
    roots, row = np.zeros((free, len(moving) + 1)), 0
    for i in range(len(give)):
        if give[i] > 0:
            scale = np.sqrt(give[i])
            for a in range(len(moving)):
                if moving[a] < linear:
                    roots[row, a] = scale * program.columns[i, moving[a]]
                elif moving[a] == linear:
                    roots[row, a] = scale * 2 * program.specific[i] * (weights[i] - program.centre[i])
                else:
                    roots[row, a] = scale if weights[i] > program.start[i] else -scale
            row += 1
    for j in range(program.factors):
        roots[row + j, j] = 1 / np.sqrt(2 * aversion)
        for a in range(max(len(moving) - 2, 0), len(moving)):
            if moving[a] == linear:
                roots[row + j, a] = -roots[row + j, j] * multipliers[j] / aversion
    return np.dot(roots.T, roots)


@_helper
def _eliminate(system: Floats, first: int, last: int) -> None:
    """Gaussian elimination of these pivots, in the upper triangle. The last column is the right side."""
    for pivot in range(first, last):
        source = system[pivot]
        for a in range(pivot + 1, len(system) - 1):
            ratio, target, tail = source[a] / source[pivot], system[a, a:], source[a:]
            for b in range(len(target)):
                target[b] -= ratio * tail[b]


@_helper
def _substitute(system: Floats, first: int, last: int, solution: Floats) -> None:
    for a in range(last - 1, first - 1, -1):
        total = system[a, -1]
        for b in range(a + 1, len(system) - 1):
            total -= system[a, b] * solution[b]
        solution[a] = total / system[a, a]


@_helper
def _newton_step(system: Floats, factors: int, least: Floats, most: Floats) -> Floats:
    """Climb the quadratic model. A multiplier that meets its bound stays there, and the rest go on."""
    first, count = np.int64(0), len(system) - 1  # a literal 0 would compile the helpers twice
    step, aim, trial = np.zeros(count), np.zeros(count), np.zeros((count + 1, count + 1))
    _eliminate(system, first, factors)
    while True:
        for a in range(factors, count):
            for b in range(a, count + 1):
                trial[a, b] = system[a, b]
        _eliminate(trial, factors, count)
        _substitute(trial, factors, count, aim)
        share, blocked, bound = 1.0, -1, 0.0
        for a in range(factors, count):
            allowed = min(max(aim[a], least[a]), most[a])
            if abs(allowed - step[a]) < share * abs(aim[a] - step[a]):
                share, blocked, bound = (allowed - step[a]) / (aim[a] - step[a]), a, allowed
        for a in range(factors, count):
            step[a] += share * (aim[a] - step[a])
        if blocked < 0:
            _substitute(system, first, factors, step)
            return step
        for a in range(factors, count):
            system[a, -1] -= system[min(a, blocked), max(a, blocked)] * bound
            system[min(a, blocked), max(a, blocked)] = 0.0
        system[blocked, blocked], system[blocked, -1], step[blocked] = 1.0, bound, bound


@_helper
def _slope(program: Program, at: Point, direction: Floats) -> float:
    """The dual's slope in a direction, less the limits' own part, which is constant along a step."""
    slope = direction[_VARIANCE] * at.totals[_VARIANCE] + direction[_MOVEMENT] * at.totals[_MOVEMENT]
    for i in range(len(at.shift)):
        slope += at.shift[i] * at.weights[i]
    for j in range(program.factors):
        slope -= direction[j] * at.multipliers[j] / (2 * (program.aversion + at.multipliers[_VARIANCE]))
    for j in range(len(direction)):
        slope -= direction[j] * at.springs[j] * (at.multipliers[j] - at.anchor[j])
    return slope


@_helper
def _climb(program: Program, at: Point, value: float, direction: Floats, rise: float) -> None:
    """Move by the whole of `direction`, or to near the top of the dual if that lies on the way."""
    origin, prices, shift = at.last_multipliers, at.last_prices, at.shift
    for j in range(len(origin)):
        origin[j] = at.multipliers[j]
    for i in range(len(shift)):
        total = 0.0
        for j in range(program.columns.shape[1]):
            total += program.columns[i, j] * direction[j]
        prices[i], shift[i] = at.prices[i], total
    constant = rise - _slope(program, at, direction)
    short, short_slope, long, long_slope, length = 0.0, rise, 1.0, 0.0, 1.0
    for _ in range(_MOST_TRIALS):
        for j in range(len(origin)):
            at.multipliers[j] = origin[j] + length * direction[j]
        for i in range(len(shift)):
            at.prices[i] = prices[i] + length * shift[i]
        risen = _respond(program, at) > value - _ROUNDING * abs(value)
        slope = constant + _slope(program, at, direction)
        if (slope >= 0 and length == 1) or (abs(slope) < _FLAT * rise and (slope >= 0 or risen)):
            break
        if slope > 0:
            short, short_slope = length, slope
        else:
            long, long_slope = length, slope
        length = short + (long - short) * min(max(short_slope / (short_slope - long_slope), 0.1), 0.9)


@njit(cache=True, nogil=True, **_OPTIONS)
def _solve(program: Program, at: Point, units: Floats, reach: Floats, moving: Ints, ceiling: float) -> int:
    unknowns, stiffness = len(at.multipliers), _FIRST_STIFFNESS
    model, anchored = np.zeros((3, unknowns)), False
    for _ in range(_MOST_STEPS):
        value = _respond(program, at)
        if value > ceiling:
            return INFEASIBLE
        _add_up(program, at)
        count, unmet = _residuals(program, at, model, moving), 0
        left = stretch = 0.0
        for a in range(count):
            j = moving[a]
            unmet += not abs(model[0, a]) <= TOLERANCE * units[j]
            left += model[0, a] ** 2 / reach[j]
            stretch += (at.springs[j] * (at.multipliers[j] - at.anchor[j])) ** 2 / reach[j]
        if anchored and not unmet:
            return SOLVED
        anchored = not unmet or left < stretch or at.springs[0] == 0
        if anchored:
            for j in range(unknowns):
                at.anchor[j] = at.multipliers[j]
                at.springs[j] = stiffness * reach[j] / (2 * (program.aversion + at.multipliers[_VARIANCE]))
            stiffness = max(stiffness * _WEAKENING, _LEAST_STIFFNESS)
            continue
        system = _curvature(program, at, moving[:count])
        for a in range(count):
            system[a, a] += at.springs[moving[a]]
            system[a, -1] = model[0, a]
        step = _newton_step(system, program.factors, model[1], model[2])
        direction, rise = np.zeros(unknowns), 0.0
        for a in range(count):
            direction[moving[a]] = step[a]
            rise += step[a] * model[0, a]
        _climb(program, at, value, direction, rise)
    return UNFINISHED


def solve(program: Program, ceiling: float = np.inf) -> tuple[Floats, int]:
    """The best weights, and SOLVED, INFEASIBLE or UNFINISHED.

    No weights within the limits cost more than `ceiling`, so a dual above it proves that there are none.
    """
    # Every other layout or type of array would be compiled anew.
    arrays = {name: each for name, each in program._asdict().items() if isinstance(each, np.ndarray)}
    plain: dict[str, Any] = {name: np.require(each, float, ["C", "W"]) for name, each in arrays.items()}
    program = program._replace(**plain)
    columns, softness, most_variance = program.columns, 1 / program.specific, program.high[_VARIANCE]
    at = Point(*np.zeros((5, len(program.low))), *np.zeros((5, len(columns))))
    # Start at the price that would spend the whole variance on the specific part, with no other limit.
    unconstrained = np.sqrt(program.gain**2 @ softness / (4 * most_variance))
    at.multipliers[_VARIANCE] = min(unconstrained, program.penalty[_VARIANCE])
    units = np.append(np.abs(columns).max(axis=0), [most_variance, 1])
    # A spring is scaled by the curvature that its multiplier would have if every weight were free.
    reach = np.append(softness @ columns**2, [4 * most_variance, softness.sum()])
    for scales in (units, reach):
        scales[(scales == 0) | np.isinf(scales)] = 1
    return at.weights, _solve(program, at, units, reach, np.zeros(len(units), np.int64), ceiling)


def bounded_least_squares(
    loadings: Floats, exposure: Floats, specific: Floats, centre: Floats, floor: Floats, cap: Floats | float
) -> Floats:
    """Minimise |loadings w − exposure|² + Σ specific (w − centre)² for floor ≤ w ≤ cap."""
    nothing = np.zeros(len(centre))
    program = Program(
        loadings.T,
        len(loadings),
        np.append(exposure, [-np.inf, -np.inf]),
        np.append(exposure, [np.inf, np.inf]),
        np.full(len(loadings) + 2, np.inf),
        specific=specific,
        centre=centre,
        floor=nothing + floor,
        cap=nothing + cap,
        gain=nothing,
        start=nothing,
        up=nothing,
        down=nothing,
        impact=nothing,
        aversion=1.0,
    )
    weights, status = solve(program)
    if status != SOLVED:
        raise DataError("the bounded least squares did not converge")
    return weights
