import pytest

from coach.environments.driving.task import FRONT_CAMERA
from coach.environments.town import TownEnv
from coach.environments.town.layouts import LAYOUTS


class BlindTown(TownEnv):
    def _look(self):
        return {FRONT_CAMERA: None}


@pytest.fixture(scope="session", params=LAYOUTS)
def env(request):
    """Each town, without its camera, which takes most of a step's time."""
    env = BlindTown(level=request.param)
    env.reset(seed=0)
    return env


@pytest.fixture
def town1():
    """Its street from 100j to 100 + 100j runs east, to a four-way junction."""
    env = BlindTown(level="town1")
    env.reset(seed=0)
    return env
