"""Linear algebra on data matrices. Nothing here knows of shapes."""

from engine.linalg.gaussian import (
    ConditionalMoments,
    MissingPattern,
    condition_rows,
    find_missing_patterns,
    invert_positive_definite,
    remove_self_influence,
)
from engine.linalg.leave_one_out import compute_leave_one_out_pca
from engine.linalg.pca import (
    MIN_MEAN_SQUARE_FRACTION,
    PrincipalComponents,
    compute_pca,
    count_modes,
)

__all__ = [
    "MIN_MEAN_SQUARE_FRACTION",
    "ConditionalMoments",
    "MissingPattern",
    "PrincipalComponents",
    "compute_leave_one_out_pca",
    "compute_pca",
    "condition_rows",
    "count_modes",
    "find_missing_patterns",
    "invert_positive_definite",
    "remove_self_influence",
]
