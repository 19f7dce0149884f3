import _thread
import threading
import warnings

import numpy as np
import pytest

import engine
from tests.support.invariants import (
    METHODS,
    assert_studies_identical,
    check_study,
    compute_steps,
    get_curves,
    interpolate_curve,
    to_complex,
    to_xy,
)
from tests.support.studies import (
    KINDS,
    get_multipart_study,
    make_blob,
    make_blobs,
    make_hook,
    make_multipart_outlines,
    make_multipart_shapes,
)

CIRCLE = to_xy(np.exp(2j * np.pi * np.arange(60) / 60))
SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
ANGLES = np.linspace(0, 2 * np.pi, 80, endpoint=False)


def make_staircase(xy):
    corners = np.rint(
        to_xy(interpolate_curve(to_complex(xy), True, np.arange(600) / 600)) * 12
    ).astype(int)
    return np.stack([corners, np.c_[np.roll(corners[:, 0], -1), corners[:, 1]]], 1).reshape(-1, 2)


DEGENERATE_OUTLINES = {
    "three specimens": make_blobs(3),
    "circles": [CIRCLE * size + size for size in (1, 2, 3, 4)],
    "identical": [make_blobs(1)[0]] * 4,
    "squares": [SQUARE, SQUARE * 2, SQUARE[::-1], SQUARE + 3],
    "triangles": [[[0, 0], [4, 0], [top, 3]] for top in (0.5, 1, 1.2, 1.5)],
    "staircases": [make_staircase(xy) for xy in make_blobs(4)],
    "crossed": [
        np.c_[np.sin(ANGLES), width * np.sin(2 * ANGLES)] for width in (0.4, 0.5, 0.6, 0.7)
    ],
    "repeated": [np.repeat(np.r_[xy, xy[:1]], 3, axis=0) for xy in make_blobs(4)],
    "slivers": [CIRCLE * [1, height] for height in (1e-6, 2e-6, 3e-6)],
    "spike": [np.r_[xy[:9], [[9, 9]], xy[8:]] for xy in make_blobs(4)],
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", DEGENERATE_OUTLINES)
def test_build_on_degenerate_outlines_succeeds(name, method):
    study = engine.build(DEGENERATE_OUTLINES[name], 24, method)
    check_study(study)
    assert not study["landmarks"]["points"].isnull().any()
    assert engine.summary(study)["mirrored"] == []
    if name in ("circles", "identical", "squares"):
        assert study["model"]["total_variance"] < 1e-4


@pytest.mark.parametrize("count", [3, 4, 1000])
def test_build_with_any_landmark_count_returns_that_count(count):
    study = engine.build(make_blobs(4), count)
    check_study(study)
    assert study["landmarks"].sizes["landmark"] == count


def test_build_with_equal_spacing_gives_equal_steps():
    position = engine.build(make_blobs(), 20, "equal-spacing")["landmarks"]["position"].values
    np.testing.assert_allclose([compute_steps(index, True) for index in position], 1, atol=1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_landmarks": 2}, "too few"),
        ({"n_landmarks": 12.5}, "whole number"),
        ({"n_landmarks": "many"}, "whole number"),
        ({"n_landmarks": {"other": 9}}, "'other'.*'outline'"),
        ({"method": "best"}, "'equal-spacing'"),
        ({"refinement": "more"}, "'simplex'"),
        ({"matcher": "eye"}, "matcher='eye'"),
        ({"variance": 95}, "variance must be.*got 95"),
        ({"scale": "no"}, "True or False"),
        ({"mirror": [99]}, "no specimen 99"),
        ({"mirror": "left"}, "no specimen 'left'"),
        ({"mirror": [True] * 8}, "ids"),
    ],
)
def test_build_with_invalid_option_raises(options, message):
    with pytest.raises(engine.InputError, match=message):
        engine.build(make_blobs(), **options)


def test_build_with_invalid_data_raises():
    with pytest.raises(engine.InputError, match=r"three specimens.*'a', 'b'"):
        engine.build(engine.as_outlines(make_blobs(2), ids=["a", "b"]))
    with pytest.raises(engine.InputError, match="read_outlines"):
        engine.build("masks/")
    with pytest.raises(engine.InputError, match="Expected outlines"):
        engine.build(get_multipart_study()["model"].to_dataset().drop_vars("landmark_part"))
    with pytest.raises(engine.InputError, match="Expected"):
        engine.build(get_multipart_study()["model"])
    for data in (make_multipart_outlines(), engine.datasets.faces(5)):
        with pytest.raises(engine.InputError, match="Duplicate specimen id"):
            engine.build(data.isel(specimen=[0, 1, 2, 1]))
        altered = data.copy(deep=True)
        altered["points"].values.flat[0] = np.inf
        with pytest.raises(engine.InputError, match=f"'{data['specimen'].values[0]}'.*infinite"):
            engine.build(altered)


def test_build_with_all_part_kinds_keeps_fixed_landmarks_and_ends():
    study = get_multipart_study()
    shapes = make_multipart_shapes()
    check_study(study)
    points = study["landmarks"]["points"]
    summary = engine.summary(study)
    assert (summary["absent"], summary["unobserved"]) == (3 * 12, 0)
    assert summary["absent_parts"] == {"spot": 3} and summary["structured"]
    fixed_points = points.sel(landmark=["marks_0", "marks_1", "marks_2"])
    np.testing.assert_array_equal(fixed_points, [shape["marks"] for shape in shapes])
    expected_ends = np.array(
        [shape["vein"][[-1, 0] if index % 2 else [0, -1]] for index, shape in enumerate(shapes)]
    )
    ends = points.sel(landmark=["vein_0", "vein_9"]).values
    assert np.allclose(ends, expected_ends) or np.allclose(ends[:, ::-1], expected_ends)


