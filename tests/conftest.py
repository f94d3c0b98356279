import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import loantree

DATA = Path(__file__).parent.parent / "data"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    if not (folder := os.environ.get("LOANTREE_PUBLIC_DATA")):
        pytest.skip("LOANTREE_PUBLIC_DATA does not name the folder of public data files")
    return Path(folder)


@pytest.fixture(scope="session")
def sample_model():
    return loantree.train(DATA / "applicants.csv", policy=DATA / "policy.toml")


@pytest.fixture(scope="session")
def book_model():
    return loantree.train(DATA / "book.csv", policy=DATA / "book.toml")
