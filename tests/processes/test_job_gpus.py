"""How jobs side by side share GPUs. The cards exist only in a stand-in for `nvidia-smi`."""

import os
from contextlib import closing

import pytest

from coach import presets
from coach.gpus import Gpu, choose_gpus
from coach.jobs import Job, LocalExecutor
from coach.jobs.cluster_job import job_needs
from coach.jobs.training_job import RunJob
from coach.runs.folder import Destination

GB = 2**30


@pytest.fixture
def cards(tmp_path, monkeypatch):
    """A card with room for one job, and one with room for two."""
    script = tmp_path / "nvidia-smi"
    script.write_text("#!/bin/sh\necho '0, GPU-a, Small, 2000'\necho '1, GPU-b, Large, 7000'\n")
    script.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def visible_cards(report):
    return os.environ.get("CUDA_VISIBLE_DEVICES")


class Look(Job):
    def __init__(self, log, **settings):
        vars(self).update(settings, log=log)

    def begin(self):
        self.log.append("begin")
        return visible_cards

    def end(self, outcome):
        self.log.append("end")
        self.seen = outcome.result


class LookingRun(RunJob):
    def begin(self):
        return visible_cards

    def end(self, outcome):
        self.seen = outcome.result


def run(jobs, cores):
    with closing(LocalExecutor(cores)) as executor:
        executor.run(jobs)
    return [job.seen for job in jobs]


def test_the_least_loaded_cards_with_room_are_chosen():
    small, large = Gpu(0, "a", "", 2 * GB), Gpu(1, "b", "", 80 * GB)
    assert choose_gpus(1, [small, large], []) == [large]
    assert choose_gpus(1, [small, large], [large]) == [small]
    assert choose_gpus(1, [small, large], [small, *[large] * 3]) == [large]
    assert choose_gpus(1, [small, large], [small, *[large] * 4]) is None
    assert choose_gpus(2, [small, large], [small]) is None


@pytest.mark.slow
def test_jobs_are_spread_over_the_cards_and_wait_for_room(cards):
    log = []
    settings = [{}, {"chooses_own_gpus": True}, *[{"gpus": 1}] * 3, {"gpus": 2}]
    *first, both = run([Look(log, **each) for each in settings], cores=8)
    assert first == ["-1", None, "GPU-b", "GPU-a", "GPU-b"]
    assert sorted(both.split(",")) == ["GPU-a", "GPU-b"]
    assert log[:6] == [*["begin"] * 5, "end"]


@pytest.mark.slow
def test_jobs_whose_simulators_choose_their_cards_take_turns(cards):
    log = []
    run([Look(log, chooses_own_gpus=True) for _ in range(2)], cores=8)
    assert log == ["begin", "end"] * 2


def run_of(name, device="auto", **fields):
    preset = getattr(presets, name)()
    vars(preset).update(fields, device=device)
    return LookingRun(name, preset, Destination.at(name))


@pytest.mark.slow
def test_only_a_run_that_would_use_a_gpu_sees_one(cards, in_tmp):
    jobs = [run_of(name) for name in ("CartPole_A3C", "CartPole_NEC", "Pong_A3C")]
    jobs += [run_of("Pong_A3C", "cpu"), run_of("CartPole_A3C", "gpu")]
    assert run(jobs, cores=1) == ["-1", "-1", "GPU-b", "-1", "GPU-b"]


@pytest.mark.parametrize(
    ("device", "gpus", "of_workers", "on_node", "reserved"),
    [
        ("gpu", 1, {}, 1, 0.25),
        ("gpu", 2, {}, 2, 2),
        ("gpu", 1, {"GPU": 8}, 8, 8),
        ("gpu", 1, {}, 0, 0.25),
        ("auto", 2, {}, 1, None),
        ("cpu", 0, {}, 1, None),
    ],
)
def test_a_learner_on_a_cluster_has_one_need(in_tmp, device, gpus, of_workers, on_node, reserved):
    job = run_of("CartPole_A3C", device, num_threads=8)
    job.gpus = gpus
    node = {"CPU": 16, "GPU": on_node, "memory": 64 * GB}
    assert job_needs(job, of_workers, [node]).get("GPU") == reserved
