import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of real images and video."""
    if "FACECORE_DATA" not in os.environ:
        pytest.skip("set FACECORE_DATA to the folder of real data")
    return Path(os.environ["FACECORE_DATA"]).resolve()
