"""What environments are, and what they do to their process."""

import fcntl
import json
import os
import signal
import sys
import threading
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.wrappers.utils import RunningMeanStd

import coach
from coach import InputError, RunError
from tests.toys import Counter, Lottery, Spaces, small_preset
from tests.training.resuming import resume
from tests.workers.helpers import KEY, pool_of, step
from tests.workers.misbehaving import Misbehaving

pytestmark = pytest.mark.usefixtures("in_tmp")


def play(level, steps=12, envs=1):
    with pool_of(level, envs) as pool:
        return [step(pool) for _ in range(steps)]


class OldReset(Counter):
    def reset(self):
        return super().reset()[0]


class Spaceless(gymnasium.Env):
    pass


@pytest.mark.parametrize(
    ("level", "message"),
    [
        (OldReset, "unexpected keyword argument 'seed'.*Shimmy"),
        (lambda: wrappers.TimeLimit(Misbehaving(habit="old step"), 9), "got 4.*Shimmy"),
        (Spaceless, "observation_space is None.*Set it in the constructor"),
    ],
)
def test_another_interface_is_named_in_one_line(level, message):
    with pytest.raises(InputError, match=message) as caught:
        play(level)
    assert "\n" not in str(caught.value)


def test_environments_with_different_spaces_are_refused():
    bounds = iter([(0, 2), (1, 3)])  # the same width, so the agent could not tell
    with pytest.raises(InputError, match=r"different spaces.*action space"):
        play(lambda: Spaces(spaces.Discrete(2), spaces.Box(*next(bounds))), envs=2)


def test_an_info_may_hold_what_cannot_be_copied():
    class Locked(Counter):
        def reset(self, **options):
            return super().reset(**options)[0], {"lock": threading.Lock()}

    assert play(Locked)[0].observations[KEY] == 1


def test_an_observation_far_outside_its_space_is_used_with_one_warning():
    class Narrow(Counter):
        observation_space = spaces.Box(0, 1, (1,))

    with pytest.warns(match=r"gave 4 as observation\[0\], but its space allows 0 to 1") as seen:
        assert play(Narrow, 40)[3].observations[KEY] == 4
    assert len(seen) == 1


@pytest.mark.slow
def test_an_evaluation_does_not_repeat_that_warning_with_its_own_value(in_tmp, capsys):
    class Far(Counter):
        observation_space = spaces.Box(0, 1, (1,))

        def step(self, action):
            return self.np_random.uniform(5, 9, 1), *super().step(action)[1:]

    coach.train(small_preset(Far, eager=True), steps=3)
    assert capsys.readouterr().err.count("but its space allows") == 1


def test_fractions_in_a_box_of_integers_are_used_with_one_warning():
    class Halves(Counter):
        observation_space = spaces.Box(0, 9, (1,), np.int32)

        def step(self, action):
            return np.array([2.5]), *super().step(action)[1:]

    with pytest.warns(match="gave 2.5 in observation, which is no int32") as seen:
        assert play(Halves)[0].observations[KEY] == 2.5
    assert len(seen) == 1


def test_a_resized_picture_may_overshoot_by_less_than_one():
    class Resized(Counter):
        observation_space = spaces.Box(0, 255, (1, 3), np.uint8)

        def reset(self, **options):
            return np.array([[-0.4, 99.5, 255.4]]), {}

    with pool_of(Resized) as pool:
        assert pool.observations(pool.idle())[KEY].ravel().tolist() == [0, 99, 255]


# Wrappers with running statistics


class Centre(gymnasium.ObservationWrapper):
    mean = 0.0

    def observation(self, observation):
        self.mean += 0.01 * (observation - self.mean)
        return observation - self.mean


