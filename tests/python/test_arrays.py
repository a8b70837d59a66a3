"""Arrays that stay on a device."""

import copy
import pickle

import anygemm
import numpy as np
import pytest
from numpy.testing import assert_array_equal


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (5,), (2, 3, 7)])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i4"])
def test_an_array_comes_back_as_it_went(device, draw, shape, dtype):
    host = np.asarray(draw(*shape, dtype=dtype))
    there, kept = anygemm.to_device(host, device), host.copy()
    host[...] = 9
    assert (there.shape, there.dtype, there.device) == (shape, dtype, device)
    for same in there, copy.deepcopy(there), pickle.loads(pickle.dumps(there)):
        assert_array_equal(np.asarray(same), kept, strict=True)
    there.numpy()[...] = 9
    assert_array_equal(there.numpy(), kept)


def test_views_are_those_of_numpy(device, draw):
    host = draw(4, 5, 6, dtype="i1")
    there = anygemm.to_device(host, device)
    indices = 1, -1, np.s_[..., 1], np.s_[1:, ::2, None], np.s_[3, 4, 5], np.s_[9:, 2]
    for index in indices:
        assert_array_equal(there[index].numpy(), host[index])
    assert_array_equal(there.mT, host.swapaxes(1, 2))
    assert_array_equal(there[1:].reshape(-1, 10).T, host[1:].reshape(-1, 10).T)
    assert_array_equal(there.transpose((2, 0, 1)), host.transpose((2, 0, 1)))
    for index in 4, np.s_[::-1], np.s_[0, 0, 0, 0], [0, 1], True:
        with pytest.raises(IndexError):
            there[index]
    with pytest.raises(ValueError, match="contiguous"):
        there.T.reshape(-1)
    with pytest.raises(ValueError, match="shape"):
        there.reshape(7, -1)


def test_a_chain_stays_on_the_device_and_outlives_its_inputs(device, draw):
    a, b = draw(8, 8), draw(8, 8)
    found = (a @ (anygemm.to_device(a, device) @ b)) @ anygemm.to_device(b, device)
    assert isinstance(found, anygemm.Array)
    assert_array_equal(found, a @ (a @ b) @ b)


def test_out_writes_only_its_own_part(device, draw):
    a, b, whole = draw(3, 4), draw(4, 5), draw(6, 9)
    there = anygemm.to_device(whole, device)
    anygemm.matmul(a, b, there[2:5, 1:6])
    whole[2:5, 1:6] = a @ b
    assert_array_equal(there, whole)


def test_bfloat16_rounds_to_even_and_multiplies(device):
    host = np.array([1 + 2**-8, 1 + 3 * 2**-8, np.nan, 3e38], "f4")
    there = anygemm.to_device(host, device, dtype="bfloat16")
    assert there.dtype == anygemm.bfloat16
    assert_array_equal(there.numpy()[:3], [1, 1 + 2**-6, np.nan])
    found = anygemm.matmul(there[:2], there[:2], dtype=np.float32)
    assert found.numpy() == 1 + (1 + 2**-6) ** 2
    assert (there[:2] @ there[:2]).dtype == anygemm.bfloat16


def test_errors_name_the_argument(vulkan, draw):
    here, there = (anygemm.to_device(draw(2, 2), place) for place in ("cpu", vulkan))
    with pytest.raises(ValueError, match="^b is on .*, but a is on cpu"):
        here @ there
    with pytest.raises(ValueError, match="^device is 'cpu', but a is on"):
        anygemm.matmul(there, there, device="cpu")
    with pytest.raises(ValueError, match="^out is on a device"):
        anygemm.matmul(there, there, anygemm.empty((2, 2), "f8", vulkan))
    with pytest.raises(TypeError, match="^array has the dtype int64"):
        anygemm.to_device([1, 2], vulkan)
    with pytest.raises(ValueError, match="shape"):
        anygemm.empty((2, -1), device=vulkan)
    with pytest.raises(anygemm.Error, match="bytes"):
        anygemm.empty(2**50, device=vulkan)
    assert (there @ there).numpy().shape == (2, 2)
