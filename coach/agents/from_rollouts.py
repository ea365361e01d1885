"""Learning from the newest steps, once the schedule has a rollout of them."""

from abc import abstractmethod

from coach.agents.agent import Agent
from coach.agents.schedules import FragmentSchedule, OnPolicySchedule, Schedule
from coach.env_spec import Arrays
from coach.memories.fragments import Rollout
from coach.networks.learner import Signals


class FromRollouts(Agent):
    """Gives an agent without a replay its `learn`. It says how a rollout becomes a batch."""

    schedule: OnPolicySchedule

    @abstractmethod
    def prepare(self, rollout: Rollout) -> tuple[Arrays, Signals]:
        """The rollout's steps with their targets, and scalars to log."""

    def make_schedule(self) -> Schedule:
        return FragmentSchedule(self.preset, self.envs)

    def learn(self) -> Signals | None:
        if (rollout := self.schedule.take()) is None:
            return None
        signals = self.learn_from(rollout) | self.action_signals(rollout.steps["action"])
        self.network.observe(rollout.steps)
        self.anneal()
        return signals

    def learn_from(self, rollout: Rollout) -> Signals:
        batch, signals = self.prepare(rollout)
        minibatches = self.schedule.minibatches(rollout, self.random)
        return signals | self.learner.update(self.loss, batch, minibatches)

    def warm_up(self) -> None:
        self.anneal()
        self.learner.compile(self.loss, self.prepare(self.blank_rollout())[0])
