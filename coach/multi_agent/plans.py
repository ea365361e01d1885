"""Which policies a game has, and which of its agents each plays. Nothing is built here."""

import dataclasses
import fnmatch
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from coach.errors import InputError, did_you_mean
from coach.multi_agent.checks import require_fitting_run, require_seat_agent
from coach.parameters import Preset, stored
from coach.parameters.encoding import encode
from coach.parameters.imports import import_object
from coach.parameters.policies import PolicyEntry, learns, policy_preset
from coach.parameters.validation import validate
from coach.preprocessing.game_interface import GameInterface
from coach.preprocessing.interface import Interface
from coach.runs.reader import MissingAgentError, SavedRun


@dataclass(frozen=True)
class PolicyPlan:
    """One policy of a game: it learns, plays a saved run's weights, or follows a script."""

    name: str
    seats: tuple[int, ...]
    """The seats that it may play. Their spaces are equal."""
    interfaces: tuple[Interface, ...]
    """For each of those, the spaces and the `agent_id` by which it plays there."""
    preset: Preset | None = None
    """The validated single-agent preset of its network. A script has none."""
    source: SavedRun | None = None
    """If it does not learn: the run, as `for_agent` gives it, whose weights it keeps."""
    checkpoint: str = "latest"
    script: Callable[..., Any] | None = None
    """The user's function. A plan with neither this nor a preset plays at random."""

    @property
    def learns(self) -> bool:
        return self.preset is not None and self.source is None

    def to_json(self) -> dict[str, Any]:
        """What `config.json` holds of it, and `SavedRun.for_agent` reads."""
        return {
            "seats": list(self.seats),
            "agent_ids": [each.agent_id for each in self.interfaces],
            "learns": self.learns,
        } | (stored.store(self.preset) if self.preset else {})


@contextmanager
def blaming_policy(name: str) -> Iterator[None]:
    """Put the policy's name in front of any refusal."""
    try:
        yield
    except InputError as error:
        raise InputError(f"For the policy {name!r}: {error}") from error


def plan_policies(
    preset: Preset, game: GameInterface, own_run: SavedRun | None = None
) -> list[PolicyPlan]:
    """The policies of a validated preset, in the order of their first seats.

    Args:
        own_run: the run, if it has been saved. It has copies of the other runs that it plays with.
    """
    entries = preset.policies
    plans = []
    for name, seats in sorted(_assign_seats(entries, game).items(), key=lambda item: item[1]):
        entry = entries.get(name, {})
        plan = PolicyPlan(name, seats, tuple(game.seats[seat] for seat in seats))
        with blaming_policy(name):
            if learns(entry):
                plan = _to_learn(plan, validate(policy_preset(preset, name)), game)
            elif "script" in entry:
                plan = dataclasses.replace(plan, script=script_function(entry["script"]))
            elif own_run and own_run.policy_entries.get(name) == encode(entry, exact=True):
                plan = played_by_run(plan, own_run, "latest", game, preset)
            else:
                run, checkpoint = SavedRun(os.fspath(entry["run"])), entry.get("checkpoint")
                plan = played_by_run(
                    plan, run, checkpoint or "latest", game, preset, entry.get("plays_as")
                )
        plans.append(plan)
    return plans


def played_by_run(
    plan: PolicyPlan,
    run: SavedRun,
    checkpoint: str,
    game: GameInterface,
    preset: Preset,
    plays_as: str | None = None,
) -> PolicyPlan:
    """The plan with a saved run's weights. Each seat plays as the run's agent of its name did.

    Args:
        preset: the game's.
        plays_as: the one agent of the run as which all seats play instead.
    """
    if plays_as or not run.is_game:
        views = [run.for_agent(plays_as) for _ in plan.seats]
    else:
        views = [namesake_in(run, game.agents[seat]) for seat in plan.seats]
    source = views[0]
    if any(view.policy_name != source.policy_name for view in views):
        raise InputError(
            f"Its agents have different policies in {run.path}. Give each an entry of its own, or "
            "name one of that run's agents as 'plays_as'."
        )
    own = validate(source.with_own_embedders(source.preset(with_environment=False)))
    vars(own).update(device=vars(preset)["device"], num_gpus=1, eager=vars(preset)["eager"])
    require_fitting_run(source, own, plan.interfaces[0], preset)
    interfaces = tuple(
        dataclasses.replace(interface, agent_id=view.interface().agent_id)
        for interface, view in zip(plan.interfaces, views, strict=True)
    )
    return dataclasses.replace(
        plan, interfaces=interfaces, preset=own, source=source, checkpoint=checkpoint
    )


