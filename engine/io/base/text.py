"""Decoding text, and normalising labels."""

import io
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from engine.core import InputError, format_names, warn_input
from engine.io.base.errors import translate_errors

#: What editors and spreadsheets save: UTF-8, Excel's "Unicode text" and Windows' Western default.
TEXT_ENCODINGS = ("utf_8", "utf_16", "cp1252")

_NO_BREAK_SPACE = re.compile("[\u00a0\u2007\u202f]")
_ZERO_WIDTH = re.compile("[\u200b\u2060\ufeff]")


def normalise_line_ends(text: str) -> str:
    """Return `text` with a line feed for each line end of any operating system."""
    return io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)


def decode_text(
    content: bytes, encoding: str | None, candidates: tuple[str, ...] = TEXT_ENCODINGS
) -> str:
    """Decode `content` as `encoding` or, if that is None, as the one of `candidates` that fits."""
    if encoding is not None:
        with translate_errors(f"text with encoding={encoding!r}"):
            return content.decode(encoding).removeprefix("\ufeff")
    if content.isascii():
        return content.decode("ascii")
    from charset_normalizer import from_bytes

    # Tables are not prose. A one-byte sample and no threshold switch off the scoring of letter
    # sequences, which rejects valid text, so that the first encoding that decodes is chosen.
    match = from_bytes(
        content,
        steps=1,
        chunk_size=1,
        threshold=100,
        cp_isolation=list(candidates),
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise InputError(
            'is not text in UTF-8, UTF-16 or Windows-1252. Pass encoding=, such as "cp1250".'
        )
    return str(match)


def normalise_label(label: str) -> str:
    """Return `label` in Unicode form NFC, with plain spaces and no zero-width characters."""
    if label.isascii():
        return label
    visible = _ZERO_WIDTH.sub("", unicodedata.normalize("NFC", label))
    plain, space_count = _NO_BREAK_SPACE.subn(" ", visible)
    return plain.strip(" ") if space_count else plain


def warn_case_variants(labels: Iterable[object], description: str) -> None:
    """Warn of `labels` that differ only in letter case. They stay distinct, as genotypes must."""
    distinct = dict.fromkeys(map(str, labels))
    if len(set(map(str.casefold, distinct))) == len(distinct):
        return
    variants = defaultdict(list)
    for label in distinct:
        variants[label.casefold()].append(label)
    similar = [label for group in variants.values() if len(group) > 1 for label in group]
    warn_input(
        f"The {description} {format_names(similar)} differ only in letter case, and are kept "
        "distinct. If they mean the same, correct the spelling."
    )
