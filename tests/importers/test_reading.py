"""Files as people save them are read. Hostile and damaged ones are refused, and never run."""

import re
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from coach.catalog import find_preset
from coach.errors import InputError
from coach.importers.di_engine import defaults as di_engine_defaults
from coach.importers.report import KeyFate
from coach.importers.rllib import defaults as rllib_defaults
from coach.importers.zoo import defaults as zoo_defaults
from coach.parameters.source import as_source
from tests.importers.helpers import FILES, check, di_engine, fields, imported, rllib, write, zoo

fuzz = settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
SAMPLES = ["qbert_config.py", "walker_config.py", "miner.yaml", "dqn.yml"]
SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "windows": lambda text: f"# Caf\xe9\n{text}".replace("\n", "\r\n").encode("cp1252"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize("name", SAMPLES)
def test_any_encoding_and_line_end(name, how):
    file = write(name.upper(), SAVED[how]((FILES / name).read_text()))
    assert fields(find_preset(file)) == fields(find_preset(FILES / name))


def test_yaml_as_people_type_it():
    text = """\
base: &base {gamma: 0.9, lr: 1}
trial:
  run: ppo
  env: CartPole-v1,
  stop:
  config:
    <<: *base
    lr: 1e-4
    train_batch_size: "1.0e3"
    use_gae: False,
    num_sgd_iter: 3
    num_sgd_iter: 5,
    grad_clip: None
"""
    expected = {
        "env.level": "CartPole-v1",
        "agent.discount": 0.9,
        "learning_rate": 1e-4,
        "agent.num_consecutive_playing_steps": 1000,
        "agent.policy_gradient_rescaler": "A_VALUE",
        "agent.optimization_epochs": 5,
    }
    dead = check(write("typed.yaml", text), expected).report.of(KeyFate.DEAD)
    assert "line 11: num_sgd_iter → line 12 replaces it" in map(str, dead)


def test_python_as_people_type_it():
    after = "a = False,\nmain_config.policy.learn = dict(adv_norm=a, batch_size=1, batch_size=8)"
    file = di_engine("ppo", collect={"n_sample": 8}, after=after)
    check(file, {"agent.standardize_minibatch_advantages": False, "batch_size": 8})


MAKE = "open('made', 'w')"


def test_a_config_is_imported_without_being_run():
    assert find_preset(di_engine("dqn", after=MAKE)).env.level == "CartPole-v0"
    assert not Path("made").exists()


@pytest.mark.parametrize(
    "file",
    [
        lambda: di_engine("dqn", after=MAKE) + ":Mine",
        lambda: di_engine("dqn", after=f"main_config.policy.nstep = {MAKE}"),
        lambda: write("a.py", f"{MAKE}\nfrom base import main_config, create_config"),
        lambda: zoo("ppo", policy_kwargs=f"dict(net_arch={MAKE})"),
        lambda: write("a.yaml", "a: {run: PPO, env: !!python/object/apply:open [made, w]}"),
        lambda: rllib("PPO", "builtins:open", env_config={"file": "made", "mode": "w"}),
        lambda: zoo("ppo", "builtins:open", env_kwargs={"file": "made", "mode": "w"}),
    ],
)
def test_code_in_place_of_a_value_is_refused_and_not_run(file, cli):
    assert cli("-p", file(), "--steps", 1).returncode == 2
    assert not Path("made").exists()


def test_a_preset_file_that_only_mentions_the_names_is_a_preset():
    text = "from coach.presets import *\nclass Mine(Pong_A3C):\n main_config = create_config = 1"
    assert type(find_preset(write("mine.py", text))).__name__ == "Mine"


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(25))
CONFIGS = "main_config = create_config = dict(a=a)\n"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.yaml", BOMB, r"line \d+: .* more than 50,000 values"),
        ("a.yaml", "a: &a [*a]", "line 1: .* at most 30 deep"),
        ("a.yaml", "a:\n " + "[" * 50_000, "line 2: .* at most 30 deep"),
        ("a.yaml", "#" * 200_001, "The most is 200,000"),
        ("a.yaml", "a:\n\tb: 1", "line 2: .* Indent with spaces"),
        ("a.yaml", "a: 1\nb: \0", "line 2: this is not text"),
        ("a.yaml", "a: !!int " + "9" * 9000, "line 1: .* is not a valid int"),
        ("a.yaml", 'a: 1\nb: "\\U99999999"', "line 2: .* a character is invalid"),
        ("a.yaml", "", "there is no experiment"),
        (
            "a.yaml",
            yaml.safe_dump(
                {"a": {"run": "PG"} | {n: {"grid_search": [1, 2]} for n in "bcdefghijk"}}
            ),
            "has 1,024 points. The most is 1,000",
        ),
        ("ppo.yml", "a:\n n_timesteps: 9\n gamma: 1.5", "line 3: gamma is 1.5, but must be"),
        ("ppo.yml", "a:\n n_timesteps: 9\n learning_rate: lin_x", "line 3: learning_rate would"),
        ("a.py", "a = [1]\n" + "a = [a, a]\n" * 25 + CONFIGS, "more than 50,000 values"),
        ("a.py", "a = [1]\n" + "a = [a, deepcopy(a)]\n" * 25 + CONFIGS, "more than 50,000 values"),
        ("a.py", "a = dict()\na.a = a\n" + CONFIGS, "at most 30 deep"),
        ("a.py", "def f(): f()\nf()\n" + CONFIGS, "line 1: .* at most 30 deep"),
        ("a.py", "a = 9**60\na *= a\n" + CONFIGS, "line 2: this number is too large"),
        ("a.py", "a = 'x' * 10**12 + f'{1:999999999999}'\n" + CONFIGS, "needs create_config"),
        ("a.py", "a = " + "-" * 90_000 + "1\n" + CONFIGS, "at most 30 deep"),
        ("a.py", CONFIGS + "a = (", "line 2: this is not Python"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused(name, text, message):
    with pytest.raises(InputError, match=message):
        find_preset(write(name, text))


def gives_a_preset_or_a_line(file):
    try:
        result = imported(file)
    except InputError as error:
        assert re.search(r", line \d+: |experiments\. Choose|not another toolkit's", str(error))
    else:
        compile(as_source(result.preset, "A", result.report.docstring(90)), "source", "exec")


DAMAGE = st.binary(max_size=4) | st.text("[]{}()=:,.*&!-'\"\n #e019", max_size=4).map(str.encode)


@pytest.mark.slow
@fuzz
@given(st.sampled_from(SAMPLES), st.integers(0, 3000), st.integers(0, 12), DAMAGE)
def test_any_damage(name, start, length, damage):
    content = (FILES / name).read_bytes()
    start %= len(content)
    gives_a_preset_or_a_line(write(name, content[:start] + damage + content[start + length :]))


SCALARS = st.sampled_from(
    [None, True, 0, 1, -1, 3, 0.5, 1e299, 1e-320, "", "auto", "lin_", "1e999"]
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["pi", "a.b"]), inner)
    ),
    max_leaves=4,
)


