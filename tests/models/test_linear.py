import numpy as np
import pytest
import xarray as xr

import engine
from engine.models.linear import LinearShapeModel


def make_model(dimension_count):
    rng = np.random.default_rng(0)
    modes = np.linalg.qr(rng.normal(size=(6 * dimension_count, 3))).Q.T
    mean_shape = rng.normal(size=(6, dimension_count))
    return LinearShapeModel(mean_shape, modes.reshape(3, 6, -1), np.array([9.0, 4, 1]))


@pytest.mark.parametrize("dimension_count", [2, 3])
def test_project_shapes_inverts_reconstruct_shapes(dimension_count):
    model = make_model(dimension_count)
    scores = np.array([[1.0, -2, 0.5], [0, 3, 1]])
    shapes = model.reconstruct_shapes(scores)
    np.testing.assert_allclose(shapes[1], model.mean_shape + 3 * model.modes[1] + model.modes[2])
    np.testing.assert_allclose(model.project_shapes(shapes), scores, atol=1e-12)
    np.testing.assert_allclose(model.project_shapes(shapes[0]), scores[0], atol=1e-12)


@pytest.mark.parametrize("dimension_count", [2, 3])
@pytest.mark.parametrize("weights", [[1, 2, 0.5, 0, 3, 1], [0, 0, 2, 0, 0, 0]])
def test_project_shapes_with_weights_equals_weighted_least_squares(dimension_count, weights):
    model = make_model(dimension_count)
    weights = np.array(weights, dtype=float)
    shape = np.random.default_rng(1).normal(size=model.mean_shape.shape)
    root_weights = np.sqrt(weights)[:, None]
    design = (root_weights * model.modes).reshape(3, -1).T
    expected = np.linalg.lstsq(design, (root_weights * (shape - model.mean_shape)).ravel())[0]
    shape[weights == 0] = np.nan
    np.testing.assert_allclose(model.project_shapes(shape, weights), expected)
    stacked = model.project_shapes(np.stack([shape, shape]), np.stack([weights, 5 * weights]))
    np.testing.assert_allclose(stacked, [expected, expected])


def test_project_shapes_with_structure_restores_training_scores():
    dataset = engine.fit_spdm(engine.datasets.faces(), 1.0)
    model = LinearShapeModel.from_dataset(dataset)
    aligned = dataset["aligned"].values
    present = dataset["present"].values
    for options in ({"present": present}, {"present": present, "weights": np.ones(present.shape)}):
        scores = model.project_shapes(aligned, **options)
        np.testing.assert_allclose(scores, dataset["scores"], atol=1e-9)
        np.testing.assert_array_equal(model.predict_presence(scores), present)
    shape_only_scores = model.project_shapes(aligned)
    np.testing.assert_allclose(model.reconstruct_shapes(shape_only_scores), aligned, atol=1e-6)


def test_limit_scores_moves_one_vector_to_the_bound():
    model = make_model(3)
    np.testing.assert_allclose(model.limit_scores(np.array([10.0, -10, 1])), [9, -6, 1])
    limited = model.limit_scores(np.array([0, 10.0, 0]), "ellipsoid", 2)
    np.testing.assert_allclose(limited, [0, 4, 0])


@pytest.mark.parametrize("fit", [engine.fit_pdm, engine.fit_spdm])
def test_to_dataset_round_trips_without_the_training_set(fit):
    fitted = fit(engine.datasets.kites(12))
    dataset = LinearShapeModel.from_dataset(fitted).to_dataset()
    assert "specimen" not in dataset.dims
    assert engine.is_structured(dataset) == engine.is_structured(fitted)
    for name, variable in dataset.variables.items():
        assert variable.equals(fitted.variables[name])
    xr.testing.assert_identical(LinearShapeModel.from_dataset(dataset).to_dataset(), dataset)
