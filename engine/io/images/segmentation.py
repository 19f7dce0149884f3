"""Classifying a frame as a mask, a label image, a mask with soft edges, or a photograph."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import scipy

from engine.core import BoolArray, FloatArray, InputError
from engine.io.base.options import ParsedOptions
from engine.io.images.coverage import compute_threshold_coverage, estimate_soft_coverage
from engine.io.images.frames import ImageFrame
from engine.io.images.pixel_statistics import (
    MIN_BACKGROUND_FRACTION,
    MIN_SOLID_FRACTION,
    find_distinct_values,
    find_most_common,
    find_solid_values,
    find_uniform_blocks,
    get_border_pixels,
)

#: More values than this are not the parts of one specimen.
MAX_LABEL_COUNT = 32
#: Transparency is ignored up to this fraction of the pixels.
MAX_STRAY_ALPHA_FRACTION = 0.02
#: An anti-aliased edge has more values than this, those of its two sides included.
MAX_UNBLENDED_VALUE_COUNT = 4
#: The greatest distance, in pixels, from a blended pixel to a label.
MAX_BLEND_DISTANCE = 2
#: The packed value of a transparent pixel: one more than any colour.
_TRANSPARENT = 1 << 24


@dataclass
class LabelImage:
    """A value for each pixel, of which one is the background."""

    values: np.ndarray
    background: Any
    #: For each other value, its key in `labels=`: a number or, in a colour image, "#rrggbb".
    keys: dict[Any, Any]
    #: The colour of each key that is a palette index.
    colours: dict[Any, str] = field(default_factory=dict)
    #: For soft edges: the fraction of each pixel that the object covers.
    coverage: FloatArray | None = None
    #: The background as `background=` takes it, and whether the border identifies it.
    background_key: Any = None
    is_background_certain: bool = True


class PhotographError(InputError):
    """An image that is not a mask."""


class _ValueEncoding(NamedTuple):
    """What the pixel values of a frame stand for."""

    is_packed_colour: bool = False
    palette: np.ndarray | None = None

    def get_key(self, value: Any) -> Any:
        if self.is_packed_colour:
            return "transparent" if value == _TRANSPARENT else f"#{value:06x}"
        return int(value) if value == int(value) else float(value)

    def get_colour(self, value: Any) -> Any:
        """Return "#rrggbb" for a palette index, and otherwise the key."""
        if self.palette is None:
            return self.get_key(value)
        return f"#{self.palette[value, :3].tobytes().hex()}"


def segment_frame(frame: ImageFrame, options: ParsedOptions) -> LabelImage:
    """Find the background and the labels of `frame`."""
    frame = _remove_stray_alpha(frame)
    if options.threshold is not None:
        coverage = compute_threshold_coverage(frame.apply_palette(), options.threshold)
        return _segment_coverage(coverage, options)
    values, encoding = _encode_pixels(frame)
    distinct_values = find_distinct_values(values)

    if len(distinct_values) > 2 and not _are_labels(
        values, distinct_values, frame, encoding, options
    ):
        is_solid = find_solid_values(values, distinct_values)
        has_too_many = len(distinct_values) > MAX_LABEL_COUNT and options.regions != "all"
        if frame.is_lossy or not is_solid.all() or has_too_many:
            if (soft_coverage := estimate_soft_coverage(frame.apply_palette())) is not None:
                return _segment_coverage(soft_coverage, options)
            label_values = distinct_values[is_solid & (not frame.is_lossy)]
            values = _assign_blended_pixels(values, label_values, len(distinct_values), options)
            distinct_values = label_values

    is_transparent = encoding.is_packed_colour and distinct_values[-1] == _TRANSPARENT
    if is_transparent and options.background is None:
        is_single_colour = len(distinct_values) == 2
        if is_single_colour and (soft_coverage := estimate_soft_coverage(frame.pixels)) is not None:
            return _segment_coverage(soft_coverage, options)
        background = _TRANSPARENT
        is_certain = True
    else:
        background, is_certain = _find_background(values, distinct_values, encoding, options)

    foreground = distinct_values[distinct_values != background].tolist()
    labels = LabelImage(
        values, background, {value: encoding.get_key(value) for value in foreground}
    )
    if encoding.palette is not None:
        labels.colours = {key: encoding.get_colour(value) for value, key in labels.keys.items()}
    labels.background_key = encoding.get_colour(background)
    labels.is_background_certain = is_certain
    return labels


def _remove_stray_alpha(frame: ImageFrame) -> ImageFrame:
    """Fill transparency that is too rare to be the background, such as rounded corners."""
    if frame.pixels.ndim < 3 or frame.pixels.shape[2] < 4:
        return frame
    is_transparent = frame.pixels[..., 3] < 128
    if (
        not is_transparent.any()
        or get_border_pixels(is_transparent).mean() > 1 - MIN_BACKGROUND_FRACTION
        or is_transparent.mean() > MAX_STRAY_ALPHA_FRACTION
    ):
        return frame
    pixels = frame.pixels[..., :3].copy()
    pixels[is_transparent] = np.median(get_border_pixels(pixels), axis=0)
    return replace(frame, pixels=pixels)


def _encode_pixels(frame: ImageFrame) -> tuple[np.ndarray, _ValueEncoding]:
    """Return one number for each pixel, (row, column), and what the numbers stand for."""
    pixels = frame.pixels
    if frame.palette is not None:
        colours = frame.palette[: int(pixels.max()) + 1]
        if (colours[:, :3] != colours[:, :1]).any() or (colours[:, 3] < 255).any():
            return pixels, _ValueEncoding(palette=frame.palette)
        return colours[:, 0].take(pixels), _ValueEncoding()
    if pixels.ndim == 2:
        if pixels.dtype.kind == "f":
            pixels = np.nan_to_num(pixels, posinf=0, neginf=0)
        return pixels.astype(np.uint8) if pixels.dtype == bool else pixels, _ValueEncoding()
    red, green, blue = (np.ascontiguousarray(pixels[..., channel]) for channel in range(3))
    is_opaque = pixels.shape[2] == 3 or pixels[..., 3].min() > 127
    if is_opaque and np.array_equal(red, green) and np.array_equal(red, blue):
        return red, _ValueEncoding()
    packed = red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue
    if not is_opaque:
        alpha = pixels[..., 3]
        packed[alpha <= alpha.max() // 2] = _TRANSPARENT
    return packed, _ValueEncoding(is_packed_colour=True)


def _are_labels(
    values: np.ndarray,
    distinct_values: np.ndarray,
    frame: ImageFrame,
    encoding: _ValueEncoding,
    options: ParsedOptions,
) -> bool:
    """Return whether the values are clearly labels, however thin some of their regions are."""
    if frame.is_lossy or (distinct_values != distinct_values.round()).any():
        return False
    intervals = np.diff(distinct_values.astype(np.float64))
    are_few = len(distinct_values) <= MAX_UNBLENDED_VALUE_COUNT
    are_well_separated = frame.pixels.ndim > 2 or intervals.min() > intervals.sum() / 8
    if are_few and intervals.min() > 1 and are_well_separated:
        return True
    if encoding.palette is not None:
        return are_few
    are_small = distinct_values[0] >= 0 and distinct_values[-1] <= MAX_LABEL_COUNT
    are_consecutive = distinct_values[0] == 0 and len(distinct_values) > distinct_values[-1] / 2
    if not (are_small or (options.regions == "all" and are_consecutive)):
        return False
    is_foreground = _find_foreground(values)[:-1, :-1]
    solid_count = np.count_nonzero(find_uniform_blocks(values) & is_foreground)
    min_fraction = MIN_SOLID_FRACTION if are_small else 2 * MIN_SOLID_FRACTION
    return bool(solid_count >= min_fraction * np.count_nonzero(is_foreground))


def _find_foreground(values: np.ndarray) -> BoolArray:
    return values != find_most_common(get_border_pixels(values))[0]


def _assign_blended_pixels(
    values: np.ndarray, label_values: np.ndarray, distinct_count: int, options: ParsedOptions
) -> np.ndarray:
    """Give each pixel between labels the nearest label, or raise `PhotographError`."""
    if len(label_values) > 2 and (len(label_values) <= MAX_LABEL_COUNT or options.regions == "all"):
        is_blended = ~np.isin(values, label_values)
        distances, nearest = scipy.ndimage.distance_transform_cdt(is_blended, return_indices=True)
        max_count = MIN_SOLID_FRACTION * np.count_nonzero(_find_foreground(values))
        if distances.max() <= MAX_BLEND_DISTANCE and np.count_nonzero(is_blended) <= max_count:
            return values[tuple(nearest)]
    raise PhotographError(
        f"has {distinct_count:,} distinct values, and looks like a photograph and not a mask. Pass "
        'threshold="auto" or a grey level to segment it, or regions="all" if each value is an '
        "object. Give photographs that are only for display as images=. Labels must be saved "
        "without loss, as in PNG."
    )


def _find_background(
    values: np.ndarray,
    distinct_values: np.ndarray,
    encoding: _ValueEncoding,
    options: ParsedOptions,
) -> tuple[Any, bool]:
    """Return the background's value, and whether it is certain."""
    if options.background is not None:
        for value in distinct_values.tolist():
            if options.background in (encoding.get_key(value), encoding.get_colour(value)):
                return value, True
        raise InputError(f"has no pixel with the value background={options.background!r}.")
    border_value, border_fraction = find_most_common(get_border_pixels(values))
    if border_fraction >= MIN_BACKGROUND_FRACTION:
        return border_value.item(), True
    # An object that is cropped tightly still leaves the corners free.
    corner_value, corner_fraction = find_most_common(values[[0, 0, -1, -1], [0, -1, 0, -1]])
    if corner_fraction == 1:
        return corner_value.item(), False
    return 0 if 0 in distinct_values else border_value.item(), False


def _segment_coverage(coverage: FloatArray, options: ParsedOptions) -> LabelImage:
    """Take the light side of `coverage` as the object, unless the background is light."""
    light_fraction = float((get_border_pixels(coverage) > 0.5).mean())
    if options.background is None:
        is_background_light = light_fraction > 0.5
    else:
        is_background_light = options.background not in (0, "#000000")
    if is_background_light:
        coverage = 1 - coverage
    is_certain = max(light_fraction, 1 - light_fraction) >= MIN_BACKGROUND_FRACTION
    values = (coverage > 0.5).view(np.uint8)
    return LabelImage(values, 0, {1: 1}, coverage=coverage, is_background_certain=is_certain)
