import pytest
from fleet_program import Fleet


@pytest.fixture
def fleet(build, tmp_path):
    return Fleet(build, tmp_path)
