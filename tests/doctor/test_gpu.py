"""The doctor's GPU checks. The probe runs for real on a CPU device; cards are stand-ins."""

import json
from pathlib import Path

import pytest

from coach.doctor import gpu_checks, gpu_probe
from coach.doctor.gpu_checks import check_gpu
from tests.toys import Counter, small_preset

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("card")]


@pytest.fixture
def card(driver, monkeypatch):
    """The driver reports a card, and TensorFlow sees it."""
    driver.write_text("#!/bin/sh\necho '0, GPU-1234, NVIDIA RTX 5090, 32000'\n")
    monkeypatch.setattr("coach.backend.GPUS", ["a card"])
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.fixture
def fail(monkeypatch):
    def plant(fault):
        monkeypatch.syspath_prepend(Path(__file__).parents[2])
        monkeypatch.setattr(gpu_probe, "CHILD_MODULE", "tests.doctor.failing_probe")
        monkeypatch.setenv("PROBE_FAULT", fault)

    return plant


def test_a_working_device_is_noted(monkeypatch):
    monkeypatch.setattr(gpu_checks, "DEVICE", "/CPU:0")
    note = check_gpu(small_preset(Counter, use_xla=True))
    assert note.text == "A convolution ran on the GPU (NVIDIA RTX 5090), also through XLA."


def test_the_probe_does_not_fall_back_to_the_cpu():
    failure = gpu_probe.probe_device("/GPU:99", [gpu_probe.CONVOLUTION])
    assert failure.stage == gpu_probe.CONVOLUTION
    assert "GPU:99" in failure.cause


@pytest.mark.parametrize(
    ("fault", "field", "cause"),
    [
        ("convolution raises", "device", "CUDA_ERROR_INVALID_PTX"),
        ("convolution aborts", "device", "(Aborted). LLVM ERROR: Unsupported target."),
        ("xla raises", "use_xla", "CUDA_ERROR_INVALID_PTX"),
        ("xla aborts", "use_xla", "(Aborted). LLVM ERROR: Unsupported target."),
    ],
)
def test_a_failure_names_its_cause_and_the_way_out(fail, fault, field, cause):
    fail(fault)
    found = check_gpu(small_preset(Counter, use_xla=True))
    assert (found.kind, found.field) == ("broken-gpu", field)
    assert cause in found.symptom
    assert "newer than this TensorFlow" in found.symptom
    assert field in found.fix
    assert "device = 'cpu'" in found.fix


def test_a_hang_is_a_fault(fail, monkeypatch):
    fail("convolution hangs")
    monkeypatch.setattr(gpu_probe, "SECONDS_PER_STAGE", 0)
    assert "no answer came" in check_gpu(small_preset(Counter)).symptom


def test_the_fixes_cure_it(fail):
    fail("xla aborts")
    assert check_gpu(small_preset(Counter, use_xla=False)).text.startswith("A convolution ran")
    fail("convolution aborts")
    assert "no GPU was tried" in check_gpu(small_preset(Counter, device="cpu")).text


@pytest.mark.parametrize(
    ("visible", "field"), [(None, ".[gpu]"), ("0", ".[gpu]"), ("-1", "CUDA_VISIBLE_DEVICES")]
)
def test_a_card_that_tensorflow_cannot_see(monkeypatch, visible, field):
    monkeypatch.setattr("coach.backend.GPUS", [])
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    found = check_gpu(small_preset(Counter))
    assert (found.kind, found.field) == ("unseen-gpu", field)
    assert field in found.fix
    assert "NVIDIA RTX 5090" in found.symptom


def test_no_card_is_a_fault_only_if_the_preset_insists(driver, monkeypatch):
    driver.write_text("#!/bin/sh\nexit 9\n")
    monkeypatch.setattr("coach.backend.GPUS", [])
    assert "will run on the CPU" in check_gpu(small_preset(Counter)).text
    assert check_gpu(small_preset(Counter, device="gpu")).field == "device"


def test_the_command_reports_a_missing_extra_and_the_machine(cli, monkeypatch):
    monkeypatch.setattr("coach.backend.GPUS", [])
    monkeypatch.setattr("coach.resources.usable_cores", lambda: 3)
    monkeypatch.setattr("coach.resources.machine_memory", lambda: 7e9)
    result = cli("doctor", "-p", "CartPole_A3C", "-cp", "device='gpu'", "--json")
    document = json.loads(result.stdout)
    assert result.returncode == 1
    assert [each["field"] for each in document["findings"]] == [".[gpu]"]
    assert "Coach may use 3 cores and 7.0 GB of memory here." in document["notes"]
