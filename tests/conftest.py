import gc
import os
import subprocess
import sys
from pathlib import Path

import hypothesis
import pytest

ROOT = Path(__file__).parents[1]

# Tests run side by side, and tiny networks only lose by sharing out their work.
for variable in ("TF_NUM_INTRAOP_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
# Without cached bytecode, each of the hundreds of child interpreters would compile Coach again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
# Tracing makes many objects that live long, and by default every 700th starts a collection.
gc.set_threshold(50_000)
# The tests expect the CPU's devices and arithmetic, also on a machine with a GPU.
os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
# onnxruntime would report its use to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# What a command prints must not depend on how long it takes.
os.environ["COACH_PROGRESS_SECONDS"] = "0"

# The quick tier, exact resume, and every preset's first update keep the graphs that users run.
WITHOUT_GRAPPLER = (
    *("agents/", "automatic/", "doctor/", "export/", "importers/", "policy/", "video/"),
    *("test_combinations", "test_docs", "test_examples", "test_fields", "test_released_hooks"),
)

hypothesis.settings.register_profile("quick", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="count a skipped test as failed")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--fail-on-skip") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="module", autouse=True)
def _older_objects_frozen():
    """Each run leaves a few graphs that are never freed. Spare the collector walking them."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="module", autouse=True)
def _no_stacks_in_graphs():
    """TensorFlow stores the Python stack with each operation, to quote it if that one fails.

    Under pytest's deep stack that is about a tenth of tracing. Child interpreters still store them.
    """
    with pytest.MonkeyPatch.context() as patch:
        if tf_stack := sys.modules.get("tensorflow.python.util.tf_stack"):
            stack = tf_stack.extract_stack()
            patch.setattr(tf_stack, "extract_stack", lambda stacklevel=1: stack)
        yield


@pytest.fixture(scope="module", autouse=True)
def _no_grappler(request):
    """Turn off TensorFlow's graph optimiser, a fifth of a tiny run, for `WITHOUT_GRAPPLER`."""
    tf = sys.modules.get("tensorflow")
    name = request.path.relative_to(ROOT / "tests").as_posix()
    if tf is None or not name.startswith(WITHOUT_GRAPPLER):
        yield
        return
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    yield
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})


@pytest.fixture(autouse=True)
def _no_curves(monkeypatch):
    """The curve is a large part of a tiny run. Child processes and wider scopes still draw it."""
    monkeypatch.setattr("coach.visualization.learning_curve.draw_curve", lambda *_: None)


@pytest.fixture(autouse=True)
def _no_carla_server(monkeypatch):
    monkeypatch.delenv("CARLA_ROOT", raising=False)


@pytest.fixture
def in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cli(in_tmp, capfd):
    """Runs the command in this process, where TensorFlow is loaded already."""
    from coach.cli.main import main

    def run(*arguments):
        capfd.readouterr()
        status = main([str(argument) for argument in arguments])
        return subprocess.CompletedProcess(arguments, status, *capfd.readouterr())

    return run


@pytest.fixture
def python(in_tmp):
    """Starts a new interpreter, which can import the toy environments."""
    started = []

    def start(*arguments, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        command = [sys.executable, *map(str, arguments)]
        started.append(subprocess.Popen(command, env=environment, **pipes | options))
        return started[-1]

    yield start
    for process in started:
        with process:  # closes the pipes and waits
            process.kill()
