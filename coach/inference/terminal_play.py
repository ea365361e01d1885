"""`coach --play -crd RUN`: a person plays a turn-based game against a run, in the terminal."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from gymnasium import spaces

from coach.console.formats import named_numbers
from coach.console.heartbeat import heartbeat, phase
from coach.env_spec import MASK
from coach.errors import CoachError, InputError, did_you_mean
from coach.exploration.policies import random_actions
from coach.human.board_text import OTHER_MARK, OWN_MARK, has_marks, observation_as_text
from coach.human.prompts import ask
from coach.inference.policy import load_policy
from coach.parameters import Preset
from coach.parameters.environments import for_evaluation
from coach.policy import Policy
from coach.preprocessing.actions import ActionCodec
from coach.preprocessing.game_interface import GameInterface
from coach.preprocessing.game_observer import Turn
from coach.runs.checkpoints import Checkpoint
from coach.runs.reader import SavedRun
from coach.workers import drawing
from coach.workers.boundary.failures import explain_failure
from coach.workers.boundary.making import make_envs
from coach.workers.env_groups import find_simulator
from coach.workers.games.game_envs import GameEnvs, game_inside

_MOST_MOVES_LISTED = 200


class Match:
    """Some games between a person in one seat, and a run's policies in the others.

    Args:
        preset: validated. It gives the environment, as an evaluation would have it.
        seed: of the games and of the policies.
        closing: closes the game.
        own_preset: whether the policies are built from `preset`, and not from what the run stored.
    """

    def __init__(
        self,
        saved: SavedRun,
        checkpoint: str,
        preset: Preset,
        seed: int,
        closing: ExitStack,
        *,
        own_preset: bool,
    ) -> None:
        game = saved.stored_interface()
        if not (isinstance(game, GameInterface) and game.is_turn_based):
            what = "a game whose agents act at once" if saved.is_game else "a single agent"
            raise InputError(
                f"--play with -crd needs the run of a turn-based game, and {saved.path} is of "
                f"{what}. To watch it: coach --evaluate -crd FOLDER -r"
            )
        Checkpoint.read(saved.path, checkpoint)  # so that a bad one is refused before any question
        self._saved = saved
        self._checkpoint = checkpoint
        self._preset = preset
        self._own_preset = own_preset
        self._game = game
        self._random = np.random.default_rng(seed)
        self._policies: dict[int, Policy] = {}
        self._scripted = set(range(len(game.agents)))
        """The seats that no network has played."""
        for policy in saved.policies.values():
            if "preset" in policy:
                self._scripted -= set(policy["seats"])
        self._seat = 0
        self._moves = range(0)
        self._move_names: dict[int, str] = {}
        self.results: list[dict[str, float]] = []
        """For each finished game, the return of each agent."""
        self._games = self._open_game(closing)
        self._env = self._games.envs[0]

    def _open_game(self, closing: ExitStack) -> GameEnvs:
        simulator = find_simulator(for_evaluation(self._preset.env))
        with _explaining_failures():
            envs = make_envs(simulator, range(1), closing, takes_games=True)
            if game_inside(envs[0]):
                games = GameEnvs(simulator, envs, with_state=False)
                games.reset(0, seed=0)
                found = games.interface()
                if (found.agents, found.seats) == (self._game.agents, self._game.seats):
                    return games
        raise InputError(f"This level has other agents or spaces than {self._saved.path} had.")

    @property
    def person(self) -> str:
        """The name of the agent that the person plays."""
        return self._game.agents[self._seat]

    def take_seat(self, agent: str | None) -> None:
        """Seat the person as this agent. Without one, ask them if there is a choice."""
        agents = self._game.agents
        networks = set(range(len(agents))) - self._scripted
        free = [name for seat, name in enumerate(agents) if networks - {seat}]
        if not free:
            raise InputError("The game has only one agent, so there is nobody to play against.")
        offer = f"Choose from: {', '.join(free[:20])}."
        if agent is None and (len(free) == 1 or self._game.is_anonymous):
            agent = free[0]
        elif agent is None:
            print(f"Seats: {', '.join(free[:20])}.")
            agent = ask("Your seat: ", _with_short_names(free), offer)
        elif agent not in agents:
            raise InputError(f"The game has no {agent!r}.{did_you_mean(agent, free)} {offer}")
        elif agent not in free:
            raise InputError(f"Only {agent!r} has a network in this run, to play against. {offer}")
        self._seat = agents.index(agent)
        space = self._game.seats[self._seat].action_space
        if not isinstance(space, spaces.Discrete):
            raise InputError(f"Typed moves need a Discrete space, and {agent!r} acts in {space}.")
        self._moves = range(int(space.start), int(space.start + space.n))
        names = drawing.describe(self._env).action_names
        if len(names) == len(self._moves):
            self._move_names = dict(zip(self._moves, names, strict=True))
        if at_random := sorted(self._scripted - {self._seat}):
            names_of_seats = ", ".join(agents[seat] for seat in at_random)
            print(f"The run has no network for {names_of_seats}, whose moves are random here.")

    def play_game(self) -> None:
        """Play one game, and add it to `results`."""
        returns: dict[str, float] = {}
        seen = None
        with _explaining_failures():
            observation, _ = self._games.reset(0, int(self._random.integers(2**31)))
        while True:
            mover = None
            for turn in observation.turns:
                name = self._game.agents[turn.seat]
                returns[name] = returns.get(name, 0.0) + turn.reward
                if turn.seat == self._seat and turn.observation is not None:
                    seen = copy.deepcopy(turn.observation)  # the game may reuse its array
                if not turn.has_left:
                    mover = turn
            if mover is None:
                break
            actions: list[Any] = [None] * len(self._game.agents)
            if mover.seat == self._seat:
                actions[mover.seat] = self._ask_person(mover, seen)
            else:
                actions[mover.seat] = self._ask_opponent(mover)
            with _explaining_failures():
                observation = self._games.step(0, actions)[0]
        self._show(seen, legal=[])
        returns = {name: returns[name] for name in self._game.agents if name in returns}
        print(f"{_VERDICTS[verdict(returns, self.person)]} Returns: {named_numbers(returns)}.")
        self.results.append(returns)

    def _ask_person(self, turn: Turn, seen: Any) -> int:
        flags = self._flat_mask(turn)
        legal = [move for move, is_legal in zip(self._moves, flags, strict=True) if is_legal]
        self._show(seen, legal, with_legend=turn.is_first)
        labels = [self._label(move) for move in legal]
        if len(labels) > _MOST_MOVES_LISTED:
            labels[_MOST_MOVES_LISTED - 1 : -1] = ["…"]
        offer = f"Legal moves: {', '.join(labels)}."
        print(offer)
        choices = {name: move for move, name in self._move_names.items() if move in legal}
        return ask("Your move: ", choices | {str(move): move for move in legal}, offer)

    def _ask_opponent(self, turn: Turn) -> Any:
        interface = self._game.seats[turn.seat]
        if turn.seat in self._scripted:
            preset = self._preset
            _, codec, spec = interface.translators(preset.env, preset.rescaling_interpolation_type)
            legal = self._flat_mask(turn)[np.newaxis] if spec.masked else None
            action = codec.decode(random_actions(spec, 1, legal, self._random))[0]
        else:
            policy = self._policy(turn.seat)
            if turn.is_first:
                policy.reset()
            action = policy.act(turn.observation, turn.mask if interface.masked else None)
        # Where turns only stand for moves that are made at once, telling would be cheating.
        if not self._env.metadata.get("is_parallelizable"):
            is_like_own = interface.action_space == self._game.seats[self._seat].action_space
            label = self._label(int(action)) if is_like_own else action
            print(f"{self._game.agents[turn.seat]} plays {label}.")
        return action

    def _policy(self, seat: int) -> Policy:
        if seat not in self._policies:
            with heartbeat(), phase("Loading the policy"):
                self._policies[seat] = load_policy(
                    self._saved.path,
                    self._checkpoint,
                    agent=self._game.agents[seat],
                    preset=self._preset if self._own_preset else None,
                    seed=int(self._random.integers(2**31)),
                )
        return self._policies[seat]

    def _flat_mask(self, turn: Turn) -> Any:
        interface = self._game.seats[turn.seat]
        mask = turn.mask
        if mask is None and interface.masked and isinstance(turn.observation, Mapping):
            mask = turn.observation.get(MASK)
        return ActionCodec(interface.action_space).flatten_mask(mask)

    def _label(self, move: int) -> str:
        return f"{move} ({self._move_names[move]})" if self._move_names else str(move)

    def _show(self, seen: Any, legal: list[int], *, with_legend: bool = False) -> None:
        """Print the game's own text, or else what the person's agent has last seen."""
        text = drawing.draw_as_text(self._env)
        if text is None and seen is not None:
            text = observation_as_text(seen, self._moves, legal)
            if with_legend and has_marks(seen):
                print(f"You are {OWN_MARK}, and your opponent is {OTHER_MARK}.")
        if text is not None:
            print(f"\n{text.rstrip()}\n")


_VERDICTS = {"won": "You win.", "lost": "You lose.", "drawn": "A draw.", None: "The game is over."}


def verdict(returns: Mapping[str, float], person: str) -> str | None:
    """`'won'`, `'lost'` or `'drawn'` by the returns. None if all earned the same, and not 0."""
    own = returns.get(person, 0.0)
    others = [value for name, value in returns.items() if name != person]
    if not others or (own != 0 and all(value == own for value in others)):
        return None
    if own == max(others):
        return "drawn"
    return "won" if own > max(others) else "lost"


def _with_short_names(agents: list[str]) -> dict[str, str]:
    """Each agent by its name, and by the number that ends it, if no other has that one."""
    endings = [agent.rpartition("_")[2] for agent in agents]
    pairs = zip(endings, agents, strict=True)
    short = {ending: agent for ending, agent in pairs if endings.count(ending) == 1}
    return short | {agent: agent for agent in agents}


@contextmanager
def _explaining_failures() -> Iterator[None]:
    try:
        yield
    except CoachError:
        raise
    except Exception as error:
        raise explain_failure("a game against you", error) from error
