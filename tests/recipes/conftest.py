import shutil

import pytest

from tests.support import SAMPLES


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working directory, with a copy of the sample."""
    shutil.copytree(SAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path
