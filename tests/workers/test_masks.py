from contextlib import closing

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import coach
from coach import InputError, RunError, Simulator
from coach.console.console import Console
from coach.demonstrations import record
from coach.demonstrations.reader import Demonstrations
from coach.env_spec import MASK
from coach.export import export_policy
from coach.training.builder import Builder
from coach.workers.seeds import SeedStream
from tests.export.runs import open_file
from tests.toys import Counter, Lottery, Spaces, small_preset
from tests.training.resuming import outcome, resume
from tests.workers.helpers import pool_of, step


class Turns(gymnasium.Env):
    """Allows its two actions in turn, for three frames."""

    observation_space = spaces.Discrete(1)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return 0, {MASK: [1, 0]}

    def step(self, action):
        assert action == self.time % 2
        self.time += 1
        return 0, 1.0, False, self.time == 3, {MASK: np.eye(2)[self.time % 2]}


def test_a_masked_action_is_not_repeated_and_a_time_limit_keeps_its_mask():
    preset = small_preset(Turns, env__frame_skip=4)
    with closing(Builder(preset, Console()).pool(1, SeedStream())) as pool:
        for action in (0, 1, 0):
            pool.send(np.arange(1), np.float32([[action]]))
            steps = pool.receive()
            assert steps.rewards.tolist() == [1]
    assert steps.done.all()
    assert steps.observations[MASK].tolist() == [[False, True]]


class Gates(gymnasium.Env):
    """One gate of three is open, and only the mask says which. Four steps."""

    observation_space = spaces.Discrete(1)
    action_space = spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.gates = list(self.np_random.integers(3, size=4))
        return self.observe(), {}

    def step(self, action):
        assert action == self.gates.pop(0), "an illegal action was played"
        return self.observe(), 1.0, not self.gates, False, {}

    def observe(self):
        return 0

    def mask(self):
        return np.arange(3) == self.gates[0]  # after the last step, this raises


class GatesByMethod(Gates):
    def action_masks(self):
        return self.mask().tolist()


class GatesByProperty(Gates):
    action_masks = property(Gates.mask)


class GatesInObservation(Gates):
    observation_space = spaces.Dict(view=spaces.Discrete(1), action_mask=spaces.Box(0, 1, (3,)))

    def observe(self):
        return {"view": 0, MASK: np.float32(self.mask() if self.gates else [0, 0, 0])}


class Batches(Simulator):
    name = "Batches"

    def make(self, index):
        return gymnasium.wrappers.TimeLimit(self.parameters.level(), 9)

    def make_batch(self, count, seed):
        return SyncVectorEnv(
            [self.parameters.level] * count, autoreset_mode=AutoresetMode.SAME_STEP
        )


@pytest.mark.parametrize("level", [GatesByMethod, GatesByProperty, GatesInObservation])
@pytest.mark.parametrize("fields", [{}, {"frame_skip": 3}, {"use_native_batch": False}])
def test_each_usual_form_of_mask_reaches_the_agent(level, fields):
    with pool_of(level, 2, type=Batches, **fields) as pool:
        assert (pool.ask(lambda env: env) is None) == (not fields)
        episodes = 0
        for _ in range(12):
            masks = pool.observations(pool.idle())[MASK]
            assert masks.sum(axis=1).tolist() == [1, 1]
            pool.send(pool.idle(), masks.argmax(axis=1)[:, None])
            episodes += pool.receive().done.sum()
    assert episodes >= 6


@pytest.mark.parametrize("mask", [[0, 1, 2], [0, -np.inf, 0], [1, np.nan, 0], ["1", "0", "0"]])
def test_numbers_of_actions_or_logits_are_no_mask(mask):
    class Wrong(Gates):
        def action_masks(self):
            return mask

    with pytest.raises(InputError, match="needs True or 1 for each legal option"):
        pool_of(Wrong)


