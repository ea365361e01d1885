"""A batch of one is as right as any other, and never reaches oneDNN's reference kernel."""

import platform
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from coach import backend
from coach.backend import tf
from coach.networks import convolution
from coach.networks.convolution import Conv2D, with_at_least_two_rows


@settings(max_examples=30)
@given(
    kernel=st.integers(1, 4),
    stride=st.integers(1, 3),
    shape=st.tuples(st.integers(4, 9), st.integers(4, 9), st.integers(1, 3)),
    padding=st.sampled_from(["valid", "same"]),
    max_patch_values=st.sampled_from([0, 10**6]),
)
def test_one_row_is_convolved_as_in_a_larger_batch(
    kernel, stride, shape, padding, max_patch_values
):
    images = np.random.default_rng(0).normal(size=(2, *shape)).astype(np.float32)
    layer = Conv2D(2, kernel, stride, padding=padding, bias_initializer="ones")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(convolution, "MAX_PATCH_VALUES", max_patch_values)
        assert_allclose(layer(images[:1]), layer(images)[:1], atol=1e-5)


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_a_doubled_row_has_the_result_and_the_gradient_of_one(rows):
    weight, sizes = tf.Variable(2.0), tf.Variable(0)

    def scale(x):
        sizes.assign(tf.shape(x)[0])
        return weight * x

    @tf.function(input_signature=[tf.TensorSpec([None, 1])], autograph=False)
    def run(x):
        with tf.GradientTape() as tape:
            y = with_at_least_two_rows(scale, x)
        return y, tape.gradient(y, weight)

    y, gradient = run(tf.ones((rows, 1)))
    assert (y.numpy().tolist(), float(gradient), int(sizes)) == ([[2]] * rows, rows, max(rows, 2))


def test_a_limit_on_the_instruction_set_rules_out_bfloat16(monkeypatch):
    monkeypatch.setattr(backend, "_BFLOAT16_FLAGS", {"processor"})  # which every Linux lists
    monkeypatch.delenv("ONEDNN_MAX_CPU_ISA", raising=False)
    assert backend.has_bfloat16() == (platform.system() == "Linux")
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    assert not backend.has_bfloat16()


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="AVX2 is an instruction set of x86")
def test_nothing_reaches_a_reference_kernel_on_avx2(python, monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    monkeypatch.setenv("ONEDNN_VERBOSE", "1")
    process = python("-m", "tests.networks.on_avx2")
    log, errors = process.communicate()
    assert process.returncode == 0, errors
    assert errors.count("which this CPU could only emulate") == 1
    cases = re.split(r"^case ", log, flags=re.MULTILINE)[1:]
    assert len(cases) == 8
    for case in cases:
        name = case.partition("\n")[0]
        kernels = set(re.findall(r"primitive,exec,cpu,(\w+),([^,]*),", case))
        assert any(kind == "convolution" for kind, _ in kernels), name
        assert [each for each in kernels if re.search(r"\bref", each[1])] == [], name
