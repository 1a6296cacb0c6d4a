import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATCHBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def photographs(monkeypatch):
    """The folder of real photographs, which are no part of the project. Without it the test is skipped."""
    folder = Path(os.environ.get("PATCHBENCH_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not (folder / "vehicles").is_dir():
        pytest.skip("no photographs under PATCHBENCH_DATA")
    monkeypatch.setenv("PATCHBENCH_DATA", str(folder))
    return folder
