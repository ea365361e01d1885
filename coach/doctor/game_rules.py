"""Watching a PettingZoo game for breaches of its interface that training would not stop at."""

from collections.abc import Hashable, Mapping
from typing import Any

from coach.doctor.findings import Fault
from coach.env_spec import MASK
from coach.parameters.kinds import is_turn_based

IN_THE_GAME = "In the game that env.level names"
_OTHER_NAMES_OF_MASKS = (
    *("mask", "masks", "action_masks", "legal_moves", "legal_actions", "legal_action_mask"),
    *("valid_actions", "avail_actions", "available_actions"),
)


class WatchedGame:
    """Stands in for a PettingZoo game, and notes the first fault of each kind in `faults`."""

    def __init__(self, game: Any, faults: dict[str, Fault]) -> None:
        self._game = game
        self._faults = faults
        self._is_turn_based = is_turn_based(game)
        self._possible_agents = list(getattr(game, "possible_agents", ()))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._game, name)

    def reset(self, seed: int | None = None) -> Any:
        self._check_possible_agents()
        answer = self._game.reset(seed=seed)
        if not self._is_turn_based and _are_dicts(answer, 2):
            observations, infos = answer
            for agent in self._game.agents:
                self._check_mask_name(observations.get(agent), infos.get(agent))
        return answer

    def last(self) -> Any:
        answer = self._game.last()
        observation, *_, info = answer
        self._check_mask_name(observation, info)
        return answer

    def step(self, action: Any) -> Any:
        answer = self._game.step(action)
        if not self._is_turn_based and _are_dicts(answer, 5):
            self._check_entries(list(action), *answer[:4])
        return answer

    def _note(self, kind: str, symptom: str, fix: str) -> None:
        self._faults.setdefault(kind, Fault(kind, symptom, "env.level", f"{IN_THE_GAME}, {fix}"))

    def _check_possible_agents(self) -> None:
        now = list(getattr(self._game, "possible_agents", ()))
        if lost := [agent for agent in self._possible_agents if agent not in now]:
            self._note(
                "shared-agent-list",
                f"{lost[0]!r} has gone from possible_agents, so no later episode has it.",
                "have reset copy the list: self.agents = self.possible_agents[:].",
            )

    def _check_entries(self, acted: list[Hashable], *dicts: Mapping[Any, Any]) -> None:
        """A dict may leave out a reward of 0 or a flag that is off, but not misname its agent."""
        observations, *others = dicts
        known = {*self._possible_agents, *acted, *self._game.agents}
        for name, entries in zip(("rewards", "terminations", "truncations"), others, strict=True):
            strangers = [key for key in entries if key not in known]
            missing = [agent for agent in acted if agent not in entries]
            if strangers and missing and self._possible_agents:
                self._note(
                    "misnamed-agent",
                    f"step's {name} have the key {strangers[0]!r}, which is no agent and is "
                    f"ignored. They have no entry for {missing[0]!r}.",
                    f"give {name} an entry for each agent that has acted, under its name.",
                )
        if unseeing := [agent for agent in self._game.agents if agent not in observations]:
            self._note(
                "missing-observation",
                f"step gave no observation for {unseeing[0]!r}, which so acts on an old one.",
                "return an observation for each of self.agents. If they take turns, make it an "
                "AECEnv.",
            )

    def _check_mask_name(self, observation: Any, info: Any) -> None:
        places = {"observation": observation, "info": info}
        dicts = {place: each for place, each in places.items() if isinstance(each, Mapping)}
        if any(MASK in each for each in dicts.values()):
            return
        for place, entries in dicts.items():
            for name in _OTHER_NAMES_OF_MASKS:
                if name in entries and (
                    not name.startswith("mask") or self._fits_actions(entries[name])
                ):
                    self._note(
                        "unused-mask",
                        f"An agent's {place} has {name!r}, but only {MASK!r} limits its actions.",
                        f"call it {MASK!r}, with a 1 for each legal action and a 0 for the others.",
                    )

    def _fits_actions(self, mask: Any) -> bool:
        """Whether it is as long as some agent has actions, and so no mask of something else."""
        counts = {getattr(self._game.action_space(each), "n", None) for each in self._game.agents}
        try:
            return len(mask) in counts
        except TypeError:
            return False


def _are_dicts(answer: Any, count: int) -> bool:
    """If not, `GameEnv` says what is wrong."""
    is_complete = isinstance(answer, tuple | list) and len(answer) == count
    return is_complete and all(isinstance(each, Mapping) for each in answer)
