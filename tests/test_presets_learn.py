from pathlib import Path

import pytest

from coach.catalog import shipped_presets

QUICK = [
    name for name, cls in shipped_presets().items() if cls().test and cls().test_tier == "quick"
]


@pytest.mark.parametrize("name", QUICK)
def test_a_preset_of_the_quick_tier_learns(cli, name):
    result = cli("--test", "-p", name)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    assert f"PASS  {name}" in result.stdout
    assert not Path("experiments").exists()
