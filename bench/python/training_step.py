"""Times a transformer's training step in plain PyTorch and under `reproducible()`.

The two sides take turns in one process, so that a busy machine slows both alike. Each
side's first loss is checked against the other's before anything is timed.
"""

import argparse
import copy
import math
import statistics
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial

import anygemm.torch
import torch
from torch import Tensor, nn

Block = Callable[[], AbstractContextManager[None]]


@dataclass(frozen=True)
class Size:
    """A model, and the batch of one step."""

    layers: int
    width: int
    heads: int
    vocabulary: int
    batch: int
    tokens: int


SIZES = {
    "tiny": Size(layers=2, width=64, heads=4, vocabulary=256, batch=8, tokens=32),
    "small": Size(layers=4, width=128, heads=4, vocabulary=1024, batch=16, tokens=64),
    "medium": Size(layers=4, width=384, heads=6, vocabulary=4096, batch=8, tokens=128),
}


class LanguageModel(nn.Module):
    """A causal transformer from PyTorch's own layers."""

    def __init__(self, size: Size, dropout: float) -> None:
        super().__init__()
        self.words = nn.Embedding(size.vocabulary, size.width)
        self.places = nn.Embedding(size.tokens, size.width)
        layer = nn.TransformerEncoderLayer(
            size.width, size.heads, 4 * size.width, dropout, "gelu", batch_first=True
        )
        self.layers = nn.TransformerEncoder(layer, size.layers)
        self.head = nn.Linear(size.width, size.vocabulary)

    def forward(self, text: Tensor) -> Tensor:
        """The loss of predicting each token from those before it."""
        count = text.shape[1] - 1
        x = self.words(text[:, :-1]) + self.places(torch.arange(count))
        mask = nn.Transformer.generate_square_subsequent_mask(count)
        scores = self.head(self.layers(x, mask, is_causal=True))
        return nn.functional.cross_entropy(scores.flatten(0, 1), text[:, 1:].flatten())


class Side:
    """One copy of the model, with its optimizer and the times of its steps."""

    def __init__(self, model: nn.Module, text: Tensor, block: Block) -> None:
        self.model, self.text, self.block = copy.deepcopy(model), text, block
        self.optimizer = torch.optim.AdamW(self.model.parameters(), 1e-3)
        self.wall: list[float] = []
        self.cpu: list[float] = []

    def loss_without_dropout(self) -> float:
        """The sides draw different masks, so only this can be compared."""
        with self.block():
            loss = self.model.eval()(self.text).item()
        self.model.train()
        return float(loss)

    def step(self) -> None:
        """Forward, backward, gradient clipping and AdamW."""
        self.optimizer.zero_grad()
        self.model(self.text).backward()
        nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self.optimizer.step()

    def take_turn(self) -> None:
        """Times one step, after another that refills the caches."""
        with self.block():
            self.step()
            wall, cpu = time.perf_counter(), time.process_time()
            self.step()
            self.wall.append(time.perf_counter() - wall)
            self.cpu.append(time.process_time() - cpu)


def compare(name: str, dropout: float, rounds: int, device: str | None) -> str:
    """A row of the table. A speed is plain PyTorch's time over ours, in the same round."""
    size = SIZES[name]
    torch.manual_seed(0)
    model = LanguageModel(size, dropout)
    text = torch.randint(size.vocabulary, (size.batch, size.tokens + 1))
    plain = Side(model, text, nullcontext)
    ours = Side(model, text, partial(anygemm.torch.reproducible, device=device))
    losses = plain.loss_without_dropout(), ours.loss_without_dropout()
    if not math.isclose(*losses, rel_tol=1e-5):
        raise SystemExit(f"the losses of {name} differ: {losses}")
    for _ in range(rounds):
        plain.take_turn()
        ours.take_turn()
    wall = [a / b for a, b in zip(plain.wall, ours.wall, strict=True)]
    cpu = [a / b for a, b in zip(plain.cpu, ours.cpu, strict=True)]
    low, middle, high = statistics.quantiles(wall)
    return (
        f"| {name} | {dropout} | {1e3 * statistics.median(plain.wall):.1f} "
        f"| {1e3 * statistics.median(ours.wall):.1f} "
        f"| {middle:.2f} ({low:.2f} to {high:.2f}) | {statistics.median(cpu):.2f} |"
    )


def main() -> None:
    """Prints a table in Markdown."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--dropout", nargs="+", type=float, default=[0.0, 0.1])
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--device", default="cpu", help="as in anygemm.matmul")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    print(f"PyTorch {torch.__version__}, {options.threads} threads, {options.device}\n")
    print(
        "| Model | Dropout | Plain, ms | Ours, ms | Speed (quartiles) | By CPU time |"
    )
    print("|---|---|---|---|---|---|")
    for name in options.sizes:
        for dropout in options.dropout:
            print(compare(name, dropout, options.rounds, options.device), flush=True)


if __name__ == "__main__":
    main()
