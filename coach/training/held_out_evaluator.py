"""The evaluations of a run without an environment: estimates from held-out episodes."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from coach.console.console import Console
from coach.console.heartbeat import phase
from coach.demonstrations.reader import Demonstrations
from coach.errors import InputError
from coach.judging import Judge
from coach.memories.dataset_split import split_episodes
from coach.runs.metric import EvaluationMetric
from coach.training.evaluator import Evaluation
from coach.training.trainee import Trainee
from coach.visualization.visualizer import Visualizer
from coach.visualization.watcher import EpisodeWatcher

if TYPE_CHECKING:
    from coach.agents import Agent


class HeldOutEvaluator:
    """An `Evaluator` that needs no environment. An evaluation's one return is the judge's estimate.

    Raises:
        InputError: if the preset wants evaluations, and holds no episode out for them.
    """

    borrows_envs = False

    def __init__(self, agent: "Agent", dataset: Demonstrations, console: Console) -> None:
        preset = agent.preset
        self.episodes = preset.evaluation_episodes
        """If this is 0, the run makes no evaluations."""
        self._agent = agent
        self._console = console
        if not self.episodes:
            return
        if not EvaluationMetric.parse(preset.evaluation_metric).is_return:
            raise InputError(
                f"evaluation_metric is {preset.evaluation_metric!r}, but without an environment "
                "only the return can be estimated. Leave it at 'return'."
            )
        _, held_out = split_episodes(preset, len(dataset))
        if not held_out.size:
            raise InputError(
                "A run without an environment is judged on held-out episodes, so it needs a "
                "dataset of two or more, and agent.held_out_share above 0. To train without any "
                "evaluation, set evaluation_episodes to 0."
            )
        with phase("Reading the held-out episodes"):
            self._judge = Judge(dataset, agent.env_spec, held_out)
        console.say(
            f"There is no environment. Evaluations are estimates from {len(held_out):,} of the "
            "episodes, which are held out."
        )

    def prepare(self, stream: int) -> None:
        """There are no environments to start."""

    def evaluate(
        self,
        agent: Trainee,
        stream: int,
        watchers: Sequence[EpisodeWatcher] = (),
        *,
        should_stop: Callable[[], bool] = lambda: False,
        repeats: int = 1,
    ) -> Evaluation | None:
        """Estimate the policy's return."""
        if should_stop():
            return None
        with phase("Estimating the return"):
            return Evaluation([self._judge.estimate(self._agent)])

    def report_final(self, visualizer: Visualizer) -> dict[str, Any]:
        """Print all the estimates with their intervals and warnings, and return them as data."""
        with phase("Estimating the return"):
            judgement = self._judge.report(self._agent)
        for line in dataclasses.replace(judgement, warnings=()).lines():
            self._console.say(line)
        for warning in judgement.warnings:
            self._console.warn(warning)
        return {"estimates": judgement.to_json()}

    def close(self) -> None:
        """There is nothing to close."""
