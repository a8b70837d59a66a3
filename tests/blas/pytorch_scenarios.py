"""Programs that test_pytorch.py runs under the preloaded library, by name."""

import hashlib
import sys

import numpy as np
import torch
from routines import LETTERS, Data, product
from scenarios import defined_sum


def every_type():
    for dtype in LETTERS:
        data = Data(dtype)
        a, b, c = data(5, 40, 20), data(5, 20, 36), data(5, 40, 36)
        x, y, z = map(torch.from_numpy, (a, b, c))
        for result, expected in (
            (x[0] @ y[0], product(a[0], b[0])),
            (torch.bmm(x, y), product(a, b)),
            (torch.bmm(y.mH, x.mT), product(a, b.conj()).swapaxes(1, 2)),
            (torch.bmm(x[::2], y[:1].expand(3, -1, -1)), product(a[::2], b[0])),
            (torch.baddbmm(z, x, y, beta=-3, alpha=2), 2 * product(a, b) - 3 * c),
        ):
            np.testing.assert_array_equal(result.numpy(), expected)


def random_batches():
    random = np.random.default_rng(1)
    return (random.standard_normal(s).astype("f4") for s in ((4, 9, 600), (4, 600, 9)))


def hashes():
    """The second round takes the shortcut."""
    a, b = random_batches()
    x, y = torch.from_numpy(a), torch.from_numpy(b)
    for _ in range(2):
        for result in (torch.bmm(x, y).numpy(), (x[0] @ y[0]).numpy(), a @ b):
            print(hashlib.sha256(result.tobytes()).hexdigest())


def portable():
    """The gradients are batched products too."""
    a, b = random_batches()
    x, y = (torch.from_numpy(m).requires_grad_() for m in (a, b))
    result = torch.bmm(x, y)
    result.backward(result.detach())
    for i, ab in enumerate(map(defined_sum, a, b)):
        np.testing.assert_array_equal(result[i].detach().numpy(), ab)
        np.testing.assert_array_equal(x.grad[i].numpy(), defined_sum(ab, b[i].T))
        np.testing.assert_array_equal(y.grad[i].numpy(), defined_sum(a[i].T, ab))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
