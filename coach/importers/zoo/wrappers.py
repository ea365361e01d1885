"""The wrappers that a Zoo entry lists, as fields of the preset or as its `env.wrappers`.

Only the wrappers in the tables here are ever imported, whatever module the file names.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from coach.importers.documents import SourceDict, brief
from coach.importers.keys import REQUIRED
from coach.importers.levels import add_wrapper, limit_episodes, skip_frames
from coach.importers.report import KeyFate
from coach.importers.translation import Translation
from coach.importers.zoo.replay import uses_hindsight
from coach.parameters import Atari
from coach.parameters.kinds import Count, Fraction, Natural

_AS_THEY_ARE: dict[str, dict[str, tuple[Any, Any]]] = {
    "gymnasium.wrappers:ClipAction": {},
    "gymnasium.wrappers:DelayObservation": {"delay": (Natural, REQUIRED)},
    "gymnasium.wrappers:FilterObservation": {"filter_keys": (list[str | int], REQUIRED)},
    "gymnasium.wrappers:FlattenObservation": {},
    "gymnasium.wrappers:MaxAndSkipObservation": {"skip": (Count, 4)},
    "gymnasium.wrappers:RescaleAction": {
        "min_action": (float, REQUIRED),
        "max_action": (float, REQUIRED),
    },
    "gymnasium.wrappers:RescaleObservation": {
        "min_obs": (float, REQUIRED),
        "max_obs": (float, REQUIRED),
    },
    "gymnasium.wrappers:StickyAction": {"repeat_action_probability": (Fraction, REQUIRED)},
    "gymnasium.wrappers:TimeAwareObservation": {
        "flatten": (bool, True),
        "normalize_time": (bool, False),
    },
    "minigrid.wrappers:FlatObsWrapper": {},
    "minigrid.wrappers:FullyObsWrapper": {},
    "minigrid.wrappers:ImgObsWrapper": {},
    "minigrid.wrappers:OneHotPartialObsWrapper": {},
    "minigrid.wrappers:RGBImgObsWrapper": {"tile_size": (Count, 8)},
    "minigrid.wrappers:RGBImgPartialObsWrapper": {"tile_size": (Count, 8)},
}
"""Wrappers that go into `env.wrappers`, with the kind and the default of each argument."""
_ONLY_RECORD = ("Monitor", "VecMonitor", "RecordEpisodeStatistics", "OrderEnforcing")


class _WrapperRule(NamedTuple):
    read: Callable[[Translation, str], None]
    """Takes the prefix of the keys that hold the wrapper's arguments."""
    defaults: dict[str, Any]
    is_added: bool = False
    """Whether it becomes one of `env.wrappers`, and not a part of Coach's preprocessing."""
    must_follow_added: bool = True
    """Whether it gives another result if one of `env.wrappers` is moved inside it."""


def read_wrappers(t: Translation, is_game: bool) -> None:
    """Translate `env_wrapper` and `vec_env_wrapper`. Arguments become keys below each name."""
    preprocessing = None
    for key in ("env_wrapper", "vec_env_wrapper"):
        for listed in _listed(t, key):
            path, options = next(iter(listed.items()))
            name = path.rpartition(".")[2]
            if name in _ONLY_RECORD:
                t.mapped(key, f"Coach does the work of {name} itself")
                continue
            wrapper = _find(path, is_game)
            if wrapper is None:
                t.unsupported(key, f"Coach does not know {brief(name)}: add it to env.wrappers")
                continue
            if wrapper.is_added and preprocessing:
                t.unsupported(key, f"{name} follows {preprocessing}, which Coach applies last")
                continue
            if t.under(name):
                t.unsupported(key, f"{name} is listed twice")
                continue
            t.defaults |= {f"{name}.{option}": value for option, value in wrapper.defaults.items()}
            if isinstance(options, SourceDict):
                t.add(options, f"{name}.")
            wrapper.read(t, f"{name}.")
            t.mapped(key, f"{name} is {'in env.wrappers' if wrapper.is_added else 'built in'}")
            if not wrapper.is_added and wrapper.must_follow_added:
                preprocessing = name


def _listed(t: Translation, key: str) -> list[dict[str, Any]]:
    """The wrappers under `key`, each as a dict from its import path to its arguments or None."""
    items = t.raw(key)
    if items is None:
        items = []
    elif not isinstance(items, list):
        items = [items]
    if t.under(key) and key not in t:
        t.explain(KeyFate.UNSUPPORTED, {"write the wrappers as a list": key})
    if not all(isinstance(x, str) or (isinstance(x, SourceDict) and len(x) == 1) for x in items):
        raise t.refuse(key, "but must list names, each perhaps with its arguments below it.")
    return [{item: None} if isinstance(item, str) else item for item in items]


def _find(path: str, is_game: bool) -> _WrapperRule | None:
    package, name = path.partition(".")[0], path.rpartition(".")[2]
    if name == "AtariWrapper" and not is_game:
        return None
    if name in _TRANSLATED:
        return _TRANSLATED[name]
    package = {"gym": "gymnasium", "gym_minigrid": "minigrid"}.get(package, package)
    known = f"{package}.wrappers:{name}"
    if known not in _AS_THEY_ARE:
        return None
    arguments = _AS_THEY_ARE[known]

    def read(t: Translation, at: str) -> None:
        values = {option: t.get(at + option, kind) for option, (kind, _) in arguments.items()}
        add_wrapper(t, known, values, *(at + option for option in arguments))

    defaults = {option: default for option, (_, default) in arguments.items()}
    return _WrapperRule(read, defaults, is_added=True)


