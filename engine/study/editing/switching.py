"""The edit that gives a specimen its alternative match."""

from __future__ import annotations

import numpy as np
import xarray as xr

from engine.core import FloatArray, InputError, SpecimenId
from engine.correspondence import make_uniform_parameters
from engine.data import get_dataset
from engine.diagnostics import MatchedRings, collect_rings, evaluate_matches
from engine.geometry import centre_points, compute_norms, reflect_points
from engine.study.editing.rematching import reseat, set_mirrored
from engine.study.layout import interpolate_positions
from engine.study.state import unpack_study

#: Points of the outline that are matched for each landmark.
SUBDIVISION_COUNT = 8


def switch_match(study: xr.DataTree, specimen: SpecimenId) -> xr.DataTree:
    """Give a specimen the best match that is very different from its current one.

    If `suspects` reports it as possibly flipped, its reflection changes, as by `set_mirrored`.
    Otherwise it is matched from another start, as by `reseat`, whose pin holds through a rebuild.

    Parameters
    ----------
    study : xarray.DataTree
        A study of single closed outlines.
    specimen : str or int
        The specimen's id.

    Returns
    -------
    xarray.DataTree
        A new study, in which only this specimen's landmarks have moved.

    Raises
    ------
    InputError
        If the study has other parts or too few specimens or landmarks, or the specimen is
        excluded, is partly unobserved or has no alternative match.

    Warns
    -----
    InputWarning
        If earlier pins of the specimen disagree with the new match. They are released.

    See Also
    --------
    suspects : Find the specimens whose match is doubtful.
    reseat : Choose the match by one landmark.

    Examples
    --------
    >>> study = engine.build(engine.datasets.hands(8), 32)
    >>> faulty = engine.reseat(study, "hand_01", 0, study["landmarks"]["points"].values[0, 16])
    >>> list(engine.summary(faulty)["doubtful"])
    ['hand_01']
    >>> faulty = engine.unpin(faulty, "hand_01")
    >>> engine.summary(engine.switch_match(faulty, "hand_01"))["doubtful"]
    {}
    """
    result, edits = unpack_study(study)
    specimen_id = result.get_specimen_id(specimen)
    landmarks = get_dataset(study, "landmarks")
    rings = None if result.outlines is None else collect_rings(landmarks)
    if rings is None:
        raise InputError(
            "switch_match needs a study of single closed outlines, with at least 4 complete "
            "specimens and 16 landmarks. Re-seat the specimen instead."
        )
    if specimen_id in edits.excluded_ids:
        raise InputError(f"Specimen '{specimen_id}' is excluded. Include it to switch its match.")
    row = landmarks.indexes["specimen"].get_loc(specimen_id)
    if not rings.is_complete[row]:
        raise InputError(f"Specimen '{specimen_id}' is partly unobserved. Re-seat it instead.")
    if evaluate_matches(rings, result.settings.mirror is not False).reflection.scores[row] > 0:
        return set_mirrored(study, specimen_id, not landmarks["mirrored"].values[row])
    return reseat(study, specimen_id, *_find_alternative_pin(study, rings, specimen_id, row))


def _find_alternative_pin(
    study: xr.DataTree, rings: MatchedRings, specimen_id: SpecimenId, row: int
) -> tuple[int, FloatArray]:
    """Return a landmark, and its point in the alternative match of the specimen at `row`."""
    result, edits = unpack_study(study)
    curve_set = result.curve_set.select_specimens(np.array([result.index_by_id[specimen_id]]))
    positions = result.compute_curve_positions(specimen_id, result.layout.curves[0].name, edits)

    def interpolate_points(landmark_parameters: FloatArray) -> FloatArray:
        arc_positions = interpolate_positions(positions, True, landmark_parameters)
        return curve_set.interpolate_points(0, arc_positions)

    # The landmarks of a wrong match may skip much of the outline.
    point_count = SUBDIVISION_COUNT * len(rings.landmark_indices)
    dense_points = interpolate_points(make_uniform_parameters(point_count, True))
    mirrored = result.get_mirrored(edits)[[result.index_by_id[specimen_id]]]
    new_indices = rings.assessor.find_alternative_positions(
        rings.points[row], reflect_points(dense_points, mirrored)[0]
    )
    if new_indices is None:
        raise InputError(f"Specimen '{specimen_id}' has no alternative match. Re-seat it instead.")
    # The pin goes on an extremity, where the match is best determined.
    mean_ring = get_dataset(study, "model")["mean_shape"].values[rings.landmark_indices]
    anchor = int(compute_norms(centre_points(mean_ring)).argmax())
    point = interpolate_points(new_indices[[SUBDIVISION_COUNT * anchor]] / point_count)[0, 0]
    return int(rings.landmark_indices[anchor]), point