def namesake_in(run: SavedRun, agent: str) -> SavedRun:
    """The agent of this name in a game's run, as `SavedRun.for_agent` gives it."""
    try:
        return run.for_agent(agent)
    except MissingAgentError as error:
        raise InputError(
            f"{error} To play {agent!r} with another agent's network, name that one as 'plays_as'."
        ) from error


def _to_learn(plan: PolicyPlan, preset: Preset, game: GameInterface) -> PolicyPlan:
    require_seat_agent(preset, plan.interfaces[0])
    interfaces = plan.interfaces
    if preset.agent.observe_agent_id and len(interfaces) > 1 and not game.is_anonymous:
        interfaces = tuple(
            dataclasses.replace(interface, agent_id=(number, len(plan.seats)))
            for number, interface in enumerate(plan.interfaces)
        )
    return dataclasses.replace(plan, interfaces=interfaces, preset=preset)


def script_function(given: Any) -> Callable[..., Any] | None:
    """The function that an entry's `'script'` is or names, or None for random play."""
    if given == "random":
        return None
    function = import_object(given) if isinstance(given, str) else given
    if not callable(function):
        raise InputError(f"Its script, {given}, is no function.")
    return function  # type: ignore[no-any-return]


def _assign_seats(
    entries: dict[str, dict[str, Any]], game: GameInterface
) -> dict[str, tuple[int, ...]]:
    """The seats of each policy: those of the entries, and one policy for each group of the rest."""
    usual = _name_groups(game, game.groups(), taken=())
    assigned: dict[str, tuple[int, ...]] = {}
    owners: dict[int, str] = {}
    for name, entry in entries.items():
        is_usual = name in usual and "agents" not in entry
        seats = usual[name] if is_usual else _matching_seats(name, entry, game)
        for seat in seats:
            agent, first = game.agents[seat], game.agents[seats[0]]
            if owners.setdefault(seat, name) != name:
                raise InputError(f"The policies {owners[seat]!r} and {name!r} both have {agent!r}.")
            if game.seats[seat] != game.seats[seats[0]]:
                raise InputError(
                    f"policies.{name} has {first!r} and {agent!r}, whose spaces differ. Give each "
                    "a policy of its own."
                )
        assigned[name] = seats
    rest = [tuple(seat for seat in group if seat not in owners) for group in game.groups()]
    return assigned | _name_groups(game, [seats for seats in rest if seats], taken=list(assigned))


def _matching_seats(name: str, entry: PolicyEntry, game: GameInterface) -> tuple[int, ...]:
    """Without `'agents'`, an entry has the agent of its name, or those that add a number to it."""
    if game.is_anonymous:
        raise InputError(
            "This game has no possible_agents, so all its agents share one policy, 'agent'. "
            "policies can have only that entry, without 'agents'."
        )
    given = entry.get("agents", name)
    seats: set[int] = set()
    for pattern in [given] if isinstance(given, str) else given:
        found = {
            seat
            for seat, agent in enumerate(game.agents)
            if pattern in (agent, name_stem(agent)) or fnmatch.fnmatchcase(agent, pattern)
        }
        if not found:
            hint = did_you_mean(pattern, [*game.agents, *map(name_stem, game.agents)])
            raise InputError(
                f"policies.{name} is for {pattern!r}, but the game has no such agent.{hint} Set "
                f"its 'agents' to some of: {', '.join(game.agents[:20])}."
            )
        seats |= found
    return tuple(sorted(seats))


def _name_groups(
    game: GameInterface, groups: Sequence[tuple[int, ...]], taken: Sequence[str]
) -> dict[str, tuple[int, ...]]:
    """Name each group as its agents are named, less their numbers; or else as its first one."""
    stems = [dict.fromkeys(name_stem(game.agents[seat]) for seat in seats) for seats in groups]
    wanted = ["+".join(each) if len(each) <= 3 else "agents" for each in stems]
    named: dict[str, tuple[int, ...]] = {}
    for name, seats in zip(wanted, groups, strict=True):
        if name in taken or wanted.count(name) > 1:
            name = game.agents[seats[0]]
        name = name.replace("/", "_")
        while name in taken or name in named:
            name += "_"
        named[name] = seats
    return named


def name_stem(agent: str) -> str:
    """An agent's name, less the number at its end."""
    return re.sub(r"[-_ ]?\d+$", "", agent) or "agent"
