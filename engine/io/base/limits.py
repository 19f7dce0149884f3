"""The largest files that the readers accept, each well above real use."""

from engine.core import InputError

#: Pixels in one image, or one slice of a volume.
MAX_PIXELS = 150_000_000
#: Pixels in all frames of one image stack.
MAX_VOXELS = 2_000_000_000
#: Regions and holes in one mask, or elements in one SVG file.
MAX_REGIONS = 100_000
#: Curves on one specimen of a drawing.
MAX_VECTOR_SHAPES = 2_000
#: Bytes in one SVG file.
MAX_SVG_BYTES = 50_000_000
#: Bytes in one text file or uncompressed workbook.
MAX_TEXT_BYTES = 1_000_000_000
#: Bytes in any other file, or in all uncompressed archives of one call.
MAX_FILE_BYTES = 4_000_000_000
#: Files in one directory tree or archive.
MAX_FILES = 200_000
#: Levels of archives within archives.
MAX_ARCHIVE_DEPTH = 2


def check_file_limit(count: int, limit: int, noun: str, hint: str) -> None:
    """Raise `InputError`, ending in `hint`, if a file's `count` of `noun` exceeds `limit`."""
    if count > limit:
        raise InputError(f"has {count:,} {noun}, and the limit is {limit:,}. {hint}")
