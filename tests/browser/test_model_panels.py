import numpy as np

import engine

HANDS = "engine.build(engine.datasets.hands(20), 48)"


def open_panel(lab, panel, study=HANDS):
    lab.run_cell(
        f"workspace = pdmwidgets.Workspace({study})\npanel = pdmwidgets.{panel}(workspace)\npanel"
    )


def reconstruct_shape(lab, deviations):
    scores = f"{deviations} * workspace.model['variance'].values[:{len(deviations)}] ** 0.5"
    return np.array(
        lab.get_value(f"engine.reconstruct(workspace.model, {scores})['points'].values[0].tolist()")
    )


def test_animation_and_sliders_send_no_kernel_messages(lab, tmp_path):
    open_panel(lab, "ModeAnimator")
    chart = lab.get_chart("modes")
    initial_x = chart.get_column("shape", "x")[0]
    lab.sent_frames.clear()
    lab.click("Play")
    chart.wait_until(f"data('shape').x[0] !== {initial_x}")
    lab.click("Pause")
    lab.page.get_by_label("Mode 1").fill("2")
    lab.page.get_by_label("Mode 2").press("Home")
    lab.page.get_by_label("Arrows").check()
    assert chart.get_points("arrows")
    assert not [frame for frame in lab.sent_frames if "comm_msg" in str(frame)]

    expected = reconstruct_shape(lab, [2, -3])
    np.testing.assert_allclose(chart.get_points("shape")[:48], expected, atol=1e-9)
    (tmp_path / "shape.csv").write_bytes(lab.download("Shape on screen (CSV)"))
    np.testing.assert_allclose(engine.read_landmarks(tmp_path / "shape.csv")["points"][0], expected)
    lab.click("Grid")
    assert "+3 SD" in lab.get_chart("mode grid").get_column("labels", "text")


def test_animator_with_structured_model_hides_absent_parts(lab):
    open_panel(lab, "ModeAnimator", "engine.datasets.kites(20)")
    chart = lab.get_chart("modes")
    counts = set()
    for deviation in (-3, 3):
        lab.page.get_by_label("Mode 1").fill(str(deviation))
        drawn_points = np.array(chart.get_points("points"), dtype=float)
        np.testing.assert_allclose(drawn_points, reconstruct_shape(lab, [deviation]), atol=1e-9)
        counts.add(np.isfinite(drawn_points[:, 0]).sum())
    assert counts == {4, 8}


def test_animator_drag_of_one_point_moves_the_others(lab):
    open_panel(lab, "ModeAnimator")
    chart = lab.get_chart("modes")
    mean = reconstruct_shape(lab, [0])
    target = reconstruct_shape(lab, [2])
    displacements = np.linalg.norm(target - mean, axis=1)
    index = displacements.argmax()
    chart.drag(mean[index], target[index])
    x, y = target[index]
    distance = f"Math.hypot(data('shape').x[{index}] - {x}, data('shape').y[{index}] - {y})"
    chart.wait_until(f"{distance} < {0.2 * displacements.max()}")
    assert (np.linalg.norm(chart.get_points("shape")[:48] - mean, axis=1) > 1e-4).mean() > 0.9
    lab.click("Reset")
    lab.wait_until("not workspace.constraints and not workspace.deviations.any()")


def test_variance_table_selects_a_mode_and_measures_quality(lab):
    open_panel(lab, "VarianceTable")
    lab.page.locator("tr[data-item='2']").click()
    lab.page.locator("tr[data-item='2'].pdm-selected").wait_for()
    assert lab.get_value("workspace.mode") == 2
    lab.click("Keep snapshot")
    lab.wait_for_text("snapshot 1")
    lab.click("Generalisation")
    lab.get_chart("variance").wait_until("data('error bars').x.length > 0")
    assert b"specificity" in lab.download("Quality curves (CSV)")


def test_score_plot_hover_shows_the_shape_and_the_escaped_id(lab):
    names = "['<img src=x onerror=alert(1)>', *map(str, range(19))]"
    open_panel(lab, "ScorePlot", f"engine.datasets.hands(20).assign_coords(specimen={names})")
    chart = lab.get_chart("scores")
    preview = lab.get_chart("shape at scores")
    points = chart.get_points("targets")
    chart.tap(points[4])
    lab.wait_until("workspace.specimen == '3'")
    chart.hover(points[0])
    lab.wait_for_text("<img src=x onerror=alert(1)>")
    mode_std = np.array(lab.get_value("(workspace.model['variance'].values[:2] ** 0.5).tolist()"))
    chart.hover(mode_std * [1, -1])
    np.testing.assert_allclose(
        preview.get_points("shape")[:128], reconstruct_shape(lab, [1, -1]), atol=3e-4
    )


def test_gallery_changes_page_and_selects_a_specimen(lab):
    open_panel(lab, "Gallery")
    chart = lab.get_chart("gallery")
    lab.click("›")
    lab.wait_for_text("17–20 of 20")
    chart.wait_until("data('targets').x.length === 4")
    chart.tap(chart.get_points("targets")[2])
    lab.wait_until("workspace.specimen == panel.ranking.index[18]")


def test_tree_expands_nodes_shows_matches_and_selects_leaves(lab):
    open_panel(lab, "TreeInspector", "engine.build(engine.datasets.hands(90), 32)")
    chart = lab.get_chart("tree")
    match = lab.get_chart("match")
    before = match.get_points("mean")
    nodes = chart.get_column("targets", "item")
    collapsed_index = next(index for index, node in enumerate(nodes) if node >= 90)
    chart.tap(chart.get_points("targets")[collapsed_index])
    lab.wait_until(f"workspace.node == {nodes[collapsed_index]}")
    chart.wait_until(f"data('targets').x.length < {len(nodes)}")
    assert match.get_points("mean")[:5] != before[:5]
    leaf = chart.get_column("targets", "item")[0]
    chart.tap(chart.get_points("targets")[0])
    lab.wait_until(f"workspace.specimen == workspace.ids[{leaf}]")
    lab.click("Back")
    chart.wait_until(f"data('targets').x.length === {len(nodes)}")


def test_group_comparison_magnifies_and_tests_the_difference(lab):
    open_panel(lab, "GroupComparison")
    chart = lab.get_chart("groups")
    before = chart.get_column("grid", "x")[0]
    lab.page.locator(".pdm .noUi-base").click()
    chart.wait_until(f"data('grid').x[0] !== {before}")
    lab.wait_for_text("difference ×")
    lab.click("Test")
    lab.wait_for_text("permutations")