def nested(changes):
    tree = {}
    for key, value in changes.items():
        *path, name = key.split(".")
        inner = tree
        for step in path:
            inner = inner[step] = inner[step] if isinstance(inner.get(step), dict) else {}
        inner[name] = value
    return tree


def changes(data, module):
    """An algorithm, and any values for some of its keys, or for their parents."""
    algorithm = data.draw(st.sampled_from(list(module.BY_ALGORITHM)))
    keys = module.COMMON | module.BY_ALGORITHM[algorithm]
    names = sorted({*keys, *(key.rpartition(".")[0] or key for key in keys), *WITHOUT_DEFAULT})
    return algorithm, data.draw(st.dictionaries(st.sampled_from(names), VALUES, max_size=2))


WITHOUT_DEFAULT = [
    *("env_wrapper", "env_kwargs", "clip_range_vf", "noise_type", "frame_stack", "seed"),
    *("lr_schedule", "horizon", "clip_rewards", "env_config", "training_intensity", "epsilon"),
    *("model.conv_filters", "evaluation_interval", "env.env_id", "env.norm_obs"),
    *("policy.learn.lr_scheduler", "policy.model.obs_shape"),
]
LEVELS = st.sampled_from(["CartPole-v1", "Pendulum-v1", "ALE/Pong-v5"])


@pytest.mark.slow
@fuzz
@given(st.data(), LEVELS)
def test_any_values_in_a_zoo_entry(data, level):
    algorithm, values = changes(data, zoo_defaults)
    gives_a_preset_or_a_line(zoo(algorithm, level, **nested(values)))


@pytest.mark.slow
@fuzz
@given(st.data(), LEVELS)
def test_any_values_in_an_rllib_experiment(data, level):
    algorithm, values = changes(data, rllib_defaults)
    gives_a_preset_or_a_line(rllib(algorithm, level, **nested(values)))


@pytest.mark.slow
@fuzz
@given(st.data(), st.sampled_from(["cartpole", "pendulum", "procgen"]))
def test_any_values_in_a_di_engine_config(data, env):
    algorithm, values = changes(data, di_engine_defaults)
    counted = "n_episode" if algorithm in ("pg", "ppo_pg") else "n_sample"
    main = nested({f"policy.collect.{counted}": 64} | values)
    create = {"env": {"type": env}, "policy": {"type": algorithm}}
    gives_a_preset_or_a_line(write("a.py", f"main_config = {main}\ncreate_config = {create}"))
