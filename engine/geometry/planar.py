"""Conversion between planar points as (x, y) and as x + iy."""

import numpy as np

from engine.core import ComplexArray, FloatArray


def to_complex(points: FloatArray) -> ComplexArray:
    """Turn (..., space) into (...). The result may share memory with `points`."""
    return np.ascontiguousarray(points, dtype=np.float64).view(np.complex128)[..., 0]


def to_real(points: ComplexArray) -> FloatArray:
    """Turn (...) into (..., space). A missing point is NaN in both coordinates."""
    xy = np.stack([points.real, points.imag], axis=-1)
    xy[np.isnan(points)] = np.nan
    return xy


def normalise_complex(values: ComplexArray) -> ComplexArray:
    """Return the direction of each value, and 1 for a zero."""
    length = np.abs(values)
    return np.divide(values, length, out=np.ones_like(values), where=length > 0)


def view_as_real(points: ComplexArray) -> FloatArray:
    """Return (...) as (..., 2), sharing memory with `points` where possible."""
    return np.asarray(points, dtype=np.complex128, order="C")[..., None].view(np.float64)
