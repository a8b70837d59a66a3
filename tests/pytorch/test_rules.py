"""What the catalogue cannot show: distributions, optimizers, accuracy, refusals and settings."""

import copy
import math
import re
import threading
from pathlib import Path

import anygemm
import numpy as np
import pytest
import torch
from anygemm.torch import NotReproducibleError, reproducible
from programs import LanguageModel, counting_text, train
from torch import distributions, nn, optim

COUNT = 100_000


def filled(initialise, *arguments):
    return lambda: initialise(torch.empty(COUNT), *arguments)


def truncated(x):
    below = distributions.Normal(0, 1).cdf
    return (below(x) - below(torch.tensor(-2))) / math.erf(2 / math.sqrt(2))


@pytest.mark.parametrize(
    ("draw", "cdf"),
    [
        (filled(nn.init.uniform_, -1, 3), distributions.Uniform(-1, 3).cdf),
        (filled(nn.init.normal_, 2, 3), distributions.Normal(2, 3).cdf),
        (filled(nn.init.trunc_normal_), truncated),
        (filled(torch.Tensor.exponential_, 2), distributions.Exponential(2).cdf),
        (
            lambda: torch.randn(COUNT, dtype=torch.float64),
            distributions.Normal(0, 1).cdf,
        ),
    ],
)
def test_continuous_distributions(draw, cdf):
    """Kolmogorov's test, at a level of 0.001."""
    torch.manual_seed(0)
    with reproducible():
        values, again = draw(), draw()
    gaps = cdf(values.sort().values) - torch.arange(COUNT) / COUNT
    assert gaps.abs().max() < 1.95 / math.sqrt(COUNT)
    assert (
        abs(
            torch.corrcoef(torch.stack([values[1:], values[:-1], again[1:]])).triu(1)
        ).max()
        < 0.02
    )


def test_discrete_distributions():
    torch.manual_seed(0)
    weights = torch.tensor([1.0, 0, 3, 6])
    with reproducible():
        dropped = nn.functional.dropout(torch.ones(COUNT), 0.2)
        trials = torch.bernoulli(weights.expand(COUNT, 4) / 10)
        replaced = torch.multinomial(weights, COUNT, True)
        first = torch.multinomial(weights.expand(COUNT, 4), 2)[:, 0]
    assert set(dropped.tolist()) == {0, 1.25} and abs(dropped.mean() - 1) < 0.01
    for counts in trials.sum(0), replaced.bincount(), first.bincount():
        assert counts[1] == 0
        torch.testing.assert_close(counts / COUNT, weights / 10, atol=0.01, rtol=0)


@pytest.mark.parametrize("shape", [(100, 100), (1, 100), (70, 30), (8, 4, 3, 3)])
def test_orthogonal_weights_are_orthogonal(shape):
    with reproducible():
        weights = nn.init.orthogonal_(torch.empty(shape)).flatten(1).double()
    short = weights if len(weights) <= weights.shape[1] else weights.T
    assert (short @ short.T - torch.eye(len(short))).abs().max() < 1e-7


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (optim.SGD, {"momentum": 0.9, "nesterov": True, "weight_decay": 0.1}),
        (optim.SGD, {"momentum": 0.9, "foreach": True}),
        (optim.Adam, {"amsgrad": True, "weight_decay": 0.1}),
        (optim.Adam, {"foreach": True, "weight_decay": 0.1}),
        (
            optim.Adam,
            {"fused": True, "amsgrad": True, "maximize": True, "weight_decay": 0.1},
        ),
        (optim.AdamW, {"fused": True}),
        (optim.AdamW, {"foreach": True, "amsgrad": True}),
        (optim.RMSprop, {}),
        (optim.Adagrad, {}),
    ],
)
def test_optimizers_take_pytorchs_steps(kind, options):
    def steps():
        x = nn.Parameter(torch.arange(-20.0, 21) / 8)
        optimizer = kind([x], lr=0.01, **options)
        for step in range(12):
            x.grad = x.detach().roll(step) + 0.3
            optimizer.step()
        return x, optimizer.state_dict()["param_groups"]

    with reproducible():
        found, settings = steps()
    wanted, plain_settings = steps()
    torch.testing.assert_close(found, wanted)
    assert settings == plain_settings
    assert all(type(beta) is float for beta in settings[0].get("betas", ()))


