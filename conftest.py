import os
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

import graphdoor as gd
from graphdoor.data.datasets import DATASETS

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

NAMED_ROOT = os.environ.get("GRAPHDOOR_DATA")
DATA_ROOT = Path(NAMED_ROOT or Path(__file__).parents[1] / "shared" / "data" / "pyg")


@pytest.fixture(scope="session", autouse=True)
def _own_folders(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRAPHDOOR_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("GRAPHDOOR_DATA", str(DATA_ROOT))
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHDOOR_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def raw_folder():
    """Where a real data set's files are. Tests never download them."""

    def find(name):
        folder = DATA_ROOT / DATASETS[name].folder / "raw"
        if not folder.is_dir():
            stop = pytest.fail if NAMED_ROOT else pytest.skip
            stop(f"{name} is not in {folder}; set GRAPHDOOR_DATA to test on real graphs")
        return folder

    return find


@pytest.fixture(scope="session")
def real(raw_folder):
    @cache
    def load(name):
        raw_folder(name)
        return gd.load(name)

    return load


@pytest.fixture(scope="session")
def small():
    return gd.synthetic(nodes=400, features=200, classes=4)
