"""A Zoo entry's environment, with its wrappers and its normalisation."""

from coach.importers.levels import add_arguments, choose_level
from coach.importers.translation import Translation
from coach.importers.zoo.wrappers import read_wrappers
from coach.parameters import Atari, GymVectorObservation
from coach.parameters.kinds import Count


def read_environment(t: Translation, name: str, level: str | None) -> None:
    choose_level(t, name, level, "the entry's name")
    add_arguments(t, "env_kwargs")
    is_game, t.env = t.env is Atari, GymVectorObservation  # until a wrapper says otherwise
    t.fields.pop("env.fire_after_reset", None)
    t.set("env.observation_stack_size", t.get("frame_stack", Count | None) or 1, "frame_stack")
    read_wrappers(t, is_game)
    _normalize(t)


def _normalize(t: Translation) -> None:
    in_parts = bool(t.under("normalize")) and "normalize" not in t
    is_on = in_parts or bool(t.get("normalize", bool | None))
    for part, field in (
        ("obs", "env.normalize_observation"),
        ("reward", "agent.standardize_rewards"),
    ):
        key = f"normalize.norm_{part}"
        by_wrapper = t.fields.get(field, False)
        t.set(field, (is_on and t.get(key, bool)) or by_wrapper, "normalize", key)
    t.only("normalize.clip_reward", 10, "Coach clips standardised rewards at 10")
    if t.fields["env.normalize_observation"]:
        original = "not ±10" if is_on else "and the original's are not"
        t.depart(f"Standardised observations are clipped at ±5, {original}.")
