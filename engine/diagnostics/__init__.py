"""How good a model is, and which specimens do not fit it."""

from engine.diagnostics.distances import model_distances
from engine.diagnostics.imputation_error import imputation_experiment
from engine.diagnostics.match_criteria import (
    MAX_AMBIGUOUS_FRACTION,
    MatchedRings,
    collect_rings,
    evaluate_matches,
)
from engine.diagnostics.outliers import suspects
from engine.diagnostics.quality import QualityMeasure, quality_curves
from engine.diagnostics.specificity import specificity_experiment
from engine.diagnostics.tables import get_scored_data, score_table, variance_table

__all__ = [
    "MAX_AMBIGUOUS_FRACTION",
    "MatchedRings",
    "QualityMeasure",
    "collect_rings",
    "evaluate_matches",
    "get_scored_data",
    "imputation_experiment",
    "model_distances",
    "quality_curves",
    "score_table",
    "specificity_experiment",
    "suspects",
    "variance_table",
]
