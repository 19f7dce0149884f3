"""Reading and writing the stored edit tables."""

import pytest
import xarray as xr

import engine
from engine.study.edits import EDIT_TABLES, Edits, Pin
from tests.support.studies import get_hand_study

PIN_COLUMNS = {"specimen": "a", "part": "b", "site": 0.25, "position": 0.5, "x": 1.0, "y": 2.0}
STORED_PIN = xr.Dataset({f"pin_{name}": ("pin", [value]) for name, value in PIN_COLUMNS.items()})


def test_edit_tables_cover_every_table_and_field():
    assert [table.attribute for table in EDIT_TABLES.values()] == list(vars(Edits()))
    for table in EDIT_TABLES.values():
        assert tuple(table.fields.values()) == table.row_type._fields


def test_from_dataset_maps_stored_columns_to_fields():
    edits = Edits.from_dataset(STORED_PIN)
    assert edits.pins == (Pin("a", "b", landmark_parameter=0.25, arc_position=0.5, x=1, y=2),)
    assert edits.to_dataset().identical(STORED_PIN)


def test_from_dataset_with_missing_column_raises():
    with pytest.raises(engine.InputError, match="'pin' lacks the variable 'pin_site'"):
        Edits.from_dataset(STORED_PIN.drop_vars("pin_site"))


def test_with_edits_with_unknown_table_raises():
    with pytest.raises(engine.InputError, match="unknown table 'weight'"):
        engine.with_edits(
            get_hand_study(), xr.Dataset({"weight_specimen": ("weight", ["hand_01"])})
        )
