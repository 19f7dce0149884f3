"""Pausing the cycle collector."""

import gc

import pytest

from engine.core.errors import InputError
from engine.io.base.collector import MIN_PAUSED_BYTES, pause_collector_if_large
from engine.io.base.input_file import InputFile
from engine.io.base.options import ParsedOptions


@pytest.mark.parametrize(("byte_count", "expected"), [(100, True), (MIN_PAUSED_BYTES, False)])
def test_pause_collector_applies_only_while_reading_large_file(byte_count, expected):
    @pause_collector_if_large
    def raise_collector_state(input_file, options):
        raise InputError(gc.isenabled())

    with pytest.raises(InputError, match=str(expected)):
        raise_collector_state(InputFile("a.csv", byte_count=byte_count), ParsedOptions())
    assert gc.isenabled()
