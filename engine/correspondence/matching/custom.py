"""The adapter for a user's matcher function, and the checks on what it returns."""

import threading
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from engine.core import FloatArray, InputError
from engine.correspondence.matching.dtw import (
    CurveMatch,
    CurveMatcher,
    MatchCandidates,
    SingleCurve,
)
from engine.correspondence.warps import enforce_min_step
from engine.geometry import to_real, unwrap_positions

#: Fraction of the outline by which rounding may put a position before the preceding one.
ORDER_TOLERANCE = 1e-9

CONTRACT_HINT = (
    "matcher(a, b) must return (positions, cost): for each point of a, its position on b as a "
    "fraction of b's length from b's first point, and one number that is lower for a better match."
)


class Matcher(Protocol):
    """A function that matches two outlines, for the option `matcher`."""

    def __call__(self, a: FloatArray, b: FloatArray, /) -> tuple[ArrayLike, float]:
        """Return the arc position on `b` of each point of `a`, and the cost of the match.

        Both are (n, 2): closed, evenly sampled and anticlockwise, centred and of about radius 1.
        """


def adapt_custom_matcher(function: Matcher) -> CurveMatcher:
    """Return `function` as a `CurveMatcher`. It is never called from two threads at once."""
    lock = threading.Lock()

    def match_curves(first: SingleCurve, second: SingleCurve) -> MatchCandidates:
        with lock:
            result = function(to_real(first.points[:-1]), to_real(second.points[:-1]))
            positions, cost = _validate_result(result, len(first.points) - 1)
        match = CurveMatch(_make_warp(positions), cost, None)
        return MatchCandidates(match.warp[None], np.array([cost]), lambda _: match)

    return match_curves


def _validate_result(result: Any, point_count: int) -> tuple[FloatArray, float]:
    try:
        positions, cost = result
        positions = np.asarray(positions).astype(float, casting="same_kind")
        cost = np.asarray(cost).astype(float, casting="same_kind")
    except (TypeError, ValueError) as error:
        raise InputError(
            f"matcher returned a {type(result).__name__} that is not real positions and a cost. "
            + CONTRACT_HINT
        ) from error
    if positions.shape != (point_count,) or cost.shape != ():
        raise InputError(
            f"matcher returned positions of array shape {positions.shape} and a cost of shape "
            f"{cost.shape}; expected ({point_count},) and (). {CONTRACT_HINT}"
        )
    if not (np.isfinite(positions).all() and np.isfinite(cost)):
        raise InputError(f"matcher returned a NaN or infinite position or cost. {CONTRACT_HINT}")
    return positions, float(cost)


def _make_warp(positions: FloatArray) -> FloatArray:
    """Unwrap `positions`, which must span one period, and separate those that coincide."""
    if np.ptp(positions) > 1 + ORDER_TOLERANCE:
        raise InputError(
            f"matcher returned positions from {positions.min():g} to {positions.max():g}, which "
            f"is more than one period. If they are indices, divide them by len(b). {CONTRACT_HINT}"
        )
    warp = unwrap_positions(np.append(positions, positions[0]), ORDER_TOLERANCE, direction=1)
    winding_count = round(warp[-1] - warp[0])
    if winding_count != 1:
        raise InputError(
            f"matcher returned positions that go round the outline {winding_count} times. They "
            "must go round once, anticlockwise, and never decrease except to wrap from 1 to 0."
        )
    return enforce_min_step(warp - np.floor(warp[0]), closed=True)
