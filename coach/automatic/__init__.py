"""Choosing a preset for an environment: `coach -lvl LEVEL` and `coach.preset_for`."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any

from coach.automatic.agents import choose_agent_settings
from coach.automatic.fields import choose
from coach.automatic.goals import agent_for_goals, choose_hindsight
from coach.automatic.inputs import choose_environment_settings, choose_network
from coach.automatic.probe import probe
from coach.catalog import find_part
from coach.parameters import (
    AgentParameters,
    ClippedPPO,
    EnvironmentParameters,
    GymVectorObservation,
    Preset,
)
from coach.parameters.base import credit
from coach.parameters.kinds import Wrapper
from coach.parameters.overrides import Override
from coach.parameters.policies import exploration_for
from coach.parameters.preset import set_part
from coach.parameters.source import class_name
from coach.parameters.validation import validate
from coach.workers.env_groups import find_simulator


def preset_for(
    level: Any,
    agent: type[AgentParameters] | str | None = None,
    *,
    env: type[EnvironmentParameters] | str | None = None,
    arguments: Mapping[str, Any] | None = None,
    wrappers: Sequence[Wrapper] = (),
) -> Preset:
    """Return a preset with sound settings for an environment. Any field may then be changed.

    It makes one environment, and takes up to 200 random steps in it to see how large its rewards
    are. The spaces decide the rest, so the same environment always gets the same preset.

    Args:
        level: anything that `env.level` takes, such as an id, a class or an instance.
        agent: a parameter class or its name. By default it is `ClippedPPO`, which takes any space;
            or for a goal environment, `DQN` or `SAC` with hindsight replay.
        env: for a simulator other than gymnasium, its parameter class or name, such as `'Doom'`.
        arguments: become `env.arguments`.
        wrappers: become `env.wrappers`.

    Raises:
        InputError: if the level, the agent or an argument is refused.
        RunError: if the environment fails.
    """
    fields = {"level": level, "arguments": dict(arguments or {}), "wrappers": list(wrappers)}
    overrides = [Override("env", name, (), value) for name, value in fields.items()]
    return choose_preset(agent, env, overrides, author="preset_for")


def choose_preset(
    agent: type | str | None,
    env: type | str | None,
    overrides: Sequence[Override],
    *,
    author: str,
    workers: int = 1,
) -> Preset:
    """Choose every setting that `overrides` and the user's own classes leave open.

    Args:
        overrides: the `env` fields that say how the environment is made.
        author: what `--origins` gives as their origin.
        workers: how many workers share the environments.
    """
    agent_class = find_part("agent", agent or ClippedPPO)
    env_class = find_part("env", env or GymVectorObservation)
    draft = Preset(agent_class, env_class, exploration_for(agent_class, is_continuous=False))
    if not vars(draft.agent)["collect_new_data"]:
        draft.agent.load_memory_from_file_path = "unread"  # the user names the real one afterwards
    _apply(overrides, draft, author)
    if env is None and (better := find_simulator(validate(draft).env).parameter_class):
        env_class = better
        set_part(draft, "env", env_class)
        _apply(overrides, draft, author)
    facts = probe(validate(draft))
    if agent is None:
        agent_class = agent_for_goals(facts) or agent_class

    name = class_name(f"{_level_name(vars(draft.env)['level'])} {agent_class.__name__}")
    exploration = exploration_for(agent_class, is_continuous=not facts.spec.discrete_sizes)
    cls = type(name, (Preset,), {"_is_automatic": True})
    preset: Preset = cls(agent_class, env_class, exploration)
    _apply(overrides, preset, author)
    choose_environment_settings(preset, facts, workers)
    choose_network(preset, facts)
    # The preset itself cannot be validated yet, if it still lacks its dataset.
    draft.env = preset.env
    choose_agent_settings(preset, facts, envs=workers * validate(draft).env.envs_per_worker)
    choose_hindsight(preset, facts)
    choose(preset, evaluation_episodes=10)
    return preset


def _apply(overrides: Sequence[Override], preset: Preset, author: str) -> None:
    for override in overrides:
        override.apply(preset.env)
        credit(preset.env, override.name, author)


def _level_name(level: Any) -> str:
    """A short name for a level of any kind."""
    if isinstance(level, str | PurePath):
        return str(level).rpartition(":")[2]
    if isinstance(level, functools.partial):
        return _level_name(level.func)
    return getattr(level, "__name__", None) or type(getattr(level, "unwrapped", level)).__name__
