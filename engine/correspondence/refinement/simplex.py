"""Hill and Taylor's refinement: each specimen's landmarks move to the minimum of equation 2."""

from collections.abc import Iterator
from types import ModuleType
from typing import NamedTuple

import numpy as np

from engine.core import ComplexArray, FloatArray, IntArray, load_kernels, map_chunks
from engine.correspondence.constraints import PointConstraints
from engine.correspondence.refinement.interface import RefinementInput
from engine.correspondence.sampled_curves import SampledCurves, interpolate_observed
from engine.correspondence.warps import (
    append_period,
    enforce_min_step,
    interpolate_curves,
    resample_warps,
)
from engine.geometry import (
    align_planar_shapes,
    compute_mean_shape,
    flatten_points,
    to_complex,
    to_real,
    unflatten_points,
)
from engine.linalg import compute_pca, count_modes

MAX_ITERATION_COUNT = 5
#: The fraction of the variance that the t kept modes explain.
KEPT_VARIANCE_FRACTION = 0.90
#: The initial simplex's step in θ, in radians, and in s.
POSE_STEP = 0.02
#: The initial simplex's step in each mode, in standard deviations.
MODE_STEP = 0.5
#: A smaller decrease in equation 2 is no improvement.
MIN_IMPROVEMENT = 1e-3
#: Shapes of size 1 with less total variance than this are identical, and are not refined.
MIN_TOTAL_VARIANCE = 1e-12
#: Specimens in one chunk of parallel work.
CHUNK_SIZE = 8


class WhitenedModel(NamedTuple):
    """Equation 1, with each mode multiplied by its standard deviation √λ."""

    mean: ComplexArray  # (landmark,)
    modes: ComplexArray  # (landmark, mode)
    scores: FloatArray  # (specimen, mode): b / √λ
    variance: FloatArray  # (mode,): λ

    def generate_points(self, parameters: FloatArray) -> ComplexArray:
        """Return the landmarks at θ, s and each b / √λ (equations 1 and 4)."""
        pose_factor = parameters[1] * np.exp(1j * parameters[0])
        return pose_factor * (self.mean + self.modes @ parameters[2:])


class ObjectiveData(NamedTuple):
    """The model at one specimen's observed landmarks, and its boundary in the model's frame."""

    mean: ComplexArray  # (landmark,)
    modes: ComplexArray  # (landmark, mode)
    landmarks: ComplexArray  # (landmark,): the specimen's
    part: IntArray  # (landmark,): -1 for a fixed landmark, which is its own closest point
    segment_starts: ComplexArray  # (part, segment)
    segment_vectors: ComplexArray  # (part, segment)
    block_centres: ComplexArray  # (part, block): bounding circles of consecutive segments
    block_radii: FloatArray  # (part, block)


def load_simplex_kernels() -> ModuleType:
    """Return `simplex_kernels`, which the default method never loads."""
    return load_kernels("engine.correspondence.refinement.simplex_kernels")


def refine_warps_by_simplex(start: RefinementInput) -> Iterator[list[FloatArray]]:
    """Refine the warps of `start`, with one sample for each landmark."""
    warps = [
        resample_warps(start.warps[:, part], start.landmark_counts[part] + closed)
        for part, closed in enumerate(start.curves.closed.tolist())
    ]
    return iterate_simplex(start.curves, warps, start.constraints)


def refine_positions_by_simplex(
    curves: SampledCurves, positions: list[FloatArray]
) -> list[FloatArray]:
    """Refine given landmark `positions`, and return those of the last iteration."""
    warps = [
        append_period(part_positions) if closed else part_positions
        for part_positions, closed in zip(positions, curves.closed, strict=True)
    ]
    history = [warps, *iterate_simplex(curves, warps, PointConstraints.make_empty(len(curves)))]
    return [warp[:, : positions[part].shape[1]] for part, warp in enumerate(history[-1])]


def iterate_simplex(
    curves: SampledCurves, warps: list[FloatArray], constraints: PointConstraints
) -> Iterator[list[FloatArray]]:
    """Run steps i to iii of section 5. `warps` has each part's landmarks, (specimen, sample)."""
    for iteration in range(1, MAX_ITERATION_COUNT + 1):
        parameters = constraints.estimate_template_parameters(warps, curves.closed)
        constrained = [
            constraints.constrain_part(parameters, part, warps[part], closed)
            for part, closed in enumerate(curves.closed.tolist())
        ]
        stage = f"Refining, iteration {iteration} of {MAX_ITERATION_COUNT}"
        improved = _run_iteration(curves, constrained, stage)
        if improved is None:
            return
        warps = improved
        yield warps


def fit_whitened_model(aligned: ComplexArray) -> WhitenedModel:
    """Fit the model of section 4. A missing landmark is taken to lie on the mean."""
    imputed = np.where(np.isnan(aligned), np.nan_to_num(compute_mean_shape(aligned)), aligned)
    components = compute_pca(flatten_points(to_real(imputed)))
    mode_count = count_modes(components.variance, KEPT_VARIANCE_FRACTION)
    variance = components.variance[:mode_count]
    std = np.sqrt(variance).clip(1e-150)
    modes = to_complex(unflatten_points(components.modes[:mode_count], 2)).T * std
    scores = components.scores[:, :mode_count] / std
    return WhitenedModel(imputed.mean(axis=0), modes, scores, variance)


