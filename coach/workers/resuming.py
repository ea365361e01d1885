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
class LostEpisodes:
    """The episodes that could not be resumed. Their environments have begun new ones."""

    envs: Array
    observations: Arrays
    """Where those episodes stopped."""
    reason: str
    """Completes the sentence "They begin new episodes, since ..."."""


def pool_state(pool: EnvPool) -> State:
    """Return what a checkpoint needs to resume the pool's episodes."""
    state = pool.action_log.state()
    observations = pool.observations(np.arange(pool.size))
    for array in observations.values():  # a step that failed may have left NaN
        np.nan_to_num(array, copy=False)
    has_finished = any(number > 0 for number in state["numbers"])
    has_acted = any(actions is None or actions.size for actions in state["actions"])
    return state | {"observations": observations, "has_played": has_finished or has_acted}


def resume_episodes(
    pool: EnvPool, state: State, returns: Array, unplayed: SeedStream
) -> LostEpisodes:
    """Play each saved episode again from its seed and actions, and check where it arrives.

    The calls in the pool's restored `call_log` are made again, each at the step where it fell.

    Args:
        state: from `pool_state`.
        returns: [size] what each episode had earned at the checkpoint.
        unplayed: episodes that the run has not seen, for a pool that cannot repeat any.
    """
    saved = ActionLog.from_state(state)
    observations = loaded(state["observations"])

    def lost(envs: Array, reason: str) -> LostEpisodes:
        return LostEpisodes(envs, select(observations, envs), reason)

    everyone = np.arange(pool.size)
    if saved.episodes == pool.action_log.episodes and not state["has_played"]:
        pool.repeat_calls(dict.fromkeys(range(pool.size)))
        return lost(np.zeros(0, int), "")
    if not pool.repeats or saved.episodes.stream != TRAINING:
        restart_episodes(pool, unplayed)
        return lost(everyone, "this simulator cannot repeat an episode")

    pool.reset(saved.episodes)
    pool.failures.clear()
    logged = {}
    for env in range(pool.size):
        actions = saved.actions(env)
        if actions is not None:
            logged[env] = actions
    try:
        earned = _play_again(pool, saved, logged)
    except CoachError as error:  # an action may be illegal in an episode that went another way
        restart_episodes(pool, unplayed)
        last_line = str(error).splitlines()[-1].rstrip(".")
        return lost(everyone, f"playing theirs again failed ({last_line})")

    now = pool.observations(everyone)
    diverged = [
        env
        for env in logged
        if pool.action_log.number(env) != saved.number(env)
        or earned[env] != returns[env]
        or any(now[key][env].tobytes() != observations[key][env].tobytes() for key in now)
    ]
    if pool.failures:
        reason = "a worker failed as it played theirs again"
    elif diverged:
        reason = "the same seed and actions led to another observation or reward"
    else:
        reason = f"theirs had a step under way, or over {MOST_ACTIONS:,} steps"
    pool.repeat_calls(dict.fromkeys(range(pool.size)))
    pool.failures.clear()
    restarted = [env for env in range(pool.size) if env in diverged or env not in logged]
    pool.begin({env: saved.number(env) + 1 for env in restarted})
    return lost(np.array(restarted, int), reason)


def restart_episodes(pool: EnvPool, unplayed: SeedStream) -> None:
    """Begin new episodes in environments that have had all calls of the restored `call_log`."""
    if pool.call_log:
        pool.reset(unplayed)  # a replay that failed may have left steps under way
        pool.repeat_calls(dict.fromkeys(range(pool.size)))
    pool.reset(unplayed)


def _play_again(pool: EnvPool, saved: ActionLog, logged: dict[int, Array]) -> Array:
    """Take each environment's logged actions, and return the [size] rewards that they earn.

    Shorter episodes start later, so that all finish together: in a native batch none could wait.
    """
    earned = np.zeros(pool.size)
    playing: list[int] = []
    longest = max((len(actions) for actions in logged.values()), default=0)
    for steps_left in range(longest, -1, -1):
        starting = [env for env, actions in logged.items() if len(actions) == steps_left]
        pool.repeat_calls({env: (saved.number(env), -1) for env in starting})
        pool.begin({env: saved.number(env) for env in starting})
        playing = sorted(playing + starting)
        if pool.call_log:
            pool.repeat_calls({env: pool.action_log.position(env) for env in playing})
        if pool.failures:  # a replacement worker plays other episodes than the logged ones
            playing = [env for env in playing if pool.action_log.number(env) == saved.number(env)]
        if steps_left and playing:
            pool.send(np.array(playing), np.stack([logged[env][-steps_left] for env in playing]))
            steps = pool.receive()
            earned[steps.envs] += steps.rewards
            playing = steps.envs[~steps.done].tolist()
    return earned
