"""Exporting a trained policy as one file that needs no Coach.

TensorFlow is imported only once the request is known to be valid, so that refusals are quick.
"""

from dataclasses import dataclass
from pathlib import Path

from coach.catalog import PresetLike, find_preset
from coach.export.check import Agreement, check_export
from coach.export.formats import Format, OutputPath
from coach.export.signature import Signature
from coach.parameters.validation import validate
from coach.policy import Policy
from coach.runs.checkpoints import Checkpoint
from coach.runs.folder import PathLike
from coach.runs.reader import SavedRun
from coach.training.builder import build_agent


@dataclass(frozen=True)
class Export:
    """A file that was written, with its inputs and outputs and the result of its check."""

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
    """Write the policy that `load_policy` gives to a file, and check the file against it.

    Args:
        run_folder: the folder that training named.
        output: the file. Its suffix selects the format.
        checkpoint: `'latest'`, or `'best'` for the weights that evaluated highest.
        preset: needed only when the run used a class of yours that cannot be imported again.
        greedy: take the best action, whatever the run's evaluation policy is.
        replace: allow an existing export at `output` to be replaced.

    Raises:
        InputError: if the run or the output is refused, or a part of the user's cannot be exported.
        RunError: if the file does not act as the policy does. Nothing is written then.
    """
    saved = SavedRun(run_folder)
    destination = OutputPath(output, replace=replace)
    weights = Checkpoint.read(saved.path, checkpoint)
    interface = saved.interface()
    chosen = saved.preset(with_environment=False) if preset is None else find_preset(preset)
    chosen = saved.with_own_embedders(validate(chosen))
    chosen.precision = "float32"  # the runtimes have no bfloat16
    chosen.device = "cpu"  # a GPU would round its products to fewer bits than the file does
    chosen.eager = False
    if greedy:
        chosen.exploration.evaluation_policy = "Greedy"

    with destination.draft() as draft:
        from coach.backend import tf
        from coach.export.graph import PolicyGraph
        from coach.export.runtimes import RUNTIMES

        with tf.device("CPU"):
            _, _, env_spec = interface.translators(chosen.env, chosen.rescaling_interpolation_type)
            agent = build_agent(chosen, env_spec, envs=1, seed=0)
            weights.load_into(agent.network)
            graph = PolicyGraph(agent, interface, destination.format.batch)
            runtime = RUNTIMES[destination.format]
            runtime.write(graph.freeze(), graph.signature, draft)
            # A second agent, since making the graph may have changed the first one's weights.
            agent = build_agent(chosen, env_spec, envs=1, seed=0)
            weights.load_into(agent.network)
            policy = Policy(agent, interface)
            agreement = check_export(runtime.load(draft), policy, graph.signature, graph.tolerance)
    return Export(destination.path, destination.format, graph.signature, agreement)
