import pytest

from programs import Screen


@pytest.fixture(scope="session")
def screen():
    return Screen()
