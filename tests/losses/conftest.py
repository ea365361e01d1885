import numpy as np
import pytest

from coach.backend import tf


@pytest.fixture(params=["eager", "graph", "xla"])
def run(request):
    """Calls a function with its lists as tensors, in each of TensorFlow's ways."""

    def call(function, *args):
        if request.param != "eager":
            function = tf.function(function, jit_compile=request.param == "xla", autograph=False)
        tensors = [tf.constant(arg) if isinstance(arg, list) else arg for arg in args]
        return np.asarray(function(*tensors))

    return call