def test_a_transformer_learns_as_in_plain_pytorch():
    torch.manual_seed(0)
    model, batches = LanguageModel(dropout=0), [counting_text() for _ in range(10)]
    twin = copy.deepcopy(model)
    with reproducible():
        found = train(twin, optim.SGD(twin.parameters(), 0.5), batches)
    torch.testing.assert_close(
        found, train(model, optim.SGD(model.parameters(), 0.5), batches)
    )


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.RNN])
def test_recurrent_layers(kind):
    layer, x = kind(8, 16, 2), torch.rand(5, 3, 8, requires_grad=True)

    def results():
        y = layer(x)[0]
        return y, torch.autograd.grad(y.sum(), [x, *layer.parameters()])

    with reproducible():
        found = results()
    torch.testing.assert_close(found, results())


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        *((name, -80, 80) for name in ("exp2", "expm1", "sin", "cos", "tan", "erf")),
        *((name, 0, 1e6) for name in ("log", "log2", "log10", "sqrt")),
        *(("log1p", -1, 1), ("erfinv", -1, 1), ("erfc", -5, 9), ("sin", -1e8, 1e8)),
    ],
)
def test_elementary_functions_are_within_an_ulp(name, low, high):
    x = torch.linspace(low, high, COUNT)
    x = torch.cat([x, x * 1e-9, torch.tensor([0, -0.0, math.inf, -math.inf, math.nan])])
    with reproducible():
        found = getattr(torch, name)(x)
    wanted = getattr(torch, name)(x.double())
    torch.testing.assert_close(
        found.double(), wanted, rtol=2**-23, atol=0, equal_nan=True
    )


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("linalg_svd", lambda: torch.linalg.svd(torch.eye(2))),
        ("fft", lambda: torch.fft.fft(torch.ones(4))),
        ("lgamma", lambda: torch.arange(3).lgamma()),
        ("geometric", lambda: torch.ones(3, dtype=torch.int64).geometric_(0.5)),
        ("mm", lambda: torch.eye(2).double() @ torch.eye(2).double()),
        ("mul", lambda: torch.ones(2, dtype=torch.cfloat) * 2),
    ],
)
def test_a_refusal_names_the_operation(name, call):
    call()
    with reproducible(), pytest.raises(NotReproducibleError, match=name):
        call()


def test_settings_come_back_after_nested_blocks_and_an_error():
    def settings():
        backends = torch.backends
        return backends.mkldnn.enabled, backends.mha.get_fastpath_enabled()

    @reproducible()
    def fail():
        with reproducible():
            pass
        assert settings() == (False, False)
        torch.ones(1).lgamma()

    with pytest.raises(NotReproducibleError):
        fail()
    assert settings() == (True, True)


def test_a_block_covers_only_its_thread():
    results = []
    with reproducible():
        thread = threading.Thread(target=lambda: results.append(torch.ones(1).lgamma()))
        thread.start()
        thread.join()
    assert results == [0]


def test_subnormals_are_kept_whatever_the_callers_mode():
    with reproducible():
        tiny = torch.tensor([1e-40])
    torch.set_flush_denormal(True)
    try:
        with reproducible():
            doubled = tiny + tiny
        assert (tiny + tiny).view(torch.int32) == 0
    finally:
        torch.set_flush_denormal(False)
    assert doubled == 2 * tiny > 0


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_matmul_takes_and_returns_tensors(dtype):
    a = torch.arange(12).view(3, 4).to(dtype) % 5
    out = torch.zeros(3, 3, dtype=dtype)
    torch.testing.assert_close(anygemm.matmul(a, a.T), a @ a.T)
    torch.testing.assert_close(anygemm.matmul(a[0], a[1]), a[0] @ a[1])
    assert anygemm.matmul(a, a.T, out, determinism="portable") is out
    torch.testing.assert_close(out, a @ a.T)
    assert anygemm.matmul(a, a.T, dtype=torch.float32).dtype == torch.float32
    assert np.array_equal(anygemm.to_device(a).numpy(), a.float())
    with pytest.raises(TypeError, match="^b .*gradient"):
        anygemm.matmul(a, nn.Parameter(a.T))


def test_the_manuals_example_runs():
    page = (Path(__file__).parents[2] / "docs/pytorch.md").read_text()
    names = {}
    exec(re.search(r"(?s)```python\n(.*?)```", page)[1], names)  # noqa: S102
    assert names["network"][1].bias.grad == 64
