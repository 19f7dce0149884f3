"""The largest datasets that the engine takes, each well above real use."""

MAX_SPECIMENS = 100_000
MAX_PARTS = 256
#: Specimens times parts.
MAX_CURVES = 1_000_000
MAX_OUTLINE_POINTS = 2_000_000
MAX_POINTS = 200_000_000
MAX_LANDMARKS = 8_192
MAX_KEY_POINTS = 1_024
#: Specimens times landmarks, in one study.
MAX_STUDY_POINTS = 50_000_000
#: Beyond these, squared distances overflow or vanish.
MAX_COORDINATE, MIN_EXTENT = 1e60, 1e-60
