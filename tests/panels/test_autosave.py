import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import engine
from pdmwidgets.panels.workbench import Workbench
from pdmwidgets.state.workspace import Workspace
from tests.support.panels import add_pin, count_pins, list_files, load_excluded_ids, wait_until

pytestmark = pytest.mark.usefixtures("pickle_codec")


def test_workspace_on_another_file_requires_overwrite(hands, capillaries):
    engine.save(capillaries, "other.nc")
    Path("notes.nc").write_text("my notes")
    for name in ("other.nc", "notes.nc"):
        before = Path(name).read_bytes()
        with pytest.raises(engine.InputError, match="overwrite=True"):
            Workspace(hands, name)
        with pytest.raises(engine.InputError, match="overwrite=True"):
            Workspace(hands).save(name)
        assert Path(name).read_bytes() == before
    Workspace(hands, "other.nc", overwrite=True)
    assert engine.load("other.nc").attrs["study_id"] == hands.attrs["study_id"]


def test_two_workspaces_on_one_file_lose_neither_edit(hands):
    first = Workspace(hands, "hands.nc")
    second = Workspace(hands, "hands.nc")
    add_pin(first)
    second.set_excluded(second.specimen)
    assert count_pins(engine.load("hands.nc")) == 1
    assert second.storage.unsaved
    assert "saved from elsewhere" in second.storage.problem
    later = Workspace(hands)
    later.restore()
    assert engine.summary(later.study)["excluded"] == [second.specimen]


def test_edit_with_missing_directory_is_kept_and_saved_later(hands, tmp_path):
    (tmp_path / "disk").mkdir()
    workspace = Workspace(hands, "disk/hands.nc")
    (tmp_path / "disk").rename(tmp_path / "unplugged")
    add_pin(workspace)
    assert count_pins(workspace.study) == 1
    assert "not in hands.nc" in workspace.storage.problem
    assert count_pins(engine.load(Workspace(hands).storage.offer)) == 1
    (tmp_path / "unplugged").rename(tmp_path / "disk")
    add_pin(workspace, specimen_index=1)
    assert (workspace.storage.problem, count_pins(engine.load("disk/hands.nc"))) == ("", 2)


def test_status_saved_means_the_file_alone_has_the_edit(hands):
    bench = Workbench(hands, "hands.nc")
    with engine.pause_writes():
        bench.workspace.set_excluded("hand_01")
        assert bench.bar.status.value == "Saving to hands.nc…"
    wait_until(lambda: bench.bar.status.value == "Saved in hands.nc")
    assert list_files() == ["hands.nc"]
    Path("hands.nc").rename("final.nc")
    assert load_excluded_ids("final.nc") == ["hand_01"]
    wait_until(lambda: bench.bar.status.value == "Unsaved edits")
    assert "moved or deleted" in bench.workspace.storage.problem


def test_edit_survives_a_rename_before_the_background_write(hands):
    with engine.pause_writes():
        Workspace(hands, "hands.nc").set_excluded("hand_01")
        Path("hands.nc").rename("final.nc")
    assert load_excluded_ids("hands.nc") == ["hand_01"]
    assert list_files() == ["final.nc", "hands.nc"]


def test_engine_save_over_workspace_edits_keeps_a_backup(hands):
    engine.save(hands, "hands.nc")
    workspace = Workspace("hands.nc")
    workspace.set_excluded("hand_01")
    with pytest.warns(engine.InputWarning, match=r"held edits.*hands.replaced-1.nc"):
        engine.save(hands, "hands.nc")
    assert load_excluded_ids("hands.nc") == []
    assert load_excluded_ids("hands.replaced-1.nc") == ["hand_01"]
    assert workspace.storage.status() == "Unsaved edits"


def test_status_after_another_workbench_writes_is_unsaved(hands):
    first = Workbench(hands, "hands.nc")
    second = Workbench(hands, "hands.nc")
    first.workspace.set_excluded("hand_01")
    wait_until(lambda: second.bar.status.value == "Unsaved edits")
    second.workspace.set_excluded("hand_02")
    assert second.bar.status.value == "Unsaved edits"
    second.bar.path.value = "hands.nc"
    second.bar.save.click()
    assert "saved from elsewhere" in second.bar.messages.text
    second.bar.replace.click()
    assert second.bar.status.value == "Saved in hands.nc"
    assert load_excluded_ids("hands.replaced-1.nc") == ["hand_01"]
    wait_until(lambda: first.bar.status.value == "Unsaved edits")


def test_save_with_tps_suffix_shows_an_error(hands):
    bench = Workbench(hands)
    bench.bar.path.value = "fixed.tps"
    bench.bar.save.click()
    assert "suffix .tps" in bench.bar.messages.text
    assert list_files() == []


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        ("fsync", OSError(errno.ENOSPC, "No workspace left on device"), "Free some disk space"),
        ("replace", PermissionError(errno.EACCES, "Access is denied"), "Close any program"),
        ("access", None, "read-only"),
    ],
)
def test_failed_write_is_shown_and_loses_nothing(hands, tmp_path, function, error, message):
    (tmp_path / "disk").mkdir()
    path = tmp_path / "disk" / "hands.nc"
    bench = Workbench(hands, path)
    content = path.read_bytes()
    original = getattr(os, function)

    def fail_for_study_file(first, *others):
        if function == "fsync":
            staged_files = path.parent.glob(".*.tmp")
            is_study_file = any(
                os.path.samestat(os.fstat(first), file.stat()) for file in staged_files
            )
        else:
            is_study_file = others[0] == path if function == "replace" else first == path.parent
        if is_study_file and error:
            raise error
        return not is_study_file and original(first, *others)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, function, fail_for_study_file)
        bench.workspace.set_excluded("hand_01")
        wait_until(lambda: message in bench.bar.problem.value)
        assert bench.bar.status.value == "Unsaved edits"
        assert path.read_bytes() == content
        assert load_excluded_ids(Workspace(hands).storage.offer) == ["hand_01"]
    bench.workspace.save()
    assert bench.bar.status.value == "Saved in hands.nc"
    assert Workspace(hands).storage.offer is None
    assert load_excluded_ids(shutil.copy(path, "copy.nc")) == ["hand_01"]


def test_concurrent_edits_and_rebuild_are_all_saved(hands):
    workspace = Workspace(hands, "hands.nc")
    ids = workspace.ids[:8].tolist()
    with ThreadPoolExecutor(4) as pool:
        rebuild = pool.submit(workspace.rebuild, n_landmarks=32)
        list(pool.map(workspace.set_excluded, ids))
        rebuild.result()
    assert sorted(load_excluded_ids("hands.nc")) == ids
    assert workspace.model.sizes["landmark"] == 32
    assert list_files() == ["hands.nc"]
