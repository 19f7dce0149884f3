"""Statistical shape models on labelled xarray data: from outlines to landmarks to a model."""

from engine import datasets
from engine.core.errors import InputError, InputWarning, format_count, report_warnings
from engine.core.progress import report_progress
from engine.core.typing import FilePath, LandmarkRef, SpecimenId
from engine.data.labels import get_index
from engine.data.landmarks import as_landmarks
from engine.data.outlines import as_outlines, get_outline
from engine.data.pose import to_specimen_frame
from engine.data.schema import has_outlines, is_outlines, is_structured
from engine.data.topology import Topology, get_topology
from engine.data.tree import prune_tree
from engine.diagnostics.distances import model_distances
from engine.diagnostics.imputation_error import imputation_experiment
from engine.diagnostics.outliers import suspects
from engine.diagnostics.quality import quality_curves
from engine.diagnostics.specificity import specificity_experiment
from engine.diagnostics.tables import score_table, variance_table
from engine.imputation.api import impute
from engine.io.base.background import pause_writes, wait_for_writes
from engine.io.base.output import write_file
from engine.io.reading import read, read_landmarks, read_outlines
from engine.io.results import result_tables, write_results
from engine.io.specimen_images import Picture, read_image
from engine.io.studies.storage import encode_study, is_study_file, load, save, save_edits
from engine.io.studies.study_file import ConflictError, StudyFile
from engine.io.tables.covariates import add_covariates
from engine.io.tables.export import write_csv
from engine.io.writing import sliders, write_landmarks, write_sliders
from engine.models.constraints import drag_shape, limit_scores, nearest_plausible
from engine.models.pdm import fit_pdm
from engine.models.projection import project
from engine.models.reconstruction import reconstruct
from engine.models.sampling import sample_shapes
from engine.models.spdm import fit_spdm
from engine.models.variance import get_explained_variance
from engine.plotting.charts import plot_compactness, plot_quality, plot_scores
from engine.plotting.shapes import plot_deformation, plot_modes
from engine.plotting.tree import plot_tree
from engine.stats.anova import procrustes_anova
from engine.stats.deformation import deformation_grid
from engine.stats.groups import group_means, presence_frequency
from engine.stats.pairwise import pairwise_tests
from engine.stats.regression import regress_shape
from engine.study.annotating import copy_annotations
from engine.study.build_options import BuildOptions, options
from engine.study.building import build
from engine.study.completion import complete
from engine.study.editing.named_landmarks import name_landmark, remove_named
from engine.study.editing.pins import pin, unpin
from engine.study.editing.presence import set_absent, set_excluded, set_unobserved
from engine.study.editing.rematching import reseat, set_mirrored
from engine.study.extending import add_specimens
from engine.study.methods_paragraph import methods_text
from engine.study.placing import place
from engine.study.rebuilding import rebuild
from engine.study.stages.approximation import approximate_landmarks, match_costs, merge_tree
from engine.study.stages.matching import match
from engine.study.stages.refinement import refine_landmarks
from engine.study.state import with_edits
from engine.study.subsetting import subset
from engine.study.summaries import summary

__version__ = "0.1.0.dev0"

__all__ = [
    "BuildOptions",
    "ConflictError",
    "FilePath",
    "InputError",
    "InputWarning",
    "LandmarkRef",
    "Picture",
    "SpecimenId",
    "StudyFile",
    "Topology",
    "add_covariates",
    "add_specimens",
    "approximate_landmarks",
    "as_landmarks",
    "as_outlines",
    "build",
    "complete",
    "copy_annotations",
    "datasets",
    "deformation_grid",
    "drag_shape",
    "encode_study",
    "fit_pdm",
    "fit_spdm",
    "format_count",
    "get_explained_variance",
    "get_index",
    "get_outline",
    "get_topology",
    "group_means",
    "has_outlines",
    "imputation_experiment",
    "impute",
    "is_outlines",
    "is_structured",
    "is_study_file",
    "limit_scores",
    "load",
    "match",
    "match_costs",
    "merge_tree",
    "methods_text",
    "model_distances",
    "name_landmark",
    "nearest_plausible",
    "options",
    "pairwise_tests",
    "pause_writes",
    "pin",
    "place",
    "plot_compactness",
    "plot_deformation",
    "plot_modes",
    "plot_quality",
    "plot_scores",
    "plot_tree",
    "presence_frequency",
    "procrustes_anova",
    "project",
    "prune_tree",
    "quality_curves",
    "read",
    "read_image",
    "read_landmarks",
    "read_outlines",
    "rebuild",
    "reconstruct",
    "refine_landmarks",
    "regress_shape",
    "remove_named",
    "report_progress",
    "report_warnings",
    "reseat",
    "result_tables",
    "sample_shapes",
    "save",
    "save_edits",
    "score_table",
    "set_absent",
    "set_excluded",
    "set_mirrored",
    "set_unobserved",
    "sliders",
    "specificity_experiment",
    "subset",
    "summary",
    "suspects",
    "to_specimen_frame",
    "unpin",
    "variance_table",
    "wait_for_writes",
    "with_edits",
    "write_csv",
    "write_file",
    "write_landmarks",
    "write_results",
    "write_sliders",
]