@pytest.mark.parametrize("method", METHODS)
def test_build_on_open_or_straight_curves_succeeds(method):
    rng = np.random.default_rng(0)
    hooks = [to_xy(make_hook(rng))[:: (-1) ** index] for index in range(5)]
    study = engine.build(engine.as_outlines(hooks, kind="open"), 12, method)
    check_study(study)
    assert np.ptp(study["landmarks"]["points"].values[:, 0, 0]) < 1e-9
    lines = engine.as_outlines([[[0, 0], [1, size]] for size in (1, 2, 3)], kind="open")
    check_study(engine.build(lines, 5, method))


def test_build_with_undrawn_part_imputes_it():
    study = engine.build(make_multipart_outlines(present=True), {"body": 24, "spot": 8, "vein": 6})
    check_study(study)
    summary = engine.summary(study)
    assert (summary["absent"], summary["unobserved"], summary["structured"]) == (0, 3 * 8, False)


def test_build_with_partial_outline_matches_observed_arc():
    rng = np.random.default_rng(0)
    whole = [make_blob(rng) for _ in range(10)]
    truth = to_complex(engine.build([to_xy(curve) for curve in whole], 40)["landmarks"]["points"])
    shapes = [to_xy(curve[:68] if index == 3 else curve) for index, curve in enumerate(whole)]
    study = engine.build(engine.as_outlines(shapes, partial=np.arange(10) == 3), 40)
    check_study(study)
    points = to_complex(study["landmarks"]["points"])
    assert 4 <= np.isnan(points[3]).sum() <= 14 and study["landmarks"]["present"].all()
    assert np.nanmean(np.abs(points[3] - truth[3])) < 0.15


def test_build_with_unusable_parts_raises():
    with pytest.raises(engine.InputError, match="'spot' is drawn on no specimen"):
        engine.build(make_multipart_outlines().isel(specimen=[2, 5, 8]))
    check_study(
        engine.build(make_multipart_outlines().isel(specimen=[2, 5, 8]).drop_sel(part="spot"), 30)
    )
    disconnected = [{"a" if index < 3 else "b": xy} for index, xy in enumerate(make_blobs(5))]
    with pytest.raises(engine.InputError, match="'3', '4' shares no part"):
        engine.build(disconnected)
    shapes = make_multipart_shapes()
    for shape in shapes:
        shape["marks"][1] = np.nan
    with pytest.raises(engine.InputError, match="'marks_1' is observed in no specimen"):
        engine.build(engine.as_outlines(shapes, kind=KINDS))
    shapes = make_multipart_shapes()
    shapes[4] = {"marks": [[0, 0], None, None]}
    with pytest.raises(engine.InputError, match="'4' has too few points"):
        engine.build(engine.as_outlines(shapes, kind=KINDS))


def test_build_with_only_fixed_landmarks_on_specimen_succeeds():
    shapes = make_multipart_shapes()
    shapes[4] = {"marks": shapes[4]["marks"]}
    study = engine.build(engine.as_outlines(shapes, kind=KINDS, present=True), 40)
    check_study(study)
    check_study(engine.rebuild(engine.set_mirrored(study, 4)))


def test_build_on_landmarks_keeps_points():
    faces = engine.datasets.faces(12)
    study = engine.build(faces)
    check_study(study)
    assert study["landmarks"]["points"].variable.equals(faces["points"].variable)
    np.testing.assert_allclose(study["model"]["scores"], engine.fit_spdm(faces)["scores"])
    assert engine.build(study)["landmarks"]["points"].equals(study["landmarks"]["points"])


def test_build_warns_only_about_outlier():
    hands = engine.datasets.hands(20)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert engine.summary(engine.build(hands, 48))["doubtful"] == {}
    shapes = [to_xy(curve) for curve in get_curves(hands)]
    shapes[7] = make_blobs(1)[0]
    with pytest.warns(
        engine.InputWarning, match="Check .*'7': .*unlike the other shapes"
    ) as warning_records:
        study = engine.build(shapes, 48, mirror=False)
    assert warning_records[0].filename == __file__
    assert next(iter(engine.summary(study)["doubtful"])) == 7


def test_build_on_ambiguous_shapes_warns():
    ellipses = [CIRCLE * [1, 0.4 + 0.02 * index] for index in range(8)]
    with pytest.warns(engine.InputWarning, match="8 of the 8 outlines.*key_points"):
        engine.build(ellipses, 32)


def test_build_reports_progress_and_cancels_at_any_stage():
    outlines = engine.datasets.hands(6)
    reports = []
    with engine.report_progress(lambda *report: reports.append(report)):
        study = engine.build(outlines, 24)
    stages = {stage for stage, _ in reports if "Compiling" not in stage}
    assert len(stages) >= 3 and all(0 <= fraction <= 1 for _, fraction in reports)
    for cancelled_stage in stages:

        def cancel_build(stage, _, cancelled_stage=cancelled_stage):
            if stage == cancelled_stage:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt), engine.report_progress(cancel_build):
            engine.build(outlines, 24)
    assert_studies_identical(engine.build(outlines, 24), study)


def test_build_on_interrupt_stops_its_threads():
    outlines = engine.datasets.hands(200)
    before = set(threading.enumerate())
    timer = threading.Timer(0.01, _thread.interrupt_main)

    def start_timer(stage, _):
        if "Sampling" not in stage and timer.ident is None:
            timer.start()

    with pytest.raises(KeyboardInterrupt), engine.report_progress(start_timer):
        engine.build(outlines)
    timer.join()
    for thread in set(threading.enumerate()) - before:
        thread.join(5)
    assert set(threading.enumerate()) <= before
    check_study(engine.build(outlines.isel(specimen=slice(4)), 24))
