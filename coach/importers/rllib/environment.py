"""An RLlib experiment's environment, with the wrappers and filters that RLlib adds."""

from typing import Annotated

from coach.importers.levels import (
    choose_level,
    half_range,
    ignore_ends,
    is_discrete,
    limit_episodes,
)
from coach.importers.report import KeyFate
from coach.importers.rllib.env_config import read_env_config
from coach.importers.translation import Translation
from coach.parameters import Atari, Procgen
from coach.parameters.base import defaults
from coach.parameters.environments import EnvironmentParameters
from coach.parameters.kinds import Count, Natural, OneOf, Positive

_AT = "env_config."
_PROCGEN = ("procgen_env_wrapper", "frame_stacked_procgen", "stacked_procgen_env")
_PROCGEN_FIELDS = defaults(Procgen).keys() - defaults(EnvironmentParameters).keys()
_Filter = Annotated[str, OneOf("NoFilter", "MeanStdFilter", "ConcurrentMeanStdFilter")]


def read_environment(t: Translation, level: str | None) -> None:
    if (name := t.get("env", str | None)) in _PROCGEN:
        _procgen(t, level)
    else:
        choose_level(t, name and name.removeprefix("ale_py:"), level, "env")
        read_env_config(t)
    if t.env is Atari:
        _atari(t)
    envs = max(t.get("num_workers", Natural), 1) * t.get("num_envs_per_worker", Count)
    t.set("env.envs_per_worker", envs, "num_workers", "num_envs_per_worker")
    filtered = t.get("observation_filter", _Filter) != "NoFilter"
    t.set("env.normalize_observation", filtered, "observation_filter")
    if filtered:
        t.depart("Standardised observations are clipped at ±5, and RLlib's are not clipped.")
    _clip_rewards(t)
    _ends(t)
    for key in ("normalize_actions", "clip_actions"):
        if is_discrete(t):
            t.dead(key, "the actions are discrete")
        elif key == "normalize_actions" and t.raw(key) is False and half_range(t) != 1:
            t.unsupported(key, "Coach always scales actions to their bounds")
        else:
            t.mapped(key, "Coach scales and clips actions to their bounds")


def _procgen(t: Translation, level: str | None) -> None:
    """As the 2020 competition's starter kit registers it."""
    t.env = Procgen
    t.defaults |= {_AT + "env_name": "coinrun", _AT + "frame_stack": 1}
    choose_level(t, t.get(_AT + "env_name", str), level, _AT + "env_name")
    t.mapped("env", "the environment is Procgen")
    t.copy({_AT + name: f"env.{name}" for name in sorted(_PROCGEN_FIELDS) if _AT + name in t})
    t.copy({_AT + "frame_stack": "env.observation_stack_size"})
    t.explain(KeyFate.DEAD, {"it is only logged": f"{_AT}return_min {_AT}return_blind"})


def _atari(t: Translation) -> None:
    t.only("preprocessor_pref", "deepmind", "Coach prepares frames as DeepMind did")
    t.copy({"model.dim": "env.desired_observation_width"})
    t.copy({"model.dim": "env.desired_observation_height"})
    frames = 4 if t.get("model.framestack", bool) else 1
    t.set("env.observation_stack_size", frames, "model.framestack")


def _clip_rewards(t: Translation) -> None:
    """`True` takes the sign, and no value does so in Atari games."""
    clip = t.get(key := "clip_rewards", bool | Positive | None)
    bound = float(t.env is Atari if clip is None else clip) or None
    t.set("env.reward_clipping_min", bound and -bound, key)
    t.set("env.reward_clipping_max", bound, key)
    if clip is True and t.env is not Atari:
        t.unsupported(key, "Coach clips rewards to ±1, and does not take their sign")


def _ends(t: Translation) -> None:
    if horizon := t.get("horizon", Count | None):
        limit_episodes(t, horizon, "horizon")
        t.only("soft_horizon", False, "Coach resets the environment at the limit")
    ignore_ends(t, "no_done_at_end")
