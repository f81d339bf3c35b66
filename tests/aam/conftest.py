import pytest
from support import tiles

from facecore import aam


@pytest.fixture(scope="session")
def examples():
    return tiles.examples()


@pytest.fixture(scope="session")
def model(examples):
    return aam.train(examples, aam.Training(diagonal=70, variance=0.99, trials=40))
