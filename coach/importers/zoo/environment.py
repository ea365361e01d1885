"""A Zoo entry's environment, with its wrappers and its normalisation."""

from collections.abc import Callable
from typing import Any

from coach.importers.documents import SourceDict, brief
from coach.importers.levels import add_arguments, choose_level, limit_episodes
from coach.importers.report import KeyFate
from coach.importers.translation import Translation
from coach.parameters import Atari, GymVectorObservation
from coach.parameters.kinds import Count, Fraction


def read_environment(t: Translation, name: str, level: str | None) -> None:
    choose_level(t, name, level, "the entry's name")
    add_arguments(t, "env_kwargs")
    is_game, t.env = t.env is Atari, GymVectorObservation  # until a wrapper says otherwise
    t.fields.pop("env.fire_after_reset", None)
    t.set("env.observation_stack_size", t.get("frame_stack", Count | None) or 1, "frame_stack")
    for key in ("env_wrapper", "vec_env_wrapper"):
        _wrap(t, key, is_game)
    _normalize(t)


def _wrap(t: Translation, key: str, is_game: bool) -> None:
    """The wrappers' arguments become keys, below the wrapper's own name."""
    for wrapper in _listed(t, key):
        path, options = next(iter(wrapper.items()))
        name = path.rpartition(".")[2]
        if name not in _WRAPPERS or (name == "AtariWrapper" and not is_game):
            t.unsupported(key, f"Coach has nothing like {brief(name)}")
            continue
        read, defaults = _WRAPPERS[name]
        t.defaults |= {f"{name}.{option}": value for option, value in defaults.items()}
        if isinstance(options, SourceDict):
            t.add(options, f"{name}.")
        read(t, f"{name}.")
        t.mapped(key, f"{name} is built in")


def _listed(t: Translation, key: str) -> list[dict[str, Any]]:
    value = t.raw(key)
    items = value if isinstance(value, list) else [] if value is None else [value]
    if t.under(key) and key not in t:
        t.explain(KeyFate.UNSUPPORTED, {"write the wrappers as a list": key})
    if not all(isinstance(x, str) or (isinstance(x, SourceDict) and len(x) == 1) for x in items):
        raise t.refuse(key, "but must list names, each perhaps with its arguments below it.")
    return [{item: None} if isinstance(item, str) else item for item in items]


def _atari(t: Translation, at: str) -> None:
    t.env = Atari
    t.set("env.fire_after_reset", True)
    t.copy({
        at + "noop_max": "env.random_initialization_steps",
        at + "frame_skip": "env.frame_skip",
        at + "terminal_on_life_loss": "env.life_loss_ends_episode",
    })  # fmt: skip
    t.copy({at + "screen_size": "env.desired_observation_width"})
    t.copy({at + "screen_size": "env.desired_observation_height"})
    if t.get(key := at + "action_repeat_probability", Fraction):
        t.copy({key: "env.sticky_action_probability"})
    t.mapped(key, "as the level says")
    bound = 1.0 if t.get(key := at + "clip_reward", bool) else None
    t.set("env.reward_clipping_min", bound and -bound, key)
    t.set("env.reward_clipping_max", bound, key)


def _resize(t: Translation, at: str) -> None:
    shape = t.get(at + "shape", Count | tuple[Count, Count])
    height, width = (shape, shape) if isinstance(shape, int) else shape
    t.set("env.desired_observation_height", height, at + "shape")
    t.set("env.desired_observation_width", width, at + "shape")
    t.set("rescaling_interpolation_type", "area")


def _grey(t: Translation, at: str) -> None:
    t.set("env.grayscale", True, at + "keep_dim")


def _time_limit(t: Translation, at: str) -> None:
    limit_episodes(t, t.get(at + "max_episode_steps", Count), at + "max_episode_steps")


_WRAPPERS: dict[str, tuple[Callable[[Translation, str], None], dict[str, Any]]] = {
    "AtariWrapper": (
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
    "FrameSkip": (lambda t, at: t.copy({at + "skip": "env.frame_skip"}), {"skip": 4}),
    "VecFrameStack": (lambda t, at: t.copy({at + "n_stack": "env.observation_stack_size"}), {}),
    "ResizeObservation": (_resize, {}),
    "YAMLCompatResizeObservation": (_resize, {}),
    "GrayscaleObservation": (_grey, {}),
    "GrayScaleObservation": (_grey, {}),
    "TimeLimit": (_time_limit, {}),
}


def _normalize(t: Translation) -> None:
    in_parts = bool(t.under("normalize")) and "normalize" not in t
    is_on = in_parts or bool(t.get("normalize", bool | None))
    for part, field in (
        ("obs", "env.normalize_observation"),
        ("reward", "agent.standardize_rewards"),
    ):
        key = f"normalize.norm_{part}"
        t.set(field, is_on and t.get(key, bool), "normalize", key)
    t.only("normalize.clip_reward", 10, "Coach clips standardised rewards at 10")
    if t.fields["env.normalize_observation"]:
        t.depart("Standardised observations are clipped at ±5, not ±10.")
