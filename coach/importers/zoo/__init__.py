"""The hyperparameter files of the RL Baselines3 Zoo, and the `config.yml` that it saves."""

import functools
import re
from pathlib import Path
from typing import Annotated

from coach.errors import InputError, did_you_mean
from coach.importers.common_settings import refuse_algorithm
from coach.importers.documents import LineError, SourceDict, printable
from coach.importers.experiments import Experiment
from coach.importers.expressions import python_value
from coach.importers.levels import family, is_atari
from coach.importers.report import KeyFate
from coach.importers.translation import ImportedPreset, Translation
from coach.importers.zoo import defaults
from coach.importers.zoo.algorithms import ALGORITHMS
from coach.importers.zoo.environment import read_environment
from coach.importers.zoo.replay import read_old_hindsight
from coach.parameters.kinds import OneOf

_HINDSIGHT = "her"
"""The name of a file whose entries each name their algorithm, and add hindsight replay to it."""
_WithReplay = Annotated[str, OneOf("dqn", "ddpg", "td3", "sac", "tqc")]
_OTHER_ALGORITHMS = ("ars", "acer", "acktr", "ppo1", "ppo2")
_IN_PYTHON = ("policy_kwargs", "normalize", "replay_buffer_kwargs", "monitor_kwargs", "env_kwargs")
_FALLBACKS = ("atari", "default")


def experiments(document: SourceDict, path: Path) -> list[Experiment]:
    if _is_entry(document):  # saved with a run, in a folder named after the environment
        document = SourceDict([(path.resolve().parent.name, document)])
    return [
        Experiment(name, functools.partial(_translate, path, document, name), level=name)
        for name, entry in document.items()
        if _is_entry(entry)
    ]


def entry_for(level: str, entries: list[Experiment], file: str) -> str:
    """As the Zoo looks it up; but an entry for another version comes before the fallbacks."""
    names = [each.name for each in entries]
    fitting = [name for name in names if name == level.rpartition(":")[2]]
    fitting += [name for name in names if family(name) == family(level)]
    fitting += [name for name in names if name == "atari" and is_atari(level)]
    fitting += [name for name in names if name == "default"]
    if not fitting:
        raise InputError(
            f"{file} has no entry for {level}, and no `default`.{did_you_mean(level, names)} To "
            f"use another environment's, name it: {file}:{printable(names[0])} -lvl {level}."
        )
    return fitting[0]


def _is_entry(value: object) -> bool:
    return isinstance(value, SourceDict) and ("n_timesteps" in value or "policy" in value)


def _translate(path: Path, document: SourceDict, name: str, level: str | None) -> ImportedPreset:
    t = Translation(document.line_of(name))
    algorithm = _algorithm(path, t.line)
    if name in _FALLBACKS and not level:
        raise LineError(t.line, f"the entry `{name}` is for many environments. Name one with -lvl.")
    if name in document.repeated:
        t.remark(name, document.repeated[name], KeyFate.DEAD, f"line {t.line} replaces this entry")
    t.add(document[name])
    for key in _IN_PYTHON:
        text, line = t.raw(key), t.line_of(key)
        if isinstance(text, str) and isinstance(value := python_value(text, line), SourceDict):
            t.unpack(key, value)
    if algorithm == _HINDSIGHT:
        read_old_hindsight(t)
        algorithm = t.get("model_class", _WithReplay)
        t.mapped("model_class", "it chooses the agent")
    t.defaults |= defaults.COMMON | defaults.BY_ALGORITHM[algorithm] | {"the entry's name": name}

    t.copy({"n_timesteps": "num_env_steps", "n_envs": "env.envs_per_worker", "seed": "seed"})
    t.copy({"gamma": "agent.discount"})
    t.set("evaluate_every_x_steps", defaults.EVALUATION_PERIOD)
    read_environment(t, name, level)
    ALGORITHMS[algorithm](t)
    t.explain(KeyFate.HARMLESS, defaults.HARMLESS)
    t.explain(KeyFate.UNSUPPORTED, defaults.UNSUPPORTED)
    title = f"The RL Zoo's {algorithm} for {printable(name)}, from {printable(path.name)}"
    return t.finish(algorithm, title)


def _algorithm(path: Path, line: int) -> str:
    """Only the file's name says it, or the folder in which the Zoo saved the run."""
    known = sorted([*ALGORITHMS, _HINDSIGHT, *_OTHER_ALGORITHMS], key=len, reverse=True)
    words = "_".join(re.findall(r"[a-z0-9]+", path.stem.lower())).replace("qr_dqn", "qrdqn")
    found = [each for each in known if f"_{each}_" in f"_{words}_"]
    found = found or [folder.name for folder in path.resolve().parents[:3] if folder.name in known]
    if not found:
        raise LineError(
            line,
            "only the name of an RL Zoo file says which algorithm it is for. Put one of "
            f"{', '.join(ALGORITHMS)} in it, as in my_ppo.yml.",
        )
    if len(found) > 1 and _HINDSIGHT in found:  # as in sac_her.yml
        found.remove(_HINDSIGHT)
    if rivals := [each for each in found if each not in found[0]]:
        raise LineError(line, f"the file's name says both {found[0]} and {rivals[0]}. Keep one.")
    if found[0] in _OTHER_ALGORITHMS:
        refuse_algorithm(found[0], line, ALGORITHMS)
    return found[0]
