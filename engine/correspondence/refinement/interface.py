"""What every refinement takes and returns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from engine.core import FloatArray
from engine.correspondence.constraints import PointConstraints
from engine.correspondence.sampled_curves import SampledCurves


@dataclass(frozen=True)
class RefinementInput:
    """A population with an approximate correspondence."""

    curves: SampledCurves
    warps: FloatArray  # (specimen, part, sample), all increasing
    mean_shape: SampledCurves
    constraints: PointConstraints
    landmark_counts: list[int]  # for each part


#: Yields the warps (specimen, sample) of each part after every iteration. A warp decreases if its
#: open curve proved to run the other way.
WarpRefinement = Callable[[RefinementInput], Iterator[list[FloatArray]]]
#: Improves the increasing positions (specimen, landmark) on each part of the sampled curves.
PositionRefinement = Callable[[SampledCurves, list[FloatArray]], list[FloatArray]]
