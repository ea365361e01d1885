"""Building the policies of a game of several agents, for training and for a saved run."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING

from coach.console.heartbeat import phase
from coach.errors import InputError
from coach.game_spec import GameSpec
from coach.multi_agent.checks import require_game_preset
from coach.multi_agent.game_agent import GameAgent, GamePolicies
from coach.multi_agent.plans import PolicyPlan, blaming_policy, plan_policies, played_by_run
from coach.multi_agent.self_play.agent import SelfPlayAgent
from coach.multi_agent.self_play.contest import Contest, plan_contest
from coach.multi_agent.teams import require_teams, with_central_state
from coach.preprocessing.game_interface import GameInterface
from coach.runs.checkpoints import Checkpoint
from coach.runs.reader import SavedRun
from coach.training import sizes
from coach.training.builder import Builder, check_agent_parts, load_tensorflow
from coach.training.resume import ResumeState
from coach.workers.pool import EnvPool
from coach.workers.seeds import AGENT, derive_seed

if TYPE_CHECKING:
    from coach.agents import Agent


def build_game_agent(builder: Builder, pool: EnvPool, start: ResumeState) -> GameAgent:
    """The policies that train in a pool of games, each with its first weights, and compiled."""
    game, spec = _game_of(pool)
    require_game_preset(builder.preset)
    plans = plan_policies(builder.preset, game, start.own_run)
    if not any(plan.learns for plan in plans):
        raise InputError("Every agent has a 'run' or a 'script' in policies, so nothing learns.")
    require_teams(plans, game, builder.preset)
    if start.own_run:
        _require_same_policies(plans, start.own_run)
    contest = plan_contest(builder.preset, game, plans, start.own_run, training=True)
    if contest and 0 < builder.preset.evaluation_episodes < contest.num_pairings:
        builder.console.warn(
            f"An evaluation needs {contest.num_pairings} episodes to meet each opponent from each "
            f"side, but evaluation_episodes is {builder.preset.evaluation_episodes}."
        )
    agents: dict[str, Agent] = {}
    scales: dict[str, float | None] = {}
    for index, plan in enumerate(plans):
        with blaming_policy(plan.name):
            if plan.learns:
                agents[plan.name] = _learning_agent(builder, plan, index, pool, start)
            elif plan.source:
                agents[plan.name], scales[plan.name] = _fixed_agent(builder, plan)
    seed = derive_seed(builder.seed, AGENT)
    return _game_agent(builder, spec, GamePolicies(plans, agents, scales), contest, pool.size, seed)


def load_game_agent(builder: Builder, pool: EnvPool, saved: SavedRun, checkpoint: str) -> GameAgent:
    """A saved run's policies, to be evaluated. `policies` may give some seats to other players."""
    game, spec = _game_of(pool)
    require_game_preset(builder.preset)
    plans = plan_policies(builder.preset, game, saved)
    contest = plan_contest(builder.preset, game, plans, saved, training=False)
    agents: dict[str, Agent] = {}
    scales: dict[str, float | None] = {}
    for index, planned in enumerate(plans):
        with blaming_policy(planned.name):
            plan = planned
            if planned.learns:
                plan = played_by_run(planned, saved, checkpoint, game, builder.preset)
                if plan.source and plan.source.policy_name == plan.name:  # it takes any changes
                    plan = dataclasses.replace(plan, preset=planned.preset)
            if plan.source:
                agents[plan.name], scales[plan.name] = _fixed_agent(builder, plan)
            plans[index] = plan
    return _game_agent(builder, spec, GamePolicies(plans, agents, scales), contest, envs=1, seed=0)


def _game_agent(
    builder: Builder,
    spec: GameSpec,
    policies: GamePolicies,
    contest: Contest | None,
    envs: int,
    seed: int,
) -> GameAgent:
    """A `GameAgent` of these policies; with a contest, one for self-play."""
    if contest is None:
        return GameAgent(builder.preset, spec, policies, envs, seed)
    saved_runs = [plan for plan in contest.opponent_plans() if plan.source]
    opponents = {plan.name: _fixed_agent(builder, plan)[0] for plan in saved_runs}
    return SelfPlayAgent(builder.preset, spec, policies, envs, seed, contest, opponents)


def _game_of(pool: EnvPool) -> tuple[GameInterface, GameSpec]:
    if not (isinstance(pool.interface, GameInterface) and isinstance(pool.env_spec, GameSpec)):
        raise InputError("The run is of a game of several agents, and this level has one agent.")
    return pool.interface, pool.env_spec


def _learning_agent(
    builder: Builder, plan: PolicyPlan, index: int, pool: EnvPool, start: ResumeState
) -> "Agent":
    assert plan.preset
    check_agent_parts(plan.preset)
    sizes.check_training_limits(plan.preset)
    own_start = start.for_policy(plan.name)
    load_tensorflow()
    with phase("Building the networks"):
        agent = _agent(builder, plan, pool.size * len(plan.seats), index, _game_of(pool)[1])
        own_start.load_weights(agent)
        sizes.check_agent(agent)
    with phase("Compiling the networks"), agent.placement.scope():
        agent.compile_training()
    own_start.load_other_networks(agent)
    return agent


def _fixed_agent(builder: Builder, plan: PolicyPlan) -> tuple["Agent", float | None]:
    """An agent with a saved run's weights, and the `return_scale` that was saved with them."""
    assert plan.source
    checkpoint = Checkpoint.read(plan.source.path, plan.checkpoint, warn=builder.console.warn)
    load_tensorflow()
    with phase("Building the networks"):
        agent = _agent(builder, plan, rows=1, index=0)
        own = checkpoint.of_policy(plan.source.policy_name)
        own.load_into(agent.network)
    return agent, own.return_scale


def _agent(
    builder: Builder, plan: PolicyPlan, rows: int, index: int, trains_in: GameSpec | None = None
) -> "Agent":
    preset = plan.preset
    assert preset
    _, _, env_spec = plan.interfaces[0].translators(preset.env, preset.rescaling_interpolation_type)
    env_spec = dataclasses.replace(env_spec, can_wait=False)
    if trains_in:
        env_spec = with_central_state(env_spec, trains_in, plan)
    seed = derive_seed(builder.seed, AGENT, index)
    return builder.agent(env_spec, rows, trains=plan.learns, preset=preset, seed=seed)


def _require_same_policies(plans: Sequence[PolicyPlan], resumed: SavedRun) -> None:
    """A checkpoint has the weights and the state of exactly the policies that the run had."""
    before = {
        name: (policy["seats"], policy["learns"], "preset" in policy)
        for name, policy in resumed.policies.items()
    }
    now = {plan.name: (list(plan.seats), plan.learns, bool(plan.preset)) for plan in plans}
    has_other_run = any(plan.source and plan.source.path != resumed.path for plan in plans)
    if before != now or has_other_run:
        raise InputError(
            "The run had other agents, or other policies for them, and cannot go on with these. "
            "Start a new run from its weights, with -crd in place of --resume."
        )
