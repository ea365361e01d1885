import pytest

from tests.combinations import FAMILIES, PASS, pairwise, reward_per_step

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("combination", pairwise(FAMILIES), ids=str)
def test_a_combination_learns(combination, tmp_path):
    assert reward_per_step(combination, tmp_path) >= PASS
