"""Who plays against whom in self-play: the game's sides, and the evaluation's opponents."""

import dataclasses
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from coach.errors import InputError
from coach.multi_agent.plans import PolicyPlan, name_stem, played_by_run, script_function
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
    """By name, an evaluation's opponent in the seats of each of `policies`."""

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
            opponents[name] = tuple(
                _opponent(name, entry, plan, game, preset, own_run) for plan in learning
            )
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
    replaced: PolicyPlan,
    game: GameInterface,
    preset: Preset,
    own_run: SavedRun | None,
) -> PolicyPlan:
    """An opponent in one policy's seats. The slash keeps its name apart from any policy's."""
    interfaces = tuple(game.seats[seat] for seat in replaced.seats)
    plan = PolicyPlan(f"{replaced.name}/opponent/{name}", replaced.seats, interfaces)
    if "script" in entry:
        return dataclasses.replace(plan, script=script_function(entry["script"]))
    folder = os.fspath(entry["run"])
    if own_run and not os.path.exists(folder):  # noqa: PTH110
        folder = own_run.relocation.locate(folder)
    checkpoint = entry.get("checkpoint", "latest")
    return played_by_run(plan, SavedRun(folder), checkpoint, game, preset, entry.get("plays_as"))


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
