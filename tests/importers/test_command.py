"""`coach import`, and training straight from another toolkit's file."""

import json
import re
import shlex
from pathlib import Path

import pytest

import coach
from coach.catalog import find_preset
from coach.cli.flags import parse
from coach.parameters.validation import validate
from tests.importers.helpers import FILES, di_engine, fields, rllib, write, zoo


@pytest.mark.parametrize(
    "name",
    [
        *("qbert_config.py", "walker_config.py", "miner.yaml", "dqn.yml", "sac.yml"),
        *("ppo.yml:CartPole-v1", "ppo.yml:Pendulum-v1"),
    ],
)
def test_what_is_printed_loads_back_to_an_equal_preset(name, cli):
    result = cli("import", FILES / name, "--accept_unsupported")

    kept = validate(find_preset(write("kept.py", result.stdout)))
    assert fields(kept) == fields(find_preset(FILES / name, accept_unsupported=True))
    assert max(map(len, result.stdout.splitlines())) <= 100
    assert "Mapped:\n  line " in result.stderr


def test_an_unsupported_key_stops_the_run_unless_it_is_accepted(cli):
    arguments = "--print_parameters", "-p", FILES / "ppo.yml", "-lvl", "Pendulum-v1"
    refused, accepted = cli(*arguments), cli(*arguments, "--accept_unsupported")

    assert (refused.returncode, accepted.returncode) == (2, 0)
    assert "--accept_unsupported" in refused.stderr
    for result in (refused, accepted):
        assert "target_kl = 0.1 → Coach runs every epoch" in result.stderr


def test_the_kept_preset_says_what_was_left_out(cli):
    result = json.loads(
        cli("import", f"{FILES}/ppo.yml:6", "--accept_unsupported", "--json").stdout
    )
    assert "target_kl = 0.1" in result["source"]
    assert [key["fate"] for key in result["keys"] if key["key"] == "target_kl"] == ["unsupported"]


def test_the_manuals_example_prints_what_the_manual_shows(cli):
    page = (Path(__file__).parents[2] / "docs/importing.md").read_text()
    blocks = dict(re.findall(r"^```(\w+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL))
    write("sac.yml", blocks["yaml"])

    result = cli("import", "sac.yml")

    assert (result.stderr.strip(), result.stdout) == (blocks["text"].strip(), blocks["python"])
    for line in blocks["shell"].splitlines():
        assert parse(shlex.split(line, comments=True)[1:])


def test_no_file_is_overwritten(cli):
    assert cli("import", FILES / "dqn.yml", "-o", "kept.py").returncode == 0
    kept = Path("kept.py").read_text()
    assert "kept.py exists" in cli("import", FILES / "sac.yml", "-o", "kept.py").stderr
    assert Path("kept.py").read_text() == kept
    assert "is not another toolkit's" in cli("import", "kept.py").stderr


@pytest.mark.slow
def test_python_is_told_how_to_choose_and_can():
    with pytest.raises(coach.InputError, match=r"as in .*ppo\.yml:1"):
        coach.train(FILES / "ppo.yml")
    run = coach.train(f"{FILES}/ppo.yml:CartPole-v1", steps=256)
    assert run.summary["updates"] == 20


SHORT = {"n_sample": 16}
EACH_KIND = [
    lambda: zoo("a2c", "Pendulum-v1", normalize=True),
    lambda: zoo("sac", "Pendulum-v1", learning_starts=30, batch_size=8),
    lambda: rllib("PPO", "Pendulum-v1", train_batch_size=32, num_sgd_iter=1),
    lambda: rllib("DQN", learning_starts=32, num_atoms=5, noisy=True),
    lambda: di_engine("rainbow", collect=SHORT),
    lambda: di_engine("a2c", collect=SHORT),
]


@pytest.mark.slow
@pytest.mark.parametrize("file", EACH_KIND)
def test_it_trains_and_every_field_that_was_set_is_read(file, cli):
    result = cli("-p", file(), "--steps", 48, "-cp", "evaluation_episodes=1", "--json")
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["updates"] > 0
    assert "has no effect" not in result.stderr
