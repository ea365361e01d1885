"""Exporting a trained policy as one file that needs no Coach.

TensorFlow is imported only once the request is known to be valid, so that refusals are quick.
"""

from dataclasses import dataclass
from pathlib import Path

from coach.catalog import PresetLike
from coach.export.check import Agreement, check_export
from coach.export.formats import Format, OutputPath
from coach.export.signature import Signature
from coach.inference.policy import preset_of_policy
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
    agent: str | None = None,
    preset: PresetLike | None = None,
    greedy: bool = False,
    replace: bool = False,
) -> Export:
    """Write the policy that `load_policy` gives to a file, and check the file against it.

    Args:
        run_folder: the folder that training named.
        output: the file. Its suffix selects the format.
        checkpoint: `'latest'`, or `'best'` for the weights that evaluated highest.
        agent: for a game of several agents, the name of the one that the file is to play.
        preset: needed only when the run used a class of yours that cannot be imported again.
        greedy: take the best action, whatever the run's evaluation policy is.
        replace: allow an existing export at `output` to be replaced.

    Raises:
        InputError: if the run or the output is refused, or a part of the user's cannot be exported.
        RunError: if the file does not act as the policy does. Nothing is written then.
    """
    saved = SavedRun(run_folder).for_agent(agent)
    destination = OutputPath(output, replace=replace)
    weights = Checkpoint.read(saved.path, checkpoint).of_policy(saved.policy_name)
    interface = saved.interface()
    chosen = saved.with_own_embedders(preset_of_policy(saved, preset))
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
            built = build_agent(chosen, env_spec, envs=1, seed=0)
            weights.load_into(built.network)
            graph = PolicyGraph(built, interface, destination.format.batch)
            runtime = RUNTIMES[destination.format]
            runtime.write(graph.freeze(), graph.signature, draft)
            # A second agent, since making the graph may have changed the first one's weights.
            built = build_agent(chosen, env_spec, envs=1, seed=0)
            weights.load_into(built.network)
            policy = Policy(built, interface)
            agreement = check_export(runtime.load(draft), policy, graph.signature, graph.tolerance)
    return Export(destination.path, destination.format, graph.signature, agreement)
