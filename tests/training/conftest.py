import pytest

from coach.visualization import learning_curve


@pytest.fixture(scope="module")
def quick_without_learning():
    """A run with `train=False` skips compiling the update, which would be most of its time."""
    from coach.agents import Agent

    def compile_if_needed(agent, compile_training=Agent.compile_training):
        if agent.preset.train:
            compile_training(agent)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Agent, "compile_training", compile_if_needed)
        patch.setattr(learning_curve, "draw_curve", lambda *_: None)
        yield
