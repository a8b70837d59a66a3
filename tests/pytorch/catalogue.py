"""Runs the samples that PyTorch keeps for testing its own operations, forward and backward."""

import contextlib
import hashlib
import itertools
import json
import sys
import warnings

import torch
from anygemm.torch import NotReproducibleError, reproducible
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map_only

MOST_SAMPLES = 24
# Their results are uninitialised memory.
UNDEFINED = (
    *("empty", "empty_like", "empty_strided", "empty_permuted", "new_empty"),
    *("new_empty_strided", "resize_", "resize_as_"),
)
ENTRIES = {
    entry.full_name: entry
    for entry in op_db
    if torch.float32 in entry.supported_dtypes("cpu")
    and entry.name not in UNDEFINED
    # These need CUDA, and memory around their input.
    and not entry.full_name.startswith(("jiterator", "as_strided.partial_views"))
}


def samples_of(entry, dtype=torch.float32, maker=reproducible):
    """Spread over the entry's list. They are the same on every machine if `maker` allows."""
    torch.manual_seed(0)
    has_gradient = entry.supports_autograd and dtype in entry.supported_backward_dtypes(
        "cpu"
    )
    with maker(), warnings.catch_warnings(action="ignore"):
        found = entry.sample_inputs("cpu", dtype, requires_grad=has_gradient)
        found = list(itertools.islice(found, 400))
    step = len(found) // MOST_SAMPLES + 1
    return [((each.input, *each.args), each.kwargs) for each in found[::step]]


def floats_in(values):
    return [
        each
        for each in tree_leaves(values)
        if isinstance(each, torch.Tensor) and each.is_floating_point()
    ]


def converted(sample, convert):
    """A copy of a sample, whose float tensors have gone through `convert`."""

    def copy(x):
        if not x.is_floating_point() or x.layout != torch.strided:
            return x
        return convert(x.detach()).requires_grad_(x.requires_grad)

    return tree_map_only(torch.Tensor, copy, sample)


def transposed_in_memory(x):
    order = list(reversed(range(x.dim())))
    return x.permute(order).clone(memory_format=torch.contiguous_format).permute(order)


def evaluate(function, sample, block=contextlib.nullcontext, convert=torch.clone):
    """The results, and then the gradients of a fixed mixture of them."""
    args, kwargs = converted(sample, convert)
    inputs = [x for x in floats_in([args, kwargs]) if x.requires_grad]
    with block(), warnings.catch_warnings(action="ignore"):
        torch.manual_seed(1)
        results = function(*args, **kwargs)
        outputs = [y for y in floats_in(results) if y.requires_grad]
        seeds = [
            (torch.arange(y.numel()) % 7 - 2).view(y.shape).to(y.dtype) for y in outputs
        ]
        gradients = []
        if inputs and outputs:
            gradients = torch.autograd.grad(outputs, inputs, seeds, allow_unused=True)
    return [x.detach() for x in tree_leaves([results, gradients]) if torch.is_tensor(x)]


def bits_of(x):
    """The bytes of the elements in index order. No NaN's own bits are promised."""
    x = x.detach().to_dense().resolve_conj().resolve_neg()
    if x.is_floating_point():
        x = torch.where(x.isnan(), torch.nan, x)
    flat = torch.empty(x.numel(), dtype=x.dtype).copy_(x.reshape(-1))
    return flat.view(torch.uint8).numpy().tobytes() if x.numel() else b""


def reproducible_results(entry, sample, convert=torch.clone):
    """None if the sample is refused."""
    try:
        return evaluate(entry.op, sample, reproducible, convert)
    except NotReproducibleError:
        return None


def digest_of(entry, dtype):
    """One hash of all the results that are not refused."""
    hasher = hashlib.sha256()
    try:
        samples = samples_of(entry, dtype)
    except NotReproducibleError:
        return "no samples"
    for sample in samples:
        for x in reproducible_results(entry, sample) or []:
            hasher.update(bits_of(x))
    return hasher.hexdigest()[:16]


if __name__ == "__main__":
    wanted = getattr(torch, sys.argv[1])
    entries = (x for x in ENTRIES.items() if wanted in x[1].supported_dtypes("cpu"))
    print(json.dumps({name: digest_of(entry, wanted) for name, entry in entries}))
