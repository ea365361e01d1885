import json
from pathlib import Path

import pytest

import coach

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize(
    ("name", "least"),
    # Chance earns about -20 as a courier, and 22 on CartPole.
    [("custom_environment", -5), ("custom_embedder", 100), ("new_algorithm", 100)],
)
def test_an_example_learns_and_its_run_loads(cli, name, least):
    result = cli("-p", EXAMPLES / f"{name}.py", "--seed", 0, "--json")
    assert "Warning" not in result.stderr
    summary = json.loads(result.stdout)
    assert summary["evaluation_return"] > least
    assert coach.load_policy(summary["path"]).act([1] * (2 if least < 0 else 4)) in range(4)
