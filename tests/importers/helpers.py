"""Small files in each toolkit's format, and what they import to."""

from pathlib import Path

import yaml

from coach.importers import import_experiment
from coach.importers.report import KeyFate
from coach.parameters.base import as_json

FILES = Path(__file__).with_name("files")


def write(name, text):
    """In the current folder, which the fixture `in_tmp` makes a new one."""
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def zoo(algorithm, level="CartPole-v1", **entry):
    return write(f"{algorithm}.yml", yaml.safe_dump({level: {"n_timesteps": 1000} | entry}))


def rllib(run, env="CartPole-v1", stop=None, **config):
    spec = {"run": run, "env": env, "stop": stop, "config": config}
    return write("tune.yaml", yaml.safe_dump({"trial": spec}))


def di_engine(kind, env="cartpole", options=None, after="", **policy):
    main = {"env": {"collector_env_num": 4} | (options or {}), "policy": policy}
    create = {"env": {"type": env}, "policy": {"type": kind}}
    return write("config.py", f"main_config = {main}\ncreate_config = {create}\n{after}")


def imported(name, level=None):
    return import_experiment(str(name), level, accept=True)


def fields(preset):
    """By the names that -cp takes."""
    general = as_json(preset)
    parts = {name: general.pop(name) for name in ("agent", "env", "exploration", "visualization")}
    return general | {f"{p}.{name}": value for p in parts for name, value in parts[p].items()}


def fates(result):
    return {each.key: each.fate for each in result.report.findings}


def unsupported(result):
    return {each.key for each in result.report.of(KeyFate.UNSUPPORTED)}


def check(name, expected, lacking=(), level=None):
    """That a file gives these fields, and that exactly these of its keys stop a run."""
    result = imported(name, level)
    found = fields(result.preset)
    assert {field: found[field] for field in expected} == expected
    assert unsupported(result) == set(lacking)
    return result
