import pytest


@pytest.fixture(autouse=True)
def data_cache(tmp_path_factory, monkeypatch):
    """An empty cache for each test. Kernels keep theirs, which was fixed on import."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("HETERSIM_CACHE", str(folder))
    return folder / "data"
