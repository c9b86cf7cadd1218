import pytest

import mftools


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a file, and return its path."""

    def save(content, name="prices.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return save


@pytest.fixture
def prices(saved):
    """Ingest the text of a price file."""
    return lambda text, name="prices.csv", **flags: mftools.ingest_prices(saved(text, name), **flags)