class Scale(gymnasium.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.reward_rms = RunningMeanStd()

    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        self.reward_rms.update(np.array([reward]))
        return observation, reward / np.sqrt(self.reward_rms.var), *rest


class CentreEachEpisode(Centre):
    def reset(self, **options):
        self.mean = 0.0
        return super().reset(**options)


class RandomBlur(gymnasium.ObservationWrapper):
    """Domain randomisation, with a setting that is named like a statistic."""

    def reset(self, **options):
        self.sigma = np.random.default_rng(options["seed"]).random()
        return super().reset(**options)

    def observation(self, observation):
        return observation + self.sigma


class FadingNoise(gymnasium.ObservationWrapper):
    noise_std = 1.0

    def observation(self, observation):
        self.noise_std *= 0.99
        return observation + self.np_random.normal(0, self.noise_std)


class CentreOnHistory(gymnasium.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.history = []

    def observation(self, observation):
        self.history.append(observation)
        return observation - np.mean(self.history)


class Tally(gymnasium.RewardWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.running_return = 0.0

    def reward(self, reward):
        self.running_return += 1 + abs(reward)
        return reward


class CentreEachFrame(gymnasium.ObservationWrapper):
    def observation(self, observation):
        self.mean = observation.mean()
        return observation - self.mean / 2


class ReportsMean(Centre):
    def observation(self, observation):
        super().observation(observation)
        return observation


class NormalizeByFirstFrame(gymnasium.ObservationWrapper):
    def reset(self, **options):
        observation, info = self.env.reset(**options)
        self.std = observation + 1
        return self.observation(observation), info

    def observation(self, observation):
        return observation / self.std


class Terse(gymnasium.ObservationWrapper):
    """Its statistic has no telling name."""

    m = 0.0

    def observation(self, observation):
        self.m += 0.01 * (observation - self.m)
        return observation - self.m


class CentreInStep(gymnasium.Wrapper):
    mean = 0.0

    def step(self, action):
        observation, *rest = self.env.step(action)
        self.mean += 0.01 * (observation - self.mean)
        return observation - self.mean, *rest


@pytest.mark.parametrize(
    "wrapper",
    [
        CentreEachEpisode,
        CentreInStep,
        CentreOnHistory,
        NormalizeByFirstFrame,
        ReportsMean,
        Tally,
        Terse,
    ],
)
def test_a_wrapper_that_may_keep_statistics_gets_one_warning(wrapper):
    with pytest.warns(match=f"{wrapper.__name__} keeps running statistics") as seen:
        play(lambda: wrapper(Lottery()), 40)
    assert len(seen) == 1


def test_a_mean_of_each_frame_alone_is_not_refused():
    with pytest.warns(match="This does not matter if"):
        assert len(play(lambda: CentreEachFrame(Misbehaving()), 40)) == 40


class RemembersNoisyFrame(gymnasium.ObservationWrapper):
    def observation(self, observation):
        self.frame = observation + self.np_random.random() + np.random.random()
        return self.frame


@pytest.mark.filterwarnings("error")
def test_trying_a_wrapper_out_draws_none_of_the_runs_random_numbers():
    def observations(level):
        np.random.seed(0)
        return [each.observations[KEY].item() for each in play(level, 40)]

    def stateless():
        env = Lottery()
        return wrappers.TransformObservation(
            env, lambda x: x + env.np_random.random() + np.random.random(), None
        )

    assert observations(lambda: RemembersNoisyFrame(Lottery())) == observations(stateless)


class CamelCase(gymnasium.ObservationWrapper):
    def observation(self, observation):
        self.runningMean = 0.9 * getattr(self, "runningMean", 0.0) + 0.1 * observation
        return observation - self.runningMean


class CentreReward(gymnasium.RewardWrapper):
    baseline = 0.0

    def reward(self, reward):
        self.baseline += 0.1 * (reward - self.baseline)
        return reward - self.baseline


def in_a_closure(env):
    moments = RunningMeanStd(shape=(1,))

    def centre(observation):
        moments.update(observation[None])
        return observation - moments.mean

    return wrappers.TransformObservation(env, centre, None)


class Adapter(Lottery):
    """Holds a wrapped environment, and is no wrapper itself."""

    def __init__(self, env):
        self.inner = wrappers.NormalizeObservation(env)
        self.reset, self.step = self.inner.reset, self.inner.step


@pytest.mark.filterwarnings("ignore:.*This does not matter if")
@pytest.mark.parametrize("wrapper", [CamelCase, CentreReward, in_a_closure, Adapter])
def test_statistics_are_found_under_other_names_and_in_other_places(wrapper):
    with pytest.raises(InputError, match="keeps running statistics"):
        play(lambda: wrapper(Lottery()), 40)


@pytest.mark.slow
def test_a_run_that_has_learned_with_running_statistics_goes_on_with_a_warning(capfd):
    preset = small_preset(Lottery, eager=True, env__wrappers=[wrappers.NormalizeReward])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("coach.workers.boundary.statistics._is_frozen", lambda _: True)
        run = coach.train(preset, 8)
    assert coach.evaluate(run).mean == run.summary["evaluation_return"]
    capfd.readouterr()
    assert resume(run.path, num_env_steps=16).summary["env_steps"] == 16
    assert "Warning: The wrapper NormalizeReward keeps" in capfd.readouterr().err


def frozen(env):
    env = wrappers.NormalizeObservation(env)
    env.update_running_mean = False
    return env


@pytest.mark.parametrize(
    "wrapper", [wrappers.NormalizeObservation, wrappers.NormalizeReward, Centre, Scale]
)
def test_a_wrapper_with_running_statistics_is_refused(wrapper):
    with pytest.raises(InputError, match=rf"{wrapper.__name__} keeps.*env\.normalize_observation"):
        play(lambda: wrappers.TimeLimit(wrapper(Lottery()), 5))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "wrapper",
    [frozen, RandomBlur, FadingNoise, wrappers.RecordEpisodeStatistics],
)
def test_a_wrapper_that_carries_none_into_the_next_episode_is_kept(wrapper):
    assert sum(each.done.item() for each in play(lambda: wrapper(Lottery()), 40)) > 3


# Environments of which there is only one


class Licensed(Counter):
    def __init__(self):
        super().__init__()
        self.licence = os.open("licence", os.O_CREAT | os.O_WRONLY)
        fcntl.flock(self.licence, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def close(self):
        os.close(self.licence)


def test_one_object_cannot_fill_several_slots():
    one = Counter()
    with pytest.raises(InputError, match="same environment object twice"):
        play(lambda: wrappers.TimeLimit(one, 9), envs=2)
    assert play(lambda: one)[0].rewards == 1  # once closed, it may serve again


def test_a_second_environment_that_fails_gets_advice():
    with pytest.raises(RunError, match=r"(?s)BlockingIOError.*env\.envs_per_worker = 1"):
        play(Licensed, envs=2)


@pytest.mark.slow
@pytest.mark.parametrize("level", [Licensed, lambda one=Counter(): one])  # noqa: B008
def test_the_only_environment_also_serves_the_evaluations(level, capfd):
    run = coach.train(small_preset(level, evaluate_every_x_steps=7, eager=True), 16)
    assert run.history("evaluations")["return"].tolist() == [5, 5, 5]
    assert set(run.history()["return"]) == {5}
    assert capfd.readouterr().err.count("Evaluations play in the training environments") == 1
    assert coach.evaluate(run, episodes=3, preset=small_preset(level)).returns == (5, 5, 5)


# What environments do to their process


class Moves(Counter):
    """Makes a folder its own, and needs to stay there."""

    def __init__(self):
        super().__init__()
        self.folder = Path(f"env {id(self)}").absolute()
        self.folder.mkdir()
        os.chdir(self.folder)

    def step(self, action):
        assert Path.cwd() == self.folder
        return super().step(action)

    def where(self):
        return Path.cwd().parent


@pytest.mark.parametrize("level", [Moves, lambda: Moves()])
def test_each_environment_keeps_its_working_folder_and_so_does_coach(in_tmp, level):
    with pool_of(level, 2) as pool:
        step(pool)
        assert pool.call_envs("where") == [Path.cwd()] * 2 == [in_tmp] * 2
    assert Path.cwd() == in_tmp


def test_so_does_one_whose_file_moves_as_it_loads(in_tmp):
    Path("project").mkdir()
    Path("project/reward.txt").write_text("3")
    Path("project/maze.py").write_text(
        "import os\nfrom tests.toys import Counter\nos.chdir(os.path.dirname(__file__))\n"
        "class Maze(Counter):\n"
        "    def step(self, action):\n"
        "        with open('reward.txt') as file:\n"
        "            return self.time, int(file.read()), False, False, {}\n"
        "def maze():\n"
        "    assert os.path.exists('reward.txt')\n"
        "    return Maze()\n"
    )
    for name in ("Maze", "maze", "Maze"):  # only the first time is the file run
        assert play(f"project/maze.py:{name}")[0].rewards == 3
        assert Path.cwd() == in_tmp


def test_signal_handlers_output_and_numpys_errors_stay_coachs():
    def meddler():
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        sys.stdout = None
        np.seterr(all="raise")
        return Counter()

    before = signal.getsignal(signal.SIGINT), sys.stdout, np.geterr(), os._exit, os.chdir
    play(meddler)
    assert (signal.getsignal(signal.SIGINT), sys.stdout, np.geterr(), os._exit, os.chdir) == before


@pytest.mark.parametrize("error", [RuntimeError("stuck"), SystemExit("stuck")])
def test_a_failure_to_close_is_one_warning_and_the_others_are_closed(error, capfd):
    closed = []

    class Stuck(Counter):
        def close(self):
            closed.append(self)
            raise error

    play(Stuck, envs=3)
    assert len(closed) == 3
    assert capfd.readouterr().err.count("Warning: The environment failed to close") == 1


UNTIDY = """
import multiprocessing, subprocess, threading, time
from coach import Preset
from tests.toys import Counter, small_preset

class Greeting:
    pass

def serve(pipe):
    pipe.send(Greeting())
    time.sleep(600)

class Untidy(Counter):
    def __init__(self):
        super().__init__()
        threading.Thread(target=time.sleep, args=(600,)).start()
        ours, theirs = multiprocessing.Pipe()
        multiprocessing.get_context("spawn").Process(target=serve, args=(theirs,)).start()
        theirs.close()
        assert isinstance(ours.recv(), Greeting)

class Worse(Untidy):
    def step(self, action):
        threading.Thread(target=time.sleep, args=(600,)).start()
        subprocess.Popen(["sleep", "600"])
        return super().step(action)

class Mine(Preset):
    def __init__(self):
        vars(self).update(vars(small_preset(Worse, evaluation_episodes=1, eager=True)))
"""


@pytest.mark.slow
def test_the_command_trains_and_ends_in_spite_of_threads_and_children(python):
    Path("untidy.py").write_text(UNTIDY)
    command = python("-m", "coach", "-p", "untidy.py", "--steps", 2, "--json")
    output, errors = command.communicate(timeout=300)  # which also waits for the children's pipes
    assert command.returncode == 0, errors
    assert json.loads(output)["evaluation_return"] == 5


@pytest.mark.slow
def test_the_command_ends_in_spite_of_a_busy_thread_pool(python):
    Path("untidy.py").write_text(
        UNTIDY + "from concurrent.futures import ThreadPoolExecutor\n"
        "class Worse(Counter):\n"
        "    def __init__(self):\n"
        "        super().__init__()\n"
        "        self.pool = ThreadPoolExecutor(thread_name_prefix='sensor')\n"
        "        self.pool.submit(time.sleep, 600)\n"
    )
    command = python("-m", "coach", "-p", "untidy.py", "--steps", 2)
    errors = command.communicate(timeout=300)[1]
    assert command.returncode == 0, errors
    assert "Not waiting for the thread 'sensor_0'" in errors


@pytest.mark.slow
@pytest.mark.parametrize("processes", [0, 1])
def test_a_script_ends_in_spite_of_threads_and_children(python, processes):
    Path("untidy.py").write_text(UNTIDY)
    script = (
        "from coach.parameters.imports import import_object\n"
        "from tests.workers.helpers import pool_of, step\n"
        f"with pool_of(import_object('untidy.py:Untidy'), 1, {processes}) as pool:\n"
        "    print(step(pool).rewards)"
    )
    assert python("-c", script).communicate(timeout=300) == ("[1.]\n", "")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ending", "status", "cause"),
    [
        ("_exit(0)", 1, "tried to end the program"),
        ("ctypes.CDLL(None).exit(0)", 1, "native code has ended the program"),
        ("os.kill(os.getpid(), 11)", -11, 'ends.py", line 6 in step'),
    ],
)
def test_no_way_to_end_the_process_passes_for_success(python, ending, status, cause):
    Path("ends.py").write_text(
        "import ctypes, os\nfrom os import _exit\nfrom tests.toys import Counter\n"
        f"class Ends(Counter):\n    def step(self, action):\n        {ending}\n"
    )
    script = python(
        "-c",
        "from tests.workers.helpers import pool_of, step\n"
        "with pool_of('ends.py:Ends') as pool: step(pool)",
    )
    assert cause in script.communicate(timeout=300)[1]
    assert script.returncode == status
