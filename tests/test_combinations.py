import pytest

from tests.combinations import CONTINUOUS, FAMILIES, PASS, pairwise, reward_per_step

pytestmark = pytest.mark.slow


def is_like_a_preset(combination):
    """Whether the quick tier already has this agent learn such actions from vectors."""
    agent, observation, action, lstm, mask = combination
    if lstm or mask:
        return False
    if agent in CONTINUOUS:
        return (observation, action) == ("vector", "box")
    return observation != "image" and action == "discrete"


@pytest.mark.parametrize(
    "combination", [each for each in pairwise(FAMILIES) if not is_like_a_preset(each)], ids=str
)
def test_a_combination_learns(combination, tmp_path):
    assert reward_per_step(combination, tmp_path) >= PASS
