"""A trained policy as one file that needs no Coach. TensorFlow loads once the request is valid."""

import copy
from dataclasses import dataclass
from pathlib import Path

from coach.catalog import PresetLike, find_preset
from coach.export.check import Agreement, check
from coach.export.formats import Format, Target
from coach.export.signature import Signature
from coach.inference.policy import Policy
from coach.parameters.validation import validate
from coach.runs.checkpoints import Checkpoint
from coach.runs.folder import PathLike
from coach.runs.reader import SavedRun
from coach.training.builder import build_agent


@dataclass(frozen=True)
class Export:
    path: Path
    format: Format
    signature: Signature
    agreement: Agreement


def export_policy(
    run_folder: PathLike,
    output: PathLike,
    checkpoint: str = "latest",
    *,
    preset: PresetLike | None = None,
    greedy: bool = False,
    replace: bool = False,
) -> Export:
    """Write the policy that `load_policy` gives, in the format that the name of `output` says.

    Raises:
        InputError: if the run or the output is refused, or a part of the user's cannot be exported.
        RunError: if the file does not act as the policy does. Nothing is written then.
    """
    saved, target = SavedRun(run_folder), Target(output, replace=replace)
    weights, interface = Checkpoint.read(saved.path, checkpoint), saved.interface()
    chosen = saved.preset(with_environment=False) if preset is None else find_preset(preset)
    chosen = copy.deepcopy(validate(chosen))
    chosen.precision = "float32"  # the runtimes have no bfloat16
    chosen.device = "cpu"  # a GPU would round its products to fewer bits than the file does
    chosen.eager = False
    if greedy:
        chosen.exploration.evaluation_policy = "Greedy"

    with target.draft() as draft:
        from coach.backend import tf
        from coach.export.graph import PolicyGraph
        from coach.export.runtimes import RUNTIMES

        with tf.device("CPU"):
            *_, env_spec = interface.translators(chosen.env, chosen.rescaling_interpolation_type)
            agent = build_agent(chosen, env_spec, envs=1, seed=0)
            weights.load_into(agent.network)
            graph = PolicyGraph(agent, interface, target.format.batch)
            runtime = RUNTIMES[target.format]
            runtime.write(graph.freeze(), graph.signature, draft)
            policy = Policy(chosen, interface, weights)  # a live run may have saved others by now
            agreement = check(runtime.load(draft), policy, graph.signature, graph.leeway)
    return Export(target.path, target.format, graph.signature, agreement)
