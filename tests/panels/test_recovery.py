import pytest

import engine
from pdmwidgets.state.workspace import Workspace
from tests.support.panels import add_pin, count_pins, load_excluded_ids

pytestmark = pytest.mark.usefixtures("pickle_codec")


def test_recovery_copy_persists_through_new_edits_until_restored(hands, recovery_path):
    first = Workspace(hands)
    add_pin(first)
    assert first.storage.status() == "Unsaved edits"
    second = Workspace(hands)
    second.set_excluded(second.specimen)
    second.restore()
    assert count_pins(second.study) == 1
    second.save("hands.nc")
    (replaced_copy,) = recovery_path.iterdir()
    assert engine.summary(engine.load(replaced_copy))["excluded"] == [second.specimen]


def test_recovery_copy_is_offered_only_for_its_own_study(hands, capillaries):
    add_pin(Workspace(hands))
    assert Workspace(capillaries).storage.offer is None
    Workspace(hands).discard_recovery()
    assert Workspace(hands).storage.offer is None


def test_restore_and_its_undo_each_keep_a_backup(hands):
    Workspace(hands).set_excluded("hand_01")
    workspace = Workspace(hands, "hands.nc")
    workspace.set_excluded("hand_02")
    workspace.restore()
    assert load_excluded_ids("hands.nc") == ["hand_01"]
    assert load_excluded_ids("hands.replaced-1.nc") == ["hand_02"]
    workspace.undo()
    assert load_excluded_ids("hands.nc") == ["hand_02"]
    assert load_excluded_ids("hands.replaced-2.nc") == ["hand_01"]


def test_undo_of_restore_without_a_file_offers_the_copy_again(hands):
    Workspace(hands).set_excluded("hand_01")
    workspace = Workspace(hands)
    workspace.restore()
    workspace.undo()
    assert load_excluded_ids(Workspace(hands).storage.offer) == ["hand_01"]


def test_discard_recovery_keeps_the_copy_of_an_open_workspace(hands):
    first = Workspace(hands)
    first.set_excluded("hand_01")
    second = Workspace(hands)
    path = second.storage.offer
    second.discard_recovery()
    assert second.storage.offer is None
    assert load_excluded_ids(path) == ["hand_01"]
