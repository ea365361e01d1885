"""`coach drive` and `coach.drive`, in the embedded town."""

import dataclasses
import functools
import json
import os
from pathlib import Path

import av
import gymnasium
import numpy as np
import pytest

import coach
from coach import InputError, RunError
from coach.benchmark.drivers import default_preset
from tests.benchmark.files import ROUTES_2, route_file
from tests.driving.files import EIGHT, ini

ONE_SET = {"levels": "town2", "weathers": "ClearNoon"}
SHORT_STREET = ("town1", (20, 2), (45, 2))


def without_cameras(**fields):
    preset = default_preset()
    preset.env.inputs = ["birdview", "speed", "command"]
    vars(preset).update(fields)
    return preset


def veer(observation):
    return [1, 0.2]


@pytest.mark.slow
def test_the_table_and_the_json_agree_and_workers_change_nothing(cli):
    command = "drive --autopilot --suite corl2017 -lvl town2 --weather 1 --routes 2 --json"
    command += " --task straight --task navigation_traffic"
    alone, shared = cli(*command.split()), cli(*command.split(), "-n", 2)
    assert (alone.returncode, shared.stdout) == (0, alone.stdout)
    report = json.loads(alone.stdout)
    assert (report["simulator"], report["driver"]) == ("embedded town", "autopilot")
    assert [row["task"] for row in report["rows"]] == ["straight", "navigation_traffic"]
    assert len({episode["metres"] for episode in report["episodes"]}) == 4
    assert "Simulator: embedded town" in alone.stderr
    (line,) = [line for line in alone.stderr.splitlines() if "straight" in line]
    assert line.split()[2:] == ["ClearNoon", "2", "100.0%", "100.0%", "100.0", *["0.00"] * 6]


def test_a_crash_ends_nocrash_and_is_scored_and_filmed(in_tmp):
    report = coach.drive(
        veer, "nocrash", **ONE_SET, tasks="empty", routes=2, preset=without_cameras(), films="films"
    )
    kilometres = 0
    for episode in report.episodes:
        assert (episode.success, episode.ending) == (False, "collision")
        assert episode.infractions["static_collisions"] == 1
        kept = (1 - episode.off_road_share) / (1 + 0.6)
        assert episode.driving_score == pytest.approx(episode.route_completion * kept)
        kilometres += episode.metres * episode.route_completion / 100_000
        with av.open(episode.film) as film:
            assert film.streams.video[0].frames == round(10 * episode.seconds)
    assert report.total.success == 0
    assert report.total.infractions_per_km["static_collisions"] == pytest.approx(2 / kilometres)
    with pytest.raises(InputError, match="new or empty folder"):
        coach.drive(veer, "nocrash", films="films")


def test_a_route_file_is_driven_and_its_scenarios_are_reported(cli):
    pytest.importorskip("carla")
    result = cli("drive", "--autopilot", "--suite", ROUTES_2, "-lvl", EIGHT, "--task", "empty")
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines()[3].split()[:5] == ["Eight", "empty", "file", "2", "100.0%"]
    assert "not staged: Accident (1), ControlLoss (2)." in result.stdout


def test_a_success_is_not_filmed(in_tmp):
    path = route_file(in_tmp, SHORT_STREET)
    report = coach.drive("autopilot", path, tasks="empty", preset=without_cameras(), films="films")
    assert (report.total.success, list(Path("films").iterdir())) == (100, [])


class DiesOnce(gymnasium.Wrapper):
    """Ends its process in its second episode, unless the file shows that one already has."""

    def __init__(self, env, path):
        super().__init__(env)
        self.path, self.episodes = path, 0

    def reset(self, **arguments):
        self.episodes += 1
        if self.episodes == 2 and not self.path.exists():
            self.path.touch()
            os._exit(3)
        return super().reset(**arguments)


