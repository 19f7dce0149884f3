"""The labelled datasets: outlines, landmarks, and what they share with models."""

from engine.data.chirality import find_reflected, find_reflected_against
from engine.data.closure import infer_kind
from engine.data.conversion import (
    DEFAULT_FRAME,
    convert_groups_to_specimens,
    copy_frame_to_shapes,
    holds_shapes,
)
from engine.data.joining import concatenate_specimens
from engine.data.labels import (
    as_text_array,
    check_unique,
    get_flags,
    get_index,
    get_specimen_coords,
    make_space_labels,
    make_specimen_coords,
)
from engine.data.landmarks import (
    DEFAULT_LANDMARK_PART,
    as_landmarks,
    make_landmark_coords,
    make_landmarks_dataset,
    validate_landmarks,
)
from engine.data.outlines import (
    DEFAULT_OUTLINE_PART,
    as_outlines,
    compact_outlines,
    get_outline,
    validate_outlines,
)
from engine.data.pose import add_pose_scale, get_pose, make_pose_variables, to_specimen_frame
from engine.data.reflection import (
    MirrorOption,
    apply_reflection,
    check_mirror_applies,
    get_mirror_option,
    get_requested_reflection,
    parse_mirror,
    resolve_reflection,
    resolve_reflection_against,
    undo_reflection,
    warn_about_reflection,
)
from engine.data.schema import (
    KINDS,
    MODEL_NAMES,
    NAMED_PART,
    RESERVED_NAMES,
    STUDY_NAMES,
    Data,
    get_dataset,
    has_outlines,
    is_outlines,
    is_structured,
)
from engine.data.topology import Part, Topology, get_topology
from engine.data.tree import prune_tree

__all__ = [
    "DEFAULT_FRAME",
    "DEFAULT_LANDMARK_PART",
    "DEFAULT_OUTLINE_PART",
    "KINDS",
    "MODEL_NAMES",
    "NAMED_PART",
    "RESERVED_NAMES",
    "STUDY_NAMES",
    "Data",
    "MirrorOption",
    "Part",
    "Topology",
    "add_pose_scale",
    "apply_reflection",
    "as_landmarks",
    "as_outlines",
    "as_text_array",
    "check_mirror_applies",
    "check_unique",
    "compact_outlines",
    "concatenate_specimens",
    "convert_groups_to_specimens",
    "copy_frame_to_shapes",
    "find_reflected",
    "find_reflected_against",
    "get_dataset",
    "get_flags",
    "get_index",
    "get_mirror_option",
    "get_outline",
    "get_pose",
    "get_requested_reflection",
    "get_specimen_coords",
    "get_topology",
    "has_outlines",
    "holds_shapes",
    "infer_kind",
    "is_outlines",
    "is_structured",
    "make_landmark_coords",
    "make_landmarks_dataset",
    "make_pose_variables",
    "make_space_labels",
    "make_specimen_coords",
    "parse_mirror",
    "prune_tree",
    "resolve_reflection",
    "resolve_reflection_against",
    "to_specimen_frame",
    "undo_reflection",
    "validate_landmarks",
    "validate_outlines",
    "warn_about_reflection",
]
