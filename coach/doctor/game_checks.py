"""Checks of a game of several agents after random play: its rules, and each of its policies."""

import copy
import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from coach.console.console import Console
from coach.console.formats import counted
from coach.doctor.findings import Fault, Note, Remark, about
from coach.doctor.game_play import GameRecord
from coach.doctor.game_rules import IN_THE_GAME
from coach.doctor.observation_checks import check_observation
from coach.doctor.random_play import PlayResult
from coach.doctor.resource_checks import check_memory
from coach.doctor.reward_checks import check_rewards
from coach.env_spec import MASK
from coach.errors import InputError
from coach.multi_agent.plans import PolicyPlan, plan_policies
from coach.parameters import Preset
from coach.training.builder import Builder
from coach.training.games import build_game_agent
from coach.training.resume import ResumeState
from coach.workers.empty_pool import EmptyPool

if TYPE_CHECKING:
    from coach.agents import Agent

MIN_EPISODES = 5
"""Fewer say nothing of who never acts, or of how episodes end."""
_MOST_NAMED = 6


def check_game(played: PlayResult, *, is_complete: bool) -> Iterator[Remark]:
    """Check what random play showed of a game. If that stopped early, only what is certain."""
    game = played.game
    assert game
    yield _describe(game)
    yield from game.faults.values()
    for warning in game.warnings.values():
        fix = f"{IN_THE_GAME}, mend the rewards as that says."
        yield Fault("miscounted-reward", warning, "env.level", fix)
    if not math.isfinite(game.largest_state):
        symptom = f"state() had the value {game.largest_state}, which would end a run."
        yield Fault("not-finite", symptom, "env.level", f"{IN_THE_GAME}, keep it finite.")
    if is_complete and len(played.lengths) >= MIN_EPISODES:
        yield from _check_turns(game)
        yield from _check_endings(game, played.lengths)


def _describe(game: GameRecord) -> Note:
    interface = game.interface
    agents = "its agents" if interface.is_anonymous else counted(len(interface.agents), "agent")
    how = "take turns" if interface.is_turn_based else "act at once"
    masks = "with" if interface.masked else "without"
    return Note(f"It is a game in which {agents} {how}, {masks} action masks.")


def _check_turns(game: GameRecord) -> Iterator[Remark]:
    if game.interface.is_anonymous:
        return
    idle = [seat for seat in range(len(game.interface.agents)) if not game.actions[seat]]
    waiting = [seat for seat in idle if game.present_at_reset[seat] >= MIN_EPISODES]
    if waiting:
        yield Fault(
            "idle-agent",
            f"{_names(game, waiting)} never got to act, though there from the start.",
            "env.level",
            f"{IN_THE_GAME}, end step by setting self.agent_selection to the next agent.",
        )
    if absent := [seat for seat in idle if seat not in waiting]:
        yield Note(f"Of the possible_agents, {_names(game, absent)} never acted in random play.")


def _check_endings(game: GameRecord, lengths: list[int]) -> Iterator[Remark]:
    if not game.num_truncations and min(lengths) == max(lengths) > 1:
        yield Note(
            f"Every episode was terminated after {counted(lengths[0], 'step')}. If that is a time "
            "limit which the agents cannot see, report it as a truncation."
        )


def check_policies(preset: Preset, played: PlayResult, envs: int) -> Iterator[Remark]:
    """Build a game's policies as a run would, and check the inputs and rewards of each."""
    game = played.game
    assert game
    try:
        agents = _learners(preset, played, envs)
    except InputError as error:
        fix = "Change policies or agent.type, or what that names."
        yield Fault("unfit-agent", str(error), "policies", fix)
        agents = {}
    try:
        plans = [plan for plan in plan_policies(preset, game.interface) if plan.learns]
    except InputError:  # which has just been reported
        return
    has_opponents = preset.self_play_copies or preset.evaluation_opponents
    for plan in plans:
        yield Note(f"The policy {plan.name!r} plays {_names(game, plan.seats)}.")
        for remark in _check_policy(plan, played, agents.get(plan.name)):
            yield about(plan.name, remark) if len(plans) > 1 else remark
        if len(plan.seats) == len(game.rewards) and _is_zero_sum(game) and not has_opponents:
            yield Note(
                "The game is zero-sum and one policy plays all sides, so its return in training is "
                "always 0. To see progress, set self_play_copies or evaluation_opponents."
            )
    if agents:
        yield from check_memory(preset, played, list(agents.values()))


def _learners(preset: Preset, played: PlayResult, envs: int) -> dict[str, "Agent"]:
    assert played.game
    assert played.env_spec
    on_cpu = copy.deepcopy(preset)
    on_cpu.device = "cpu"  # a broken GPU could abort this process
    on_cpu.num_gpus = 1
    pool = EmptyPool(played.game.interface, played.env_spec)
    pool.size = envs
    console = Console(quiet=True)
    start = ResumeState(on_cpu, None, console)
    return build_game_agent(Builder(on_cpu, console, 0), pool, start).learners


def _check_policy(plan: PolicyPlan, played: PlayResult, agent: "Agent | None") -> Iterator[Remark]:
    game, preset, interface = played.game, plan.preset, plan.interfaces[0]
    assert game
    assert preset
    _, _, spec = interface.translators(preset.env, preset.rescaling_interpolation_type)
    group = next(i for i, seats in enumerate(game.interface.groups()) if plan.seats[0] in seats)
    for stats in game.observation_stats[group]:
        if stats.name != MASK:
            part, is_labels = spec.inputs[stats.name], stats.name in interface.label_images
            yield from check_observation(preset, stats, part, is_labels=is_labels, is_padded=True)
    rewards = [reward for seat in plan.seats for reward in game.rewards[seat]]
    own = dataclasses.replace(played, rewards=rewards, lengths=[1] * len(rewards))
    yield from check_rewards(preset, own, learned_from=bool(agent and agent.uses_rewards))


def _is_zero_sum(game: GameRecord) -> bool:
    rewards = [reward for own in game.rewards for reward in own]
    size = sum(map(abs, rewards))
    return size > 0 and abs(sum(rewards)) < 0.01 * size  # the last episode may be unfinished


def _names(game: GameRecord, seats: Sequence[int]) -> str:
    if game.interface.is_anonymous:
        return "every agent"
    names = [game.interface.agents[seat] for seat in seats]
    if rest := names[_MOST_NAMED:]:
        names[_MOST_NAMED:] = [f"and {len(rest)} more"]
    return ", ".join(names)
