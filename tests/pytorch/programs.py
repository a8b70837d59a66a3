"""Ordinary PyTorch programs, which print hashes of their results as JSON.

Usage: programs.py NAME [--plain] [--device DEVICE]. Without --plain, one line is added.
"""

import argparse
import hashlib
import json

import anygemm.torch
import torch
from torch import nn


def digest(*tensors):
    hasher = hashlib.sha256()
    for x in tensors:
        hasher.update(x.detach().reshape(-1).contiguous().view(torch.uint8).numpy())
    return hasher.hexdigest()[:16]


def two_layers():
    """The network of a PyTorch user's report, whose output differed between two CPUs."""
    torch.manual_seed(42)
    network = nn.Sequential(nn.Linear(100, 100), nn.Linear(100, 1))
    for layer in network:
        nn.init.orthogonal_(layer.weight)
    output = network(torch.rand(64, 100))
    return {"weights": digest(*network.parameters()), "output": digest(output)}


class LanguageModel(nn.Module):
    def __init__(self, dropout=0.1):
        super().__init__()
        self.words, self.places = nn.Embedding(50, 64), nn.Embedding(24, 64)
        layer = nn.TransformerEncoderLayer(
            64, 4, 160, dropout, "gelu", batch_first=True
        )
        self.layers = nn.TransformerEncoder(layer, 2)
        self.head = nn.Linear(64, 50)
        nn.init.trunc_normal_(self.places.weight, std=0.02)

    def forward(self, text):
        x = self.words(text[:, :-1]) + self.places.weight
        mask = nn.Transformer.generate_square_subsequent_mask(24, dtype=x.dtype)
        scores = self.head(self.layers(x, mask, is_causal=True))
        return nn.functional.cross_entropy(scores.transpose(1, 2), text[:, 1:])


def counting_text():
    """Each token is the last one plus 3, so there is something to learn."""
    return (torch.randint(50, (24, 1)) + 3 * torch.arange(25)) % 50


def train(model, optimizer, batches):
    losses = []
    for batch in batches:
        optimizer.zero_grad()
        losses.append(model(batch))
        losses[-1].backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
    return torch.stack(losses).detach()


def transformer():
    torch.manual_seed(1)
    model = LanguageModel()
    optimizer = torch.optim.AdamW(model.parameters(), 3e-3)
    losses = train(model, optimizer, (counting_text() for _ in range(20)))
    assert losses[-1] < losses[0] / 2
    with torch.inference_mode():
        evaluation = model.eval()(counting_text())
    return {
        "losses": digest(losses, evaluation),
        "weights": digest(*model.parameters()),
    }


def convolutional():
    torch.manual_seed(2)
    network = nn.Sequential(
        *(
            nn.Conv2d(3, 16, 3, padding=1),
            nn.BatchNorm2d(16),
            nn.ReLU(),
            nn.MaxPool2d(3, 2),
        ),
        *(nn.Conv2d(16, 16, 3, dilation=2, groups=4), nn.GroupNorm(4, 16), nn.SiLU()),
        *(nn.ConvTranspose2d(16, 8, 4, 2), nn.AdaptiveAvgPool2d(2), nn.Flatten()),
        nn.Linear(32, 10),
    )
    optimizer = torch.optim.SGD(network.parameters(), 0.1, 0.9, weight_decay=1e-4)
    for _ in range(3):
        optimizer.zero_grad()
        scores = network(torch.randn(8, 3, 32, 32))
        nn.functional.cross_entropy(scores, torch.randint(10, (8,))).backward()
        optimizer.step()
    return {"state": digest(*network.state_dict().values())}


def pretrained(name, dtype):
    """A prompt's logits, a sampled continuation, and the gradients of the prompt's loss."""
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=dtype)
    prompt = tokenizer("One, two, three, four, five, six,", return_tensors="pt")
    torch.manual_seed(3)
    text = model.generate(**prompt, max_new_tokens=4, do_sample=True, top_p=0.9)
    result = model(**prompt, labels=prompt.input_ids)
    result.loss.backward()
    assert tokenizer.decode(result.logits[0, -1].argmax()) == " seven"
    return {
        "logits": digest(result.logits, text),
        "gradients": digest(*(each.grad for each in model.parameters())),
    }


PROGRAMS = {
    "two-layers": two_layers,
    "transformer": transformer,
    "convolutional": convolutional,
    "distilgpt2": lambda: pretrained("distilbert/distilgpt2", torch.float32),
    "smollm2": lambda: pretrained(
        "HuggingFaceTB/SmolLM2-135M-Instruct", torch.bfloat16
    ),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("name", choices=PROGRAMS)
    parser.add_argument("--plain", action="store_true")
    parser.add_argument("--device")
    options = parser.parse_args()
    if not options.plain:
        anygemm.torch.make_reproducible(device=options.device)
    print(json.dumps(PROGRAMS[options.name]()))
    assert not options.device or anygemm.get_device(options.device).submissions > 0