@pytest.mark.parametrize("form", ["info", "method", "observation"])
@pytest.mark.parametrize(
    ("mask", "legal"),
    [
        ([1.0, 0.0, 1.0], [True, False, True]),
        ([0.5, 0.0, 0.5], [True, False, True]),
        ([2, 0, 0], [True, False, False]),
        ([0, -np.inf, 0], "has -inf in it"),
        ([0, -1e9, 0], "has -1000000000.0 in it"),
        ([1, -1, 1], "has -1.0 in it"),
        ([0, 0, 0], "allows no action.*give `mask == 0`"),
    ],
)
def test_a_mask_of_other_numbers_in_mid_episode_is_obeyed_or_refused(form, mask, legal):
    class Late(Gates):
        def reset(self, **options):
            self.current = np.ones(3)
            return self.results()

        def step(self, action):
            self.current = np.float64(mask)
            observation, info = self.results()
            return observation, 0.0, False, False, info

        def results(self):
            observation = {MASK: self.current} if form == "observation" else 0
            return observation, {MASK: self.current} if form == "info" else {}

    if form == "method":
        Late.action_masks = lambda self: self.current
    if form == "observation":
        Late.observation_space = spaces.Dict(action_mask=spaces.Box(-np.inf, np.inf, (3,)))
    with pool_of(Late) as pool:
        if isinstance(legal, str):
            with pytest.raises(InputError, match=legal):
                step(pool)
        else:
            assert step(pool).observations[MASK].tolist() == [legal]


def with_two_choices(mask):
    actions = spaces.Dict(gear=spaces.Discrete(3), horn=spaces.Discrete(2))
    return board(action_space=actions, action_masks=lambda _: mask)


@pytest.mark.parametrize("mask", [{"gear": [0, 1, 2], "horn": [0, 1]}, ([0, 1, 2], None)])
def test_numbers_of_actions_are_no_nested_mask_either(mask):
    with pytest.raises(InputError, match="lists the numbers of actions"):
        pool_of(with_two_choices(mask))


def test_counts_in_a_nested_mask_get_the_notice():
    with pool_of(with_two_choices({"gear": [0, 4, 1], "horn": None})) as pool:
        assert pool.observations(pool.idle())[MASK].tolist() == [[False, True, True, True, True]]
        assert "The action mask has 4 in it" in pool.notices[0]


def stub(self):
    raise NotImplementedError


class Plain(Counter):
    """Two actions, and nothing in its `info`."""

    def reset(self, **options):
        return super().reset(**options)[0], {}


def board(**attributes):
    return type("Board", (Plain,), attributes)


class TwoOfThree(gymnasium.ActionWrapper):
    def __init__(self):
        super().__init__(board(action_space=spaces.Discrete(3), action_masks=lambda _: [1, 1, 0])())
        self.action_space = spaces.Discrete(2)

    def action(self, action):
        return action


@pytest.mark.parametrize(
    "level",
    [
        board(action_masks=stub),
        board(action_masks=lambda self, player: [1, 0]),
        board(action_masks=np.ones((5, 2), bool)),  # a table with a row for each state
        TwoOfThree,
    ],
)
@pytest.mark.parametrize("is_batch", [False, True])
def test_a_method_that_cannot_give_masks_is_said_to_mask_nothing(level, is_batch):
    with pool_of(level, 2, type=Batches, use_native_batch=is_batch) as pool:
        assert MASK not in step(pool).observations
        assert len(pool.notices) == 1
        assert "masks nothing" in pool.notices[0]


def broken(self):
    raise KeyError("board")


@pytest.mark.parametrize("action_masks", [broken, property(broken)])
@pytest.mark.parametrize("is_batch", [False, True])
def test_a_method_that_fails_stops_only_a_run_that_uses_masks(action_masks, is_batch):
    level = board(action_masks=action_masks)
    fields = {"type": Batches, "use_native_batch": is_batch}
    with pool_of(level, 2, config={"finds_masks": False}, **fields) as pool:
        assert MASK not in step(pool).observations
    with pytest.raises(RunError, match="KeyError: 'board'"):
        pool_of(level, 2, **fields)


def test_a_method_that_gives_too_many_flags_is_refused():
    with pytest.raises(InputError, match=r"has 3 entries, but Discrete\(2\) needs 2"):
        pool_of(board(action_masks=lambda self: [1, 1, 0]))


@pytest.mark.parametrize(
    ("level", "named"),
    [
        (board(action_mask=lambda self: [1, 0]), "a method action_mask()"),
        (
            board(reset=lambda self, seed: (self.time, {"action_masks": [1, 0]})),
            "info['action_masks']",
        ),
    ],
)
def test_a_mask_under_a_similar_name_is_said_to_mask_nothing(level, named):
    with pool_of(level) as pool:
        assert f"has {named}, which masks nothing" in pool.notices[0]


