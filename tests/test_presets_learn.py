"""The quick tier passes, and covers every agent."""

from pathlib import Path

import pytest

from coach.registry import AGENTS
from tests.quick_tier import LEARNING
from tests.warm import warm_executor_fixture

pytestmark = pytest.mark.slow

executor = warm_executor_fixture("coach.cli.executors")


@pytest.mark.parametrize("name", LEARNING)
def test_a_preset_of_the_quick_tier_learns(cli, name):
    result = cli("--test", "-p", name)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    assert "Warning" not in result.stdout
    assert "1 passed, 0 failed" in result.stdout
    assert not Path("experiments").exists()


def test_the_quick_tier_covers_every_agent():
    assert {preset.agent.type for preset in LEARNING.values()} == AGENTS.built_in.keys()
