"""The environments of DI-engine's `dizoo`, with the wrappers that each class applies."""

import math
from typing import NamedTuple

from coach.importers.common_settings import TIME_LIMITS
from coach.importers.di_engine.defaults import NEVER
from coach.importers.levels import (
    choose_level,
    half_range,
    is_discrete,
    limit_episodes,
    skip_frames,
)
from coach.importers.translation import Translation
from coach.parameters import Atari, Procgen
from coach.parameters.kinds import Count, Natural


class _FixedEnvironment(NamedTuple):
    """A class that makes one environment, whatever `env_id` says."""

    level: str
    ceiling: float
    """No mean return is higher."""


_FIXED = {
    "acrobot": _FixedEnvironment("Acrobot-v1", 0),
    "bipedalwalker": _FixedEnvironment("BipedalWalker-v3", 400),
    "cartpole": _FixedEnvironment("CartPole-v0", 200),
    "cliffwalking": _FixedEnvironment("CliffWalking-v0", 0),
    "mountain_car": _FixedEnvironment("MountainCar-v0", 0),
    "pendulum": _FixedEnvironment("Pendulum-v1", 0),
}
_BY_ID = ("atari", "frozen_lake", "gym_env", "lunarlander", "mujoco", "procgen", "taxi")
_TYPE = "create_config.env.type"


def read_environment(t: Translation, level: str | None) -> None:
    kind = t.get(_TYPE, str | None)
    if kind == "procgen":
        _procgen(t)
    if fixed := _FIXED.get(kind):
        choose_level(t, fixed.level, level, _TYPE)
        t.dead("env.env_id", "the environment's class has its own")
    else:
        own = t.get("env.env_id", str | None)
        choose_level(t, own, level, *(("env.env_id", _TYPE) if own else (_TYPE,)))
        if kind and kind not in _BY_ID and not level:
            t.unsupported(_TYPE, "Coach makes env_id as it is, without this class")
    t.copy({"env.collector_env_num": "env.envs_per_worker"})
    _stop_value(t, fixed.ceiling if fixed and not level else math.inf)
    _wrappers(t, kind)
    if t.raw("policy.learn.ignore_done") is not True:
        t.depart(TIME_LIMITS)


def _stop_value(t: Translation, ceiling: float) -> None:
    key = "env.stop_value"
    if t.raw(key) == math.inf or (aim := t.get(key, float)) >= NEVER or aim > ceiling:
        t.dead(key, "no evaluation can reach it")
    else:
        t.set("stop_at_return", aim, key)


def _procgen(t: Translation) -> None:
    t.env = Procgen
    t.defaults["env.env_id"] = "coinrun"
    t.set("env.distribution_mode", "hard")  # Procgen's own default
    t.copy({"env.start_level": "env.start_level", "env.num_levels": "env.num_levels"})
    t.only("env.control_level", True, "Coach's environments share their levels")


def _wrappers(t: Translation, kind: str | None) -> None:
    if t.env is Atari:
        skip_frames(t, 4)
        frames = t.get("env.frame_stack", Natural) or 1
        t.set("env.observation_stack_size", frames, "env.frame_stack")
    if kind == "bipedalwalker":
        floor = -10 if t.get("env.rew_clip", bool) else None
        t.set("env.reward_clipping_min", floor, "env.rew_clip")
    if kind in ("cliffwalking", "taxi") and "env.max_episode_steps" in t:
        limit_episodes(t, t.get("env.max_episode_steps", Count), "env.max_episode_steps")
    if kind == "frozen_lake":
        names = [
            name for name in ("desc", "map_name", "is_slippery") if t.raw(f"env.{name}") is not None
        ]
        arguments = {name: t.get(f"env.{name}", bool | str | list[str]) for name in names}
        t.set("env.arguments", arguments, *(f"env.{name}" for name in names))
    if kind == "pendulum" and "env.continuous" in t:
        t.only("env.continuous", True, "Coach does not cut this action into steps")
    if t.get("env.act_scale", bool) or is_discrete(t) or half_range(t) == 1:
        t.mapped("env.act_scale", "Coach scales actions to their bounds")
    else:
        t.unsupported("env.act_scale", "Coach always scales actions to their bounds")
    t.mapped("env.action_clip", "Coach clips actions to their bounds")
    t.only("env.delay_reward_step", 0, "Coach delays no rewards")
    for key in ("env.norm_obs", "env.norm_reward"):
        if t.raw(f"{key}.use_norm") and kind == "mujoco":
            t.unsupported(key, "its statistics start anew in each episode, and Coach's never do")
        t.dead(key, "it is off, or this environment's class does not read it")
    for key in ("env.frame_stack", "env.rew_clip"):
        t.dead(key, "this environment's class does not read it")
