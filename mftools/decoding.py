"""Bytes that a person saved, as text."""

import charset_normalizer

from mftools.errors import DataError


def decoded(data: bytes, label: str) -> str:
    # With its defaults the library misreads a quarter of NetEase's GBK exports.
    encodings = ["utf_8", "utf_16", "gb18030"]
    best = charset_normalizer.from_bytes(data, cp_isolation=encodings, threshold=1.0).best()
    if best is None:
        raise DataError(f"{label} is not text in UTF-8, UTF-16 or GBK, or is cut off; save it as UTF-8")
    return str(best).removeprefix("\ufeff")