def make_objective_data(
    model: WhitenedModel, landmarks: ComplexArray, part: IntArray, shape: SampledCurves
) -> ObjectiveData:
    """Collect what equation 2 needs of one `shape` and its `landmarks`."""
    has_landmark = ~np.isnan(landmarks)
    points = shape.points[0]
    observed = shape.observed[0] > 0
    # An unobserved segment is collapsed onto an observed point.
    is_observed_segment = observed[:, 1:] & observed[:, :-1]
    observed_point = np.take_along_axis(points, observed.argmax(axis=1)[:, None], axis=1)
    starts = np.where(is_observed_segment, points[:, :-1], observed_point)
    vectors = np.diff(points) * is_observed_segment
    block_shape = (len(points), -1, load_simplex_kernels().BLOCK_SIZE)
    block_points = np.concatenate(
        [starts.reshape(block_shape), (starts + vectors).reshape(block_shape)], axis=2
    )
    centres = block_points.mean(axis=2)
    radii = np.abs(block_points - centres[..., None]).max(axis=2)
    arrays: list[np.ndarray] = [model.mean, model.modes, landmarks, part]
    arrays = [*(array[has_landmark] for array in arrays), starts, vectors, centres, radii]
    return ObjectiveData(*map(np.ascontiguousarray, arrays))


def project_in_order(
    points: ComplexArray, curve: ComplexArray, warp: FloatArray, closed: bool
) -> FloatArray:
    """Return the warp, in place of `warp`, to the closest ordered positions to `points`."""
    point_count = len(points)
    segment_count = len(curve) - 1
    # Run past both ends of a closed curve, so that the order also holds across its start.
    overlap = point_count // 2 if closed else 0
    periods, indices = np.divmod(np.arange(-overlap, point_count + overlap), point_count)
    first_segments = np.zeros(len(indices), dtype=np.int64)
    if closed:
        first_segments[:] = np.floor((warp[indices] + periods - 0.5) * segment_count)
    positions: FloatArray = np.empty(len(indices))
    load_simplex_kernels().find_closest_in_order(
        points[indices], np.ascontiguousarray(curve), first_segments, positions
    )
    positions = positions[overlap : overlap + point_count]
    if closed:
        return enforce_min_step(append_period(positions), closed)
    interior = positions[1:-1].clip(warp[0], warp[-1])
    return enforce_min_step(np.concatenate([warp[:1], interior, warp[-1:]]), closed)


def _interpolate_landmarks(
    curves: SampledCurves, warps: list[FloatArray]
) -> tuple[ComplexArray, IntArray]:
    """Return the points (specimen, landmark), and each landmark's part, or -1 if it is fixed."""
    columns = []
    for part, warp in enumerate(warps):
        positions = warp[:, :-1] if curves.closed[part] else warp
        observed = interpolate_observed(curves.observed[:, part], positions)
        points = interpolate_curves(curves.points[:, part], positions)
        columns.append(np.where(observed, points, np.nan))
    columns.append(curves.fixed_landmarks)
    parts = np.repeat([*range(len(warps)), -1], [column.shape[1] for column in columns])
    return np.concatenate(columns, axis=1), parts


def _run_iteration(
    curves: SampledCurves, warps: list[FloatArray], stage: str
) -> list[FloatArray] | None:
    """Move every specimen's landmarks against one model. Return None if no specimen improves."""
    landmarks, parts = _interpolate_landmarks(curves, warps)
    aligned, pose = align_planar_shapes(landmarks)
    model = fit_whitened_model(aligned)
    if model.variance.sum() < MIN_TOTAL_VARIANCE:
        return None
    curves = curves.remove_pose(pose)
    steps = np.concatenate([[POSE_STEP, POSE_STEP], np.full(len(model.variance), MODE_STEP)])
    alpha = 2 / model.variance[-1]
    new_warps = [warp.copy() for warp in warps]
    kernels = load_simplex_kernels()

    def improve_specimen(index: int) -> bool:
        data = make_objective_data(model, aligned[index], parts, curves[index : index + 1])
        scores = model.scores[index]
        parameters = np.concatenate([[0.0, 1.0], scores])
        minimum = kernels.minimise_objective(parameters, steps, tuple(data), alpha)
        if minimum > scores @ scores - MIN_IMPROVEMENT:
            return False
        model_points = np.where(np.isnan(aligned[index]), np.nan, model.generate_points(parameters))
        for part in np.flatnonzero(curves.observed[index].any(axis=1)).tolist():
            curve = curves.points[index, part]
            warp = warps[part][index]
            points = model_points[parts == part]
            current_points = interpolate_curves(curve, warp[: len(points)])
            points = np.where(np.isnan(points), current_points, points)
            new_warps[part][index] = project_in_order(
                points, curve, warp, bool(curves.closed[part])
            )
        return True

    def improve_chunk(chunk: slice) -> int:
        return sum(map(improve_specimen, range(chunk.start, chunk.stop)))

    improved_count = sum(map_chunks(improve_chunk, len(curves), CHUNK_SIZE, stage))
    return new_warps if improved_count else None
