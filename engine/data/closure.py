"""Inferring whether curves given without a `kind` are closed or open."""

from collections.abc import Sequence

import numpy as np

from engine.core import FloatArray, format_names, warn_input

#: The ends of a curve are apart when their distance exceeds this multiple of its longest segment
MIN_END_DISTANCE_IN_SEGMENTS = 3.0
#: and this fraction of its arc length.
MIN_END_DISTANCE_FRACTION = 0.1


def has_distant_ends(points: FloatArray) -> bool:
    """Return whether the segment that would close `points` (point, space) is implausibly long."""
    if len(points) < 2:
        return False
    end_distance = np.linalg.norm(points[-1] - points[0])
    # Most closed curves fail the test on their first segment alone.
    if end_distance <= MIN_END_DISTANCE_IN_SEGMENTS * np.linalg.norm(points[:2] - points[0]):
        return False
    segment_lengths = np.linalg.norm(np.diff(points, axis=0), axis=1)
    return bool(
        end_distance > MIN_END_DISTANCE_IN_SEGMENTS * segment_lengths.max()
        and end_distance > MIN_END_DISTANCE_FRACTION * segment_lengths.sum()
    )


def infer_kind(curves: Sequence[FloatArray], specimen_ids: np.ndarray, part: str) -> str:
    """Return "open" if most of the whole `curves` of `part` have distant ends, else "closed".

    A warning reports an open part, and names each curve that is closed across distant ends.
    """
    is_open = np.array([has_distant_ends(points) for points in curves], dtype=bool)
    if 2 * is_open.sum() > len(curves):
        warn_input(
            f"Part '{part}' is treated as an open curve, because its ends are far apart on "
            f'{is_open.sum()} of {len(curves)} specimens. Pass kind="closed" to join the ends, or '
            'kind="open" to confirm.'
        )
        return "open"
    if is_open.any():
        warn_input(
            f"The ends of part '{part}' are far apart on specimen "
            f"{format_names(specimen_ids[is_open])}, and are joined by a straight segment because "
            "the part is closed on the others. "
            'Pass partial= for a broken outline, or kind="closed" to confirm.'
        )
    return "closed"
