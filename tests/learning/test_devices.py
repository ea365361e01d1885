"""Where networks run. There is no GPU here: logical CPUs and the kernel registry stand in."""

import json
import threading

import numpy as np
import pytest
from tensorflow.python.framework import kernels

import coach
from coach import InputError
from coach.backend import tf
from coach.env_spec import EnvironmentSpec, Input
from coach.gpus import Gpu
from coach.learning import devices, graph_function
from coach.learning.graph_function import GraphFunction
from coach.parameters.validation import validate
from coach.training.builder import build_agent
from tests.agents.by_hand import linear_agent, messages
from tests.toys import Lottery, small_preset


@pytest.mark.slow
def test_each_network_runs_where_its_preset_says(python):
    output, errors = python("-m", "tests.learning.on_logical_devices").communicate()
    assert "GPU (2 devices)" in output, errors
    results = json.loads(output.splitlines()[-1])
    assert results["small"] == results["large, on the cpu"] == ["CPU", "CPU:0"]
    assert results["small, asked for"] == ["GPU", "CPU:1"]
    assert results["export"] == ["CPU:0"]
    for name in ("PPO", "TD3"):
        assert results[name] == ["GPU", "CPU:1"]  # the second one is left alone
        assert results[f"{name} on two"] == ["GPU", "CPU:1", "CPU:2"]
        assert results[f"{name} apart"] < 1e-3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fields", "reason"), [({"device": "gpu"}, "sees none"), ({"num_gpus": 2}, "sees 0")]
)
def test_gpus_that_are_not_there_are_refused(fields, reason, in_tmp):
    with pytest.raises(InputError, match=reason):
        coach.train(small_preset(Lottery, **fields), 1)
    run = coach.train(small_preset(Lottery), 1)
    scores = coach.evaluate(run, preset=small_preset(Lottery, **fields))  # needs none
    assert scores.mean == run.summary["evaluation_return"]


@pytest.mark.parametrize(
    ("fields", "visible"), [({"device": "cpu"}, []), ({}, ["A"]), ({"num_gpus": 2}, ["A", "B"])]
)
def test_the_command_opens_only_the_cards_that_it_uses(fields, visible, monkeypatch):
    calls = []
    monkeypatch.setattr(devices, "GPUS", ["A", "B", "C"])
    monkeypatch.setattr(devices, "process_has_one_run", threading.Event())
    monkeypatch.setattr(tf.config, "set_visible_devices", lambda cards, kind: calls.append(cards))
    devices.hide_unused_gpus(small_preset("", **fields))
    devices.process_has_one_run.set()
    devices.hide_unused_gpus(small_preset("", **fields))
    assert calls == [visible]


def test_inputs_are_made_on_the_host_and_the_graph_is_called_on_its_device(monkeypatch):
    from tensorflow.python import pywrap_tfe

    seen, execute = [], pywrap_tfe.TFE_Py_Execute

    def spy(handle, device, name, inputs, *rest):
        seen.append((device, [each.backing_device for each in inputs]))
        return execute(handle, devices.HOST, name, inputs, *rest)

    concrete = tf.function(lambda x: [x + 1]).get_concrete_function(tf.TensorSpec([1], tf.uint8))
    monkeypatch.setattr(pywrap_tfe, "TFE_Py_Execute", spy)
    graph_function.make_caller(concrete, "/device:GPU:1")([np.uint8([1])])
    assert seen[-1] == ("/device:GPU:1", [devices.HOST])


@pytest.mark.parametrize(("device", "count"), [("auto", 1), ("cpu", 0)])
def test_a_card_that_tensorflow_cannot_use_is_named(device, count, monkeypatch):
    monkeypatch.setattr(devices, "visible_gpus", lambda: [Gpu(0, "GPU-0", "RTX 4090", 1)])
    agent = linear_agent(device=device, eager=True)
    agent.compile_training()
    assert ["RTX 4090" in each and ".[gpu]" in each for each in messages(agent)] == [True] * count


def test_a_gpu_run_sets_its_switches_and_the_next_run_is_not_left_deterministic():
    from tensorflow.python.framework.config import is_op_determinism_enabled

    devices.configure_gpu(small_preset("", precision="float32"), is_used=True)
    found = is_op_determinism_enabled(), tf.config.experimental.tensor_float_32_execution_enabled()
    devices.configure_gpu(small_preset("", seed=None), is_used=True)
    assert found == (True, False)
    assert not is_op_determinism_enabled()
    assert tf.config.experimental.tensor_float_32_execution_enabled()


def test_without_the_private_interface_a_graph_is_called_the_public_way(monkeypatch):
    from tensorflow.python.eager import core

    monkeypatch.delattr(core, "_status_to_exception")
    public, original = [], graph_function._public_caller
    monkeypatch.setattr(
        graph_function, "_public_caller", lambda *a: public.append(1) or original(*a)
    )
    double = GraphFunction(lambda batch: {"y": 2 * batch["x"]}, devices.HOST)
    assert double({"x": np.float32([1, 2])})["y"].tolist() == [2, 4]
    assert public == [1]
    with pytest.raises(KeyError, match="traced for the keys"):
        double({"x": np.float32([1]), "z": np.float32([1])})


def lacks_gpu_kernel(node):
    def fits(kernel):
        return kernel.device_type == "GPU" and all(
            node.attr[each.name].type in each.allowed_values.list.type
            for each in kernel.constraint
            if node.attr[each.name].type
        )

    registered = kernels.get_registered_kernels_for_op(node.op).kernel
    is_anywhere = any(kernel.device_type == "DEFAULT" for kernel in registered)
    return bool(registered) and not is_anywhere and not any(map(fits, registered))


@pytest.mark.slow
@pytest.mark.skipif(not tf.test.is_built_with_cuda(), reason="this TensorFlow has no GPU kernels")
@pytest.mark.parametrize(
    ("agent", "actions"),
    [(coach.ActorCritic, ((), (True,))), (coach.SAC, ((), (True,))), (coach.Rainbow, ((2,), ()))],
)
def test_all_but_the_gathering_of_frames_has_a_gpu_kernel(agent, actions, monkeypatch):
    """Frames stay on the host until a minibatch is taken from them, and so cross only once."""
    graphs, trace = [], GraphFunction.trace

    def trace_and_keep(*arguments):
        graphs.append(trace(*arguments))
        return graphs[-1]

    monkeypatch.setattr(GraphFunction, "trace", trace_and_keep)
    fields = {"agent__embedder_layers": [(32, 3, 1), (8, 3, 1)], "batch_size": 2}
    env_spec = EnvironmentSpec({"observation": Input((40, 40, 1), "uint8")}, *actions)
    agent = build_agent(validate(small_preset("", agent, **fields)), env_spec, 1, 0)
    agent.compile_training()
    batch, _ = agent.prepare(agent.example_experience())
    agent.learner.update(agent.train_step, batch, [np.zeros(2, np.int32)])

    definitions = [concrete.graph.as_graph_def() for concrete in graphs]
    nodes = [node for each in definitions for node in each.node]
    nodes += [node for each in definitions for f in each.library.function for node in f.node_def]
    assert {"Conv2D", "Conv3D", "Conv2DBackpropFilter"} <= {node.op for node in nodes}
    lacking = {(node.op, node.attr["Tparams"].type) for node in nodes if lacks_gpu_kernel(node)}
    assert lacking == {("GatherV2", tf.uint8.as_datatype_enum)}
