"""Who plays against whom in self-play: the game's sides, and the evaluation's opponents."""

import dataclasses
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from coach.errors import InputError
from coach.multi_agent.plans import (
    PolicyPlan,
    name_stem,
    namesake_in,
    played_by_run,
    script_function,
)
from coach.parameters import VDN, Preset
from coach.parameters.policies import PolicyEntry
from coach.preprocessing.game_interface import GameInterface
from coach.runs.reader import SavedRun

RANDOM_OPPONENT = {"random": {"script": "random"}}
"""The `evaluation_opponents` of self-play, where the preset names none."""


@dataclass(frozen=True)
class Contest:
    """The sides that learning policies play, and who may take the other sides from them."""

    policies: tuple[PolicyPlan, ...]
    """The policies that learn, or that did in a saved run."""
    sides: dict[str, tuple[int, ...]]
    """By name, the seats that win or lose together. There are two sides or more."""
    opponents: dict[str, tuple[PolicyPlan, ...]]
    """By name, an evaluation's opponent: the plans that together fill the seats of `policies`."""

    def opponent_plans(self) -> Iterator[PolicyPlan]:
        for plans in self.opponents.values():
            yield from plans

    @property
    def num_pairings(self) -> int:
        """The episodes that it takes to meet each opponent from each side."""
        return len(self.opponents) * len(self.sides)


def plan_contest(
    preset: Preset,
    game: GameInterface,
    plans: Sequence[PolicyPlan],
    own_run: SavedRun | None,
    *,
    training: bool,
) -> Contest | None:
    """The contest of a preset with `self_play_copies` or `evaluation_opponents`, or else None.

    Args:
        own_run: the run, if it has been saved. Its opponents' folders may have moved with it.
        training: False for a saved run, where `policies` may have given the other sides away.
    """
    has_copies, named = preset.self_play_copies > 0, preset.evaluation_opponents
    if training and own_run:
        _require_same_pool_size(preset, own_run)
    if not (has_copies or named):
        return None
    field = "self_play_copies" if has_copies else "evaluation_opponents"
    if game.is_anonymous:
        raise InputError(f"{field} needs to know the game's sides. Give it possible_agents.")
    learning = tuple(plan for plan in plans if plan.learns)
    sides = find_sides(game.agents, sorted(seat for plan in learning for seat in plan.seats))
    if len(sides) < 2:
        if not training:
            return None
        raise InputError(
            f"{field} needs two or more agents that learn, to seat against each other. This game "
            f"has only {', '.join(map(repr, sides))}."
        )
    if training and has_copies:
        _require_teams_on_one_side(learning, sides)
    opponents = {}
    for name, entry in (named or RANDOM_OPPONENT).items():
        try:
            opponents[name] = _opponent(name, entry, learning, game, preset, own_run)
        except InputError as error:
            raise InputError(f"For evaluation_opponents.{name}: {error}") from error
    return Contest(learning, sides, opponents)


def find_sides(agents: Sequence[str], seats: Sequence[int]) -> dict[str, tuple[int, ...]]:
    """Agents whose names differ only in a number are one side. If all do, each is its own."""
    teams: dict[str, list[int]] = {}
    for seat in seats:
        teams.setdefault(name_stem(agents[seat]), []).append(seat)
    if len(teams) == 1:
        return {agents[seat]: (seat,) for seat in seats}
    return {name: tuple(members) for name, members in teams.items()}


def _opponent(
    name: str,
    entry: PolicyEntry,
    replaced: Sequence[PolicyPlan],
    game: GameInterface,
    preset: Preset,
    own_run: SavedRun | None,
) -> tuple[PolicyPlan, ...]:
    """The plans by which an entry of `evaluation_opponents` fills the seats of these policies."""

    def plan_for(seats: tuple[int, ...]) -> PolicyPlan:
        interfaces = tuple(game.seats[seat] for seat in seats)
        return PolicyPlan(f"opponent/{name}/{game.agents[seats[0]]}", seats, interfaces)

    groups = [plan.seats for plan in replaced]
    if "script" in entry:
        script = script_function(entry["script"])
        return tuple(dataclasses.replace(plan_for(seats), script=script) for seats in groups)
    folder = os.fspath(entry["run"])
    if own_run and not os.path.exists(folder):  # noqa: PTH110
        folder = own_run.relocation.locate(folder)
    run = SavedRun(folder)
    checkpoint, plays_as = entry.get("checkpoint", "latest"), entry.get("plays_as")
    if run.is_game and not plays_as:
        groups = [part for seats in groups for part in _split_by_policy(seats, game, run)]
    return tuple(
        played_by_run(plan_for(seats), run, checkpoint, game, preset, plays_as) for seats in groups
    )


def _split_by_policy(
    seats: Sequence[int], game: GameInterface, run: SavedRun
) -> list[tuple[int, ...]]:
    """Group these seats by the policy that their agents had in a saved run."""
    groups: dict[str | None, list[int]] = {}
    for seat in seats:
        groups.setdefault(namesake_in(run, game.agents[seat]).policy_name, []).append(seat)
    return [tuple(group) for group in groups.values()]


def _require_teams_on_one_side(
    plans: Sequence[PolicyPlan], sides: dict[str, tuple[int, ...]]
) -> None:
    """VDN and QMIX add up the rewards of a policy's agents, so those cannot be rivals."""
    for plan in plans:
        its_sides = [name for name, seats in sides.items() if set(seats) & set(plan.seats)]
        if plan.preset and isinstance(plan.preset.agent, VDN) and len(its_sides) > 1:
            raise InputError(
                f"The policy {plan.name!r} is one team of VDN or QMIX, but self-play seats "
                f"{its_sides[0]!r} against {its_sides[1]!r}. Give each side an entry in `policies`."
            )


def _require_same_pool_size(preset: Preset, resumed: SavedRun) -> None:
    before = resumed.config["preset"].get("self_play_copies", 0)
    if before != preset.self_play_copies:
        raise InputError(
            f"The run has self_play_copies = {before}, and cannot go on with "
            f"{preset.self_play_copies}. Start a new run from its weights, with -crd in place of "
            "--resume."
        )