def _atari(t: Translation, at: str) -> None:
    t.env = Atari
    t.set("env.fire_after_reset", True)
    t.copy({
        at + "noop_max": "env.random_initialization_steps",
        at + "terminal_on_life_loss": "env.life_loss_ends_episode",
    })  # fmt: skip
    skip_frames(t, t.get(at + "frame_skip", Count), at + "frame_skip")
    t.copy({at + "screen_size": "env.desired_observation_width"})
    t.copy({at + "screen_size": "env.desired_observation_height"})
    if t.get(key := at + "action_repeat_probability", Fraction):
        t.copy({key: "env.sticky_action_probability"})
    t.mapped(key, "as the level says")
    clips = t.get(key := at + "clip_reward", bool)
    t.set("env.reward_clipping_min", -1.0 if clips else None, key)
    t.set("env.reward_clipping_max", 1.0 if clips else None, key)


def _frame_skip(t: Translation, at: str) -> None:
    skip_frames(t, t.get(at + "skip", Count), at + "skip")


def _resize(t: Translation, at: str) -> None:
    shape = t.get(at + "shape", Count | tuple[Count, Count])
    height, width = (shape, shape) if isinstance(shape, int) else shape
    t.set("env.desired_observation_height", height, at + "shape")
    t.set("env.desired_observation_width", width, at + "shape")
    t.set("rescaling_interpolation_type", "area")


def _grey(t: Translation, at: str) -> None:
    t.set("env.grayscale", True, at + "keep_dim")


def _stack(option: str) -> _WrapperRule:
    def read(t: Translation, at: str) -> None:
        frames = t.get(at + option, Count) * t.fields["env.observation_stack_size"]
        t.set("env.observation_stack_size", frames, at + option)

    return _WrapperRule(read, {option: REQUIRED})


def _time_limit(t: Translation, at: str) -> None:
    steps = t.get(key := at + "max_episode_steps", Count)
    if t.env is not Atari:  # Coach's limit lies inside its frame skip, except in a game
        steps *= t.fields.get("env.frame_skip", 1)
    limit_episodes(t, steps, key)


def _clip_reward(t: Translation, at: str) -> None:
    t.copy({f"{at}{end}_reward": f"env.reward_clipping_{end}" for end in ("min", "max")})


def _sticky_actions(t: Translation, at: str) -> None:
    chance = t.get(key := at + "action_repeat_probability", Fraction)
    add_wrapper(t, "gymnasium.wrappers:StickyAction", {"repeat_action_probability": chance}, key)


def _max_and_skip(t: Translation, at: str) -> None:
    skip = t.get(key := at + "skip", Count)
    add_wrapper(t, "gymnasium.wrappers:MaxAndSkipObservation", {"skip": skip}, key)


def _time_feature(t: Translation, at: str) -> None:
    arguments = {"normalize_time": True}
    if uses_hindsight(t):  # which needs the goals as parts of their own
        arguments["flatten"] = False
    add_wrapper(t, "gymnasium.wrappers:TimeAwareObservation", arguments)
    t.depart("The time in the observation runs from 0 up to 1, and not from 1 down to 0.")


def _normalize(field: str) -> _WrapperRule:
    def read(t: Translation, at: str) -> None:
        t.set(field, True)
        t.depart(f"{at[:-1]} becomes {field}, with one set of statistics for all environments.")

    return _WrapperRule(read, {})


_TRANSLATED = {
    "AtariWrapper": _WrapperRule(
        _atari,
        {
            "noop_max": 30,
            "frame_skip": 4,
            "screen_size": 84,
            "terminal_on_life_loss": True,
            "clip_reward": True,
            "action_repeat_probability": 0.0,
        },
    ),
    "FrameSkip": _WrapperRule(_frame_skip, {"skip": 4}),
    "VecFrameStack": _stack("n_stack"),
    "FrameStack": _stack("num_stack"),
    "FrameStackObservation": _stack("stack_size"),
    "ResizeObservation": _WrapperRule(_resize, {}),
    "YAMLCompatResizeObservation": _WrapperRule(_resize, {}),
    "GrayscaleObservation": _WrapperRule(_grey, {}),
    "GrayScaleObservation": _WrapperRule(_grey, {}),
    "NormalizeObservation": _normalize("env.normalize_observation"),
    "NormalizeReward": _normalize("agent.standardize_rewards")._replace(must_follow_added=False),
    "ClipReward": _WrapperRule(_clip_reward, {}, must_follow_added=False),
    "TimeLimit": _WrapperRule(_time_limit, {}, must_follow_added=False),
    "StickyActionEnv": _WrapperRule(
        _sticky_actions, {"action_repeat_probability": REQUIRED}, is_added=True
    ),
    "MaxAndSkipEnv": _WrapperRule(_max_and_skip, {"skip": 4}, is_added=True),
    "TimeFeatureWrapper": _WrapperRule(_time_feature, {}, is_added=True),
}
"""Wrappers that Coach or gymnasium has under another name. They are known by their names alone."""
