"""Every operation that PyTorch has samples for is either refused, or right and reproducible."""

import contextlib

import pytest
import torch
from anygemm.torch import NotReproducibleError, reproducible
from catalogue import (
    ENTRIES,
    bits_of,
    evaluate,
    reproducible_results,
    samples_of,
    transposed_in_memory,
)
from machines import MACHINES, run_on
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

NEED_THEIR_STRIDES = "as_strided", "view", "take_along_dim"
# Their entries choose a seed of their own, but not in the in-place form.
SEED_THEMSELVES = "exponential", "normal.in_place", "uniform"
PROMISED = """
    matmul bmm dot einsum addmm sum mean var std linalg.vector_norm logsumexp cumsum softmax log_softmax
    exp tanh sigmoid sqrt pow log sin cos erf erfinv lerp addcdiv gather scatter_add sort topk
"""
PROMISED_LAYERS = """
    linear conv1d conv2d conv3d conv_transpose2d scaled_dot_product_attention layer_norm rms_norm
    group_norm instance_norm batch_norm relu gelu silu elu softplus mish glu cross_entropy nll_loss
    mse_loss l1_loss huber_loss kl_div binary_cross_entropy binary_cross_entropy_with_logits dropout
    max_pool2d interpolate.nearest interpolate.bilinear pad.reflect
"""


class DrawWatcher(TorchDispatchMode):
    """Our random numbers are not PyTorch's. test_rules.py checks their distributions."""

    has_drawn = False

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.has_drawn |= torch.Tag.nondeterministic_seeded in operation.tags
        return operation(*args, **kwargs or {})


def assert_close(found, wanted):
    finite = (
        wanted.to_dense().to(torch.cdouble).abs().nan_to_num(0, 0, 0).flatten().tolist()
    )
    atol = 1e-5 * max([1, *finite])
    torch.testing.assert_close(found, wanted, rtol=1e-4, atol=atol, equal_nan=True)


@pytest.mark.parametrize("name", ENTRIES)
def test_results_are_pytorchs_whatever_the_strides(name):
    entry = ENTRIES[name]
    for sample in samples_of(entry, maker=contextlib.nullcontext):
        if (found := reproducible_results(entry, sample)) is None:
            continue
        watcher = DrawWatcher()
        wanted = evaluate(entry.op, sample, lambda mode=watcher: mode)
        if "layer_norm" in name:
            # The gradient of a norm of one element is zero. In f32, PyTorch's is up to 2e-4 off.
            exact = evaluate(entry.op, sample, convert=torch.Tensor.double)
            wanted = [x.to(y.dtype) for x, y in zip(exact, wanted, strict=True)]
        for x, y in zip(found, wanted, strict=True):
            assert (x.shape, x.dtype) == (y.shape, y.dtype)
            if not watcher.has_drawn:
                assert_close(x, y)
        if not any(word in name for word in NEED_THEIR_STRIDES):
            moved = reproducible_results(entry, sample, transposed_in_memory)
            assert list(map(bits_of, moved)) == list(map(bits_of, found))


@pytest.mark.parametrize(
    "name",
    [*PROMISED.split(), *(f"nn.functional.{x}" for x in PROMISED_LAYERS.split())],
)
def test_what_the_manual_promises_is_not_refused(name):
    entry = ENTRIES[name]
    samples = samples_of(entry, maker=contextlib.nullcontext)
    assert samples
    for sample in samples:
        evaluate(entry.op, sample, reproducible)


@pytest.mark.parametrize("name", [x for x in ENTRIES if x not in SEED_THEMSELVES])
def test_in_place_and_out_forms_have_the_same_bits(name):
    entry = ENTRIES[name]
    for sample in samples_of(entry, maker=contextlib.nullcontext):
        sample = tree_map_only(torch.Tensor, torch.detach, sample)
        wanted = reproducible_results(entry, sample)
        if not wanted or len(wanted) != 1 or any(x in name for x in NEED_THEIR_STRIDES):
            continue
        forms, first = [], sample[0][0]
        if entry.supports_out:
            forms += [
                lambda *args, like=wanted[0], **kwargs: entry.op(
                    *args, **kwargs, out=like.new_empty(0)
                )
            ]
        if (
            entry.inplace_variant
            and torch.is_tensor(first)
            and (first.shape, first.dtype) == (wanted[0].shape, wanted[0].dtype)
        ):
            forms += [entry.inplace_variant]
        for form in forms:
            with contextlib.suppress(NotReproducibleError):
                assert bits_of(evaluate(form, sample, reproducible)[0]) == bits_of(
                    wanted[0]
                )


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16", "float16"])
def test_every_machine_gives_the_same_bits(dtype):
    first, *others = (run_on(machine, "catalogue.py", dtype) for machine in MACHINES)
    assert len(set(first.values())) > 200
    assert [name for name in first if any(x[name] != first[name] for x in others)] == []
