"""Bringing environments back to where a checkpoint left them, by playing their episodes again."""

from dataclasses import dataclass

import numpy as np

from coach.env_spec import Array, Arrays, select
from coach.errors import CoachError
from coach.state import State, loaded
from coach.workers.action_log import MOST_ACTIONS, ActionLog
from coach.workers.pool import EnvPool
from coach.workers.seeds import TRAINING, SeedStream


@dataclass(frozen=True)
class Cut:
    """Episodes that could not go on. Their environments have begun new ones."""

    envs: Array
    observations: Arrays
    """Where they stopped."""
    reason: str


def pool_state(pool: EnvPool) -> State:
    state, observations = pool.action_log.state(), pool.observations(np.arange(pool.size))
    for array in observations.values():  # a step that failed may have left NaN
        np.nan_to_num(array, copy=False)
    has_played = any(state["numbers"]) or any(
        each is None or each.size for each in state["actions"]
    )
    return state | {"observations": observations, "has_played": has_played}


def resume_episodes(pool: EnvPool, state: State, returns: Array, unplayed: SeedStream) -> Cut:
    """Play the episodes again, and hold them against their observations and `returns` so far.

    `unplayed` are episodes that the run has not seen, for a pool that cannot repeat any.
    """
    saved, observations = ActionLog.restored(state), loaded(state["observations"])
    everyone = np.arange(pool.size)
    if saved.episodes == pool.action_log.episodes and not state["has_played"]:
        return Cut(everyone[:0], select(observations, everyone[:0]), "")
    if not pool.repeats or saved.episodes.stream != TRAINING:
        pool.reset(unplayed)
        return Cut(everyone, observations, "this simulator cannot repeat an episode")

    pool.reset(saved.episodes)
    pool.failures.clear()
    known = {env: each for env in range(pool.size) if (each := saved.actions(env)) is not None}
    try:
        earned = _play_again(pool, saved, known)
    except CoachError as error:  # an action may be illegal in an episode that went another way
        pool.reset(unplayed)
        last_line = str(error).splitlines()[-1].rstrip(".")
        return Cut(everyone, observations, f"playing theirs again failed ({last_line})")
    now = pool.observations(everyone)
    differing = [
        env
        for env in known
        if pool.action_log.number(env) != saved.number(env)
        or earned[env] != returns[env]
        or any(now[key][env].tobytes() != observations[key][env].tobytes() for key in now)
    ]
    if pool.failures:
        reason = "a worker failed as it played theirs again"
    elif differing:
        reason = "the same seed and actions led to another observation or reward"
    else:
        reason = f"theirs had a step under way, or over {MOST_ACTIONS:,} steps"
    pool.failures.clear()
    cut = np.array(sorted({*differing, *range(pool.size) - known.keys()}), int)
    pool.begin({env: saved.number(env) + 1 for env in cut.tolist()})
    return Cut(cut, select(observations, cut), reason)


def _play_again(pool: EnvPool, saved: ActionLog, known: dict[int, Array]) -> Array:
    """Returns what each has earned.

    Each begins so late that all arrive together, since one in a batch cannot wait.
    """
    earned, playing = np.zeros(pool.size), list[int]()
    for left in reversed(range(max(map(len, known.values()), default=0) + 1)):
        beginning = [env for env in known if len(known[env]) == left]
        pool.begin({env: saved.number(env) for env in beginning})
        playing = sorted(playing + beginning)
        if pool.failures:  # the actions are not for the episodes of a new worker
            playing = [env for env in playing if pool.action_log.number(env) == saved.number(env)]
        if left and playing:
            pool.send(np.array(playing), np.stack([known[env][-left] for env in playing]))
            steps = pool.receive()
            earned[steps.envs] += steps.rewards
            playing = steps.envs[~steps.done].tolist()
    return earned