def test_a_batch_may_hold_its_masks_in_an_attribute():
    class WithMasks(Batches):
        def make_batch(self, count, seed):
            batch = super().make_batch(count, seed)
            batch.action_masks = np.eye(2, dtype=bool)
            return batch

    with pool_of(Plain, 2, type=WithMasks) as pool:
        assert step(pool).observations[MASK].tolist() == [[True, False], [False, True]]


def test_counts_are_a_mask_with_a_notice():
    class Hand(Gates):
        def action_masks(self):
            return [3, 0, 1]

    with pool_of(Hand) as pool:
        assert pool.observations(pool.idle())[MASK].tolist() == [[True, False, True]]
        assert "The action mask has 3 in it" in pool.notices[0]


@pytest.mark.parametrize("level", [GatesByMethod, GatesInObservation])
def test_a_dataset_from_before_these_forms_were_recorded_is_read(in_tmp, level):
    preset = small_preset(level)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("coach.workers.boundary.masks.find_mask_reader", lambda *_: None)
        patch.setattr(level, "step", lambda self, _: Gates.step(self, self.gates[0]))
        record(preset, "set", lambda observation: 1, episodes=2)
    with pool_of(level) as pool:
        dataset = Demonstrations("set", preset, pool.interface)
    assert dataset[1].actions.tolist() == [[1]] * 4
    assert dataset[1].frames[MASK].all()
    assert "every action counts as legal" in dataset.notices[0]


@pytest.mark.slow
def test_a_run_that_had_the_entry_as_a_mere_input_acts_as_it_did(in_tmp):
    class Lenient(GatesInObservation):
        def step(self, action):
            is_open = action == self.gates.pop(0)
            return self.observe(), float(is_open), not self.gates, False, {}

    preset = small_preset(Lenient, eager=True, evaluation_episodes=3)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("coach.workers.boundary.masks.find_mask_reader", lambda *_: None)
        run = coach.train(preset, 8)
    assert coach.evaluate(run, preset=preset).mean == run.summary["evaluation_return"] < 4
    policy = coach.load_policy(run, preset=preset)
    assert policy.act({"view": 0, MASK: [0, -1, 0]}) in range(3)
    assert policy.act({"view": 0, MASK: [1, 0, 0]}, [0, 0, 1]) == 2
    exported = open_file(export_policy(run, "policy.tflite", preset=preset).path)
    for mask in np.eye(3, dtype=np.float32):
        outputs = exported(observation_view=np.int64([0]), observation_action_mask=mask[None])
        assert outputs["action"].tolist() == [policy.act({"view": 0, MASK: mask})]


def test_an_entry_of_another_size_is_said_to_mask_nothing():
    observations = spaces.Dict(action_mask=spaces.MultiBinary(5))
    with pool_of(lambda: Spaces(observations, spaces.Discrete(3))) as pool:
        assert MASK not in step(pool).observations
        assert "masks nothing" in pool.notices[0]


@pytest.mark.slow
def test_loaded_and_exported_policies_obey_a_mask_in_the_observation(in_tmp):
    run = coach.train(small_preset(GatesInObservation, eager=True), 12)
    policy = coach.load_policy(run)
    exported = open_file(export_policy(run, "policy.tflite").path)
    for gate, mask in enumerate(np.eye(3, dtype=np.float32)):
        assert policy.act({"view": 0, MASK: mask}) == gate
        inputs = {"observation_view": np.int64([0]), "observation_action_mask": mask[None]}
        assert exported(**inputs)["action"].tolist() == [gate]


@pytest.mark.slow
def test_loaded_and_exported_policies_take_the_mask_of_a_method(in_tmp):
    run = coach.train(small_preset(GatesByMethod, eager=True), 12)
    policy = coach.load_policy(run)
    exported = open_file(export_policy(run, "policy.tflite").path)
    for gate, mask in enumerate(np.eye(3, dtype=bool)):
        assert policy.act(0, mask) == gate
        outputs = exported(observation=np.int64([0]), action_mask=mask[None])
        assert outputs["action"].tolist() == [gate]


@pytest.mark.slow
def test_a_run_that_began_without_masks_resumes_without_them(in_tmp, monkeypatch, capfd):
    preset = small_preset(Lottery, eager=True, evaluation_episodes=0)
    whole = outcome(coach.train(preset, 16))
    coach.train(preset, 8, experiment_path="run")
    monkeypatch.setattr(Lottery, "action_masks", lambda self: [True, False], raising=False)
    assert outcome(resume("run", num_env_steps=16)) == whole
    assert "began without action masks" in capfd.readouterr().out
