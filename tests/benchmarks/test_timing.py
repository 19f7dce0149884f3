from types import SimpleNamespace

import pytest

from benchmarks import timing


@pytest.mark.parametrize(
    ("durations", "options", "expected_count"),
    [
        ([0.125, 0.0625, 0.25], {}, 3),
        ([2.0], {}, 1),
        ([2.0, 1.0], {"min_repeats": 2}, 2),
        ([0.125], {"max_repeats": 1}, 1),
    ],
)
def test_measure_time_within_limits_returns_shortest_time(
    durations, options, expected_count, monkeypatch
):
    elapsed = []
    clock = SimpleNamespace(
        perf_counter=lambda: sum(elapsed), process_time=lambda: 2 * sum(elapsed)
    )
    monkeypatch.setattr(timing, "time", clock)

    def advance_clock():
        elapsed.append(durations[len(elapsed)])
        return len(elapsed)

    result = timing.measure_time(advance_clock, **options)
    assert result == timing.Timing(expected_count, min(durations), 2 * min(durations))
