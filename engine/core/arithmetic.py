"""Integer arithmetic that the standard library lacks."""


def ceil_divide(dividend: int, divisor: int) -> int:
    """Return the smallest integer that is at least `dividend / divisor`."""
    return -(-dividend // divisor)
