"""Runtime support: types, errors, argument checks, progress, threads and compilation."""

from engine.core.arithmetic import ceil_divide
from engine.core.errors import (
    InputError,
    InputWarning,
    format_count,
    format_names,
    report_warnings,
    warn_input,
)
from engine.core.jit import load_kernels
from engine.core.limits import (
    MAX_COORDINATE,
    MAX_CURVES,
    MAX_KEY_POINTS,
    MAX_LANDMARKS,
    MAX_OUTLINE_POINTS,
    MAX_PARTS,
    MAX_POINTS,
    MAX_SPECIMENS,
    MAX_STUDY_POINTS,
    MIN_EXTENT,
)
from engine.core.parallel import limit_blas_threads, map_chunks
from engine.core.progress import report_progress, track_progress, update_progress
from engine.core.typing import (
    BoolArray,
    ComplexArray,
    FilePath,
    FloatArray,
    IntArray,
    Labels,
    LandmarkRef,
    PartKind,
    SpecimenId,
    YAxis,
)
from engine.core.validation import (
    as_float_array,
    as_point,
    check_choice,
    check_count,
    check_limit,
    count_rows,
)

__all__ = [
    "MAX_COORDINATE",
    "MAX_CURVES",
    "MAX_KEY_POINTS",
    "MAX_LANDMARKS",
    "MAX_OUTLINE_POINTS",
    "MAX_PARTS",
    "MAX_POINTS",
    "MAX_SPECIMENS",
    "MAX_STUDY_POINTS",
    "MIN_EXTENT",
    "BoolArray",
    "ComplexArray",
    "FilePath",
    "FloatArray",
    "InputError",
    "InputWarning",
    "IntArray",
    "Labels",
    "LandmarkRef",
    "PartKind",
    "SpecimenId",
    "YAxis",
    "as_float_array",
    "as_point",
    "ceil_divide",
    "check_choice",
    "check_count",
    "check_limit",
    "count_rows",
    "format_count",
    "format_names",
    "limit_blas_threads",
    "load_kernels",
    "map_chunks",
    "report_progress",
    "report_warnings",
    "track_progress",
    "update_progress",
    "warn_input",
]
