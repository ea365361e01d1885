"""`coach.testing`."""

from pathlib import Path

import gymnasium
import pytest

from coach import InputError
from coach.testing import assert_learns
from tests.toys import Counter, small_preset

pytestmark = pytest.mark.slow


class Broken(Counter):
    def reset(self, **options):
        raise ValueError("no track")


def test_a_failure_names_each_seeds_cause_and_folder(in_tmp, monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("OnlyHere-v0", Broken)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    preset = small_preset(spec.id, test_max_env_steps=10, test_min_return_threshold=5)
    with pytest.raises(AssertionError, match="of 5 with 0 of 2 seeds, and needs 1") as caught:
        assert_learns(preset, seeds=2, min_passes=1)
    assert str(caught.value).count("ValueError: no track") == 2
    folders = Path().glob("experiments/*/*/*")
    assert [str(folder) in str(caught.value) for folder in folders] == [True, True]


def test_a_pass_leaves_nothing(in_tmp):
    fields = {"test_max_env_steps": 2, "test_min_return_threshold": 5}
    assert_learns(small_preset(lambda: Counter(), evaluate_every_x_steps=1, **fields))
    assert not list(Path().iterdir())


@pytest.mark.parametrize("counts", [{"seeds": 0}, {"min_passes": 0}, {"min_passes": 2}])
def test_counts_that_prove_nothing_are_refused(counts):
    with pytest.raises(InputError, match="must be from 1 to"):
        assert_learns("CartPole_A3C", **counts)
