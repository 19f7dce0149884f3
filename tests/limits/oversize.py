"""Try input beyond each documented limit under a memory cap, and print the results as JSON.

Run as `python -m tests.limits.oversize DIRECTORY`. Large arrays are views of one value, and large
files are sparse or hold only a header.
"""

import json
import resource
import struct
import sys
import time
import warnings
import zipfile
import zlib
from functools import partial
from pathlib import Path

import numpy as np
from PIL.Image import DecompressionBombWarning

import engine

#: Address space that the cases may use beyond what the process already has.
MEMORY_HEADROOM_BYTES = 2**29
TRIANGLE = np.array([[0.0, 0], [1, 0], [0, 1]])


def make_constant_view(*shape):
    return np.broadcast_to(1.0, shape)


def make_array_cases():
    """Return calls whose arguments exceed a limit, by the name of the limit."""
    hands = engine.datasets.hands(4)
    triangles = engine.as_outlines([TRIANGLE] * 7000)

    def make_parts(count):
        return {f"part {index}": TRIANGLE for index in range(count)}

    return {
        "specimens": partial(engine.as_outlines, [TRIANGLE] * 100_001),
        "generated specimens": partial(engine.datasets.hands, 100_001),
        "parts": partial(engine.as_outlines, [make_parts(257)] * 3),
        "curves": partial(engine.as_outlines, [make_parts(200)] * 5001),
        "points per outline": partial(engine.as_outlines, [make_constant_view(10**9, 2)] * 3),
        "total points": partial(engine.as_outlines, [make_constant_view(2_000_000, 2)] * 101),
        "input landmarks": partial(engine.as_landmarks, make_constant_view(3, 10**9, 2)),
        "total input landmarks": partial(engine.as_landmarks, make_constant_view(90_000, 8000, 2)),
        "requested landmarks": partial(engine.build, hands, 10**9),
        "total requested landmarks": partial(engine.build, triangles, 8000),
        "key points": partial(engine.build, hands, key_points={0: make_constant_view(1025, 2)}),
        "hill-taylor specimens": partial(engine.build, triangles, method="hill-taylor"),
        "array pixels": partial(engine.read_outlines, np.broadcast_to(True, (10**5, 10**5))),
    }


def write_sparse_file(path, size):
    with path.open("wb") as file:
        file.truncate(size)


def write_png_header(path, side_length):
    def encode_chunk(chunk_type, data):
        checksum = zlib.crc32(chunk_type + data)
        return struct.pack(">I", len(data)) + chunk_type + data + struct.pack(">I", checksum)

    header = encode_chunk(b"IHDR", struct.pack(">IIBBBBB", side_length, side_length, 8, 0, 0, 0, 0))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + encode_chunk(b"IDAT", zlib.compress(b"\0")))


def write_archive(path, member_names, declared_size):
    with zipfile.ZipFile(path, "w") as archive:
        for name in member_names:
            archive.writestr(name, "0 0")
            archive.getinfo(name).file_size = declared_size


def write_nested_archive(path):
    content = b""
    for name in ("shape.txt", "a.zip", "b.zip"):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(name, content)
        content = path.read_bytes()


def make_file_cases(directory):
    """Write files that exceed a limit, and return a call that reads each, by its file name."""
    isolated_pixels = np.zeros((1400, 1400), dtype=bool)
    isolated_pixels[::4, ::4] = True
    coco_document = {
        "images": [{"id": 1, "file_name": "a.png", "width": 10**5, "height": 10**5}],
        "categories": [{"id": 1, "name": "cell"}],
        "annotations": [
            {"image_id": 1, "category_id": 1, "segmentation": {"size": [10**5] * 2, "counts": [1]}}
        ],
    }
    nrrd_header = "NRRD0004\ntype: uint8\ndimension: 3\nsizes: 4000 4000 4000\nencoding: raw\n\n"
    write_large_archive = partial(write_archive, declared_size=2**31 - 1)
    writers = {
        "large.csv": partial(write_sparse_file, size=10**9 + 1),
        "large.tps": partial(write_sparse_file, size=10**9 + 1),
        "large.svg": partial(write_sparse_file, size=50_000_001),
        "large.tif": partial(write_sparse_file, size=4 * 10**9 + 1),
        "side_12500.png": partial(write_png_header, side_length=12_500),
        "side_100000.png": partial(write_png_header, side_length=100_000),
        "large.zip": partial(write_large_archive, member_names=["a.txt", "b.txt"]),
        "large.xlsx": partial(write_large_archive, member_names=["xl/workbook.xml"]),
        "nested.zip": write_nested_archive,
        "regions.npy": lambda path: np.save(path, isolated_pixels),
        "coco.json": lambda path: path.write_text(json.dumps(coco_document)),
        "volume.nrrd": lambda path: path.write_text(nrrd_header),
    }
    for name, write_file in writers.items():
        write_file(directory / name)
    return {name: partial(engine.read_outlines, directory / name) for name in writers}


def run_cases(directory):
    """Cap this process's memory, and return the outcome and the seconds of each case."""
    cases = make_array_cases() | make_file_cases(directory)
    # Load the readers' libraries before the cap applies.
    engine.read_outlines(np.pad(np.ones((9, 9), dtype=bool), 2))
    page_count = int(Path("/proc/self/statm").read_text().split()[0])
    max_bytes = page_count * resource.getpagesize() + MEMORY_HEADROOM_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (max_bytes, max_bytes))
    results = {}
    for name, case in cases.items():
        outcome = "accepted"
        start_time = time.perf_counter()
        try:
            case()
        except Exception as error:
            outcome = f"{type(error).__name__}: {error}"
        results[name] = {"outcome": outcome, "seconds": time.perf_counter() - start_time}
    return results


if __name__ == "__main__":
    warnings.simplefilter("ignore", DecompressionBombWarning)
    print(json.dumps(run_cases(Path(sys.argv[1]))))