@pytest.mark.slow
def test_a_route_whose_worker_dies_is_driven_again(in_tmp, capfd):
    def drive(**options):
        path = route_file(in_tmp, *[SHORT_STREET] * 3)
        return coach.drive("autopilot", path, tasks="empty", **options)

    dies = {"workers": 2, "wrappers": [functools.partial(DiesOnce, path=in_tmp / "died")]}
    assert drive(preset=without_cameras(), **dies) == drive()
    assert (
        "Worker 0 failed on route 2 of town1. It crashed (exit status 3)" in capfd.readouterr().err
    )
    Path("died").unlink()
    with pytest.raises(RunError, match="Worker 0 failed on route 2"):
        drive(preset=without_cameras(max_worker_restarts=0), **dies)


@pytest.mark.slow
def test_a_run_drives_as_its_loaded_policy_does(in_tmp, cli):
    preset = coach.Preset(coach.ActorCritic, coach.Carla, coach.EntropyExploration)
    preset.env.task = "routes"
    preset.env.inputs = ["speed", "command"]
    preset.agent.middleware_layers = [4]
    preset.evaluation_episodes = 0
    run = coach.train(preset, steps=10, seed=0, experiment_path="run").path
    policy = coach.load_policy(run)
    seen = []

    def act(observation):
        seen.append(policy.act(observation, deterministic=True))
        return seen[-1]

    path = route_file(in_tmp, SHORT_STREET)
    own = coach.drive(act, path, rules="1.0", preset=preset).to_json()
    result = cli("drive", run, "--suite", path, "--rules", "1.0", "--json")
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["episodes"] == list(own["episodes"])
    assert len(seen) == round(10 * own["episodes"][0]["seconds"]) and np.any(seen)

    lane = cli("drive", run, "--suite", "nocrash", "-p", "Carla_A3C")
    assert lane.returncode == 2 and "did not learn to follow routes" in lane.stderr


def test_a_settings_files_cameras_are_kept_and_its_seeds_are_reported(in_tmp):
    preset = default_preset()
    preset.env.server_width = preset.env.server_height = 8
    preset.env.config = ini(in_tmp, LevelSettings="SeedVehicles=1", Sensor="Sensors=front,rear")
    report = coach.drive("autopilot", route_file(in_tmp, SHORT_STREET), preset=preset)
    assert report.total.success == 100
    assert "settings.ini replaced the benchmark's" in str(report)


def test_the_table_does_not_round_one_failure_in_900_away(in_tmp):
    report = coach.drive("autopilot", route_file(in_tmp, SHORT_STREET), tasks="empty")
    row = dataclasses.replace(report.total, success=100 * 899 / 900)
    assert "99.9%" in str(dataclasses.replace(report, rows=(row,)))


def test_wrappers_must_be_a_list():
    with pytest.raises(InputError, match="wrappers must be a list"):
        coach.drive(veer, "nocrash", wrappers=gymnasium.Wrapper)


def test_a_wrapper_may_not_end_an_episode():
    limit = functools.partial(gymnasium.wrappers.TimeLimit, max_episode_steps=2)
    with pytest.raises(InputError, match="only the suite's rules may decide"):
        coach.drive(veer, "nocrash", preset=without_cameras(), wrappers=[limit])


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("--suite nocrash", "either a run's folder, or --autopilot"),
        ("run --autopilot --suite nocrash", "either a run's folder, or --autopilot"),
        ("--autopilot", "Choose a --suite"),
        ("--autopilot --suite nocrash --checkpoint best", "goes only with a run"),
        ("--autopilot --suite nocrash -n 0", "workers must be a whole number from 1"),
        ("--autopilot --suite nocrash --seed -1", "seed must be a whole number from 0"),
        ("--autopilot --suite nocrash -p CartPole_A2C", "Driving needs Carla parameters"),
        ("--autopilot --suite nocrash -cp env.traffic='dense'", "--task decides env.traffic"),
        ("--autopilot --suite nocrash -cp agent.discount=0.5", "agent.discount has no effect"),
        ("--autopilot --suite nocrash -cp seed=1", "seed has no effect"),
        ("--autopilot --suite nocrash -cp max_worker_restarts=1 -n 0", "workers must be"),
    ],
)
def test_a_bad_command_is_refused(command, message, cli):
    result = cli("drive", *command.split())
    assert result.returncode == 2 and message in result.stderr
