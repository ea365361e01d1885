"""Dataset aggregation, or DAgger (Ross, Gordon and Bagnell, 2011, arXiv:1011.0686)."""

import numpy as np

from coach.agents.offline.imitation import BCAgent
from coach.env_spec import AUTOPILOT_ACTION, Array, Arrays
from coach.exploration.policies import LinearDecay
from coach.learning.compiled_step import Metrics
from coach.parameters import DAgger


class DAggerAgent(BCAgent):
    """Cloning of the environment's autopilot, in the states that the learner itself reaches.

    A clone errs, and then meets states that no demonstration showed. So here the learner acts, the
    autopilot labels each state with its own action, and training goes on with all labels so far.
    """

    params: DAgger

    def act(self, envs: Array, observations: Arrays) -> Array:
        """Store the autopilot's action. Carry it out with the chance β, or else the learner's."""
        labels = observations[AUTOPILOT_ACTION]
        decision = self.actor.act(envs, observations)
        self.memory.begin(envs, decision | {"action": labels})
        autopilot_acts = self.random.random(len(envs)) < self.autopilot_share()
        return np.where(autopilot_acts[:, np.newaxis], labels, decision["action"])

    def autopilot_share(self) -> float:
        """The paper's β: 1 during the heat-up, and then a falling line."""
        params, steps = self.params, self.steps - self.memory.heatup_steps
        schedule = LinearDecay(
            params.initial_autopilot_share,
            params.final_autopilot_share,
            params.autopilot_share_decay_steps,
        )
        return 1.0 if steps < 0 else schedule(steps)

    def learn(self) -> Metrics | None:
        metrics = super().learn()
        return None if metrics is None else metrics | {"autopilot_share": self.autopilot_share()}
