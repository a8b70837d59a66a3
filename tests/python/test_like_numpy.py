"""Seeded property tests against numpy.matmul. The numbers are whole, so results must be equal."""

import anygemm
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as strategies
from numpy.testing import assert_array_equal

SHAPES = st.sampled_from([0, 1, 1, 1]).flatmap(
    lambda least: strategies.mutually_broadcastable_shapes(
        signature=np.matmul.signature, min_side=least, max_side=5, max_dims=4
    )
)
DTYPES = st.sampled_from(
    ["f4", "f2", "f8", "c8", "c16", "i1", "u1", "i4", "i8", "?", ">f4", "O"]
)
# At `run`, the CPU leaves plain f32 to NumPy, so only the other levels test our code there.
LEVEL = {"cpu": "portable"}


@st.composite
def arrays(draw, shape, dtype, is_input=True):
    """An array with its axes in any order in memory, and any steps along them."""
    steps = [1, 1, 1, 2, -1, 0] if is_input else [1, 1, 1, 2, -1]
    steps = [draw(st.sampled_from(steps)) for _ in shape]
    order = draw(st.permutations(range(len(shape))))
    sizes = [n * abs(step) + 1 for n, step in zip(shape, steps)]
    random = np.random.default_rng(draw(st.integers(0, 99)))
    whole = random.integers(-3, 4, [sizes[axis] for axis in order])
    if np.dtype(dtype).kind == "c":
        whole = whole + 1j * random.integers(-3, 4, whole.shape)
    whole = np.asarray(whole).astype(dtype).transpose(np.argsort(order))
    view = whole[(..., *(slice(None, None, step or 1) for step in steps))]
    view = view[(..., *map(slice, shape))]
    return np.broadcast_to(view, shape) if 0 in steps else view


def assert_same(found, wanted):
    assert type(found) is type(wanted)
    assert_array_equal(found, wanted, strict=True)


@settings(max_examples=300)
@given(SHAPES, st.booleans(), st.data())
def test_any_shapes_and_strides(device, shapes, has_out, data):
    a, b = (data.draw(arrays(shape, "f4")) for shape in shapes.input_shapes)
    options = {"device": device, "determinism": LEVEL.get(device.name, "run")}
    wanted, before = np.matmul(a, b), device.submissions
    if has_out:
        out = data.draw(arrays(shapes.result_shape, "f4", is_input=False))
        whole, untouched = out.base, out.base.copy()
        kept = out.copy()
        assert anygemm.matmul(a, b, out, **options) is out
        assert_array_equal(out, wanted)
        out[...] = kept
        assert_array_equal(whole, untouched)
    else:
        assert_same(anygemm.matmul(a, b, **options), wanted)
    if device.info and wanted.size:
        assert device.submissions > before


@settings(max_examples=120)
@given(SHAPES, DTYPES, DTYPES, st.data())
def test_any_pair_of_dtypes(device, shapes, first, second, data):
    a = data.draw(arrays(shapes.input_shapes[0], first))
    b = data.draw(arrays(shapes.input_shapes[1], second))
    assert_same(anygemm.matmul(a, b, device=device), np.matmul(a, b))


@settings(max_examples=60)
@given(SHAPES, st.sampled_from(["f4", "c8"]), st.data())
def test_any_addends(device, shapes, dtype, data):
    a, b = (data.draw(arrays(shape, dtype)) for shape in shapes.input_shapes)
    shape = shapes.result_shape
    kept = data.draw(st.integers(0, len(shape)))
    c_shape = [data.draw(st.sampled_from([n, n, 1])) for n in shape[kept:]]
    c = data.draw(arrays(c_shape, dtype))
    is_dot = a.ndim == b.ndim == 1 or (a.ndim > 2 and a.ndim - 2 == len(shape))
    bias = data.draw(arrays((1,) if is_dot else shape[-1:], dtype))
    options = {"device": device, "determinism": LEVEL.get(device.name, "run")}
    found = anygemm.matmul(a, b, c=c, alpha=2, beta=-3, bias=bias, **options)
    assert_same(found, 2 * (a @ b) - 3 * c + (bias[0] if is_dot else bias))


@settings(max_examples=100)
@given(SHAPES, st.data())
def test_any_views_of_device_arrays(device, shapes, data):
    def view(shape):
        order = data.draw(st.permutations(range(len(shape))))
        steps = [data.draw(st.sampled_from([1, 1, 2])) for _ in shape]
        sizes = [shape[axis] * steps[axis] + 1 for axis in order]
        host = data.draw(arrays(sizes, "f4"))
        back, cut = np.argsort(order).tolist(), tuple(slice(1, None, x) for x in steps)
        return (
            x.transpose(*back)[cut] for x in (host, anygemm.to_device(host, device))
        )

    (a, a_there), (b, b_there) = map(view, shapes.input_shapes)
    found = a_there @ b_there
    assert found.device is device
    assert_array_equal(found.numpy(), np.asarray(a @ b), strict=True)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8"])
def test_real_numbers_are_within_rounding(device, dtype):
    random = np.random.default_rng(2)
    a, b = (random.normal(size=x).astype(dtype) for x in ((2, 67, 301), (301, 45)))
    wide = np.result_type(dtype, "f8")
    error = abs(anygemm.matmul(a, b, device=device) - a.astype(wide) @ b.astype(wide))
    assert (error <= 8 * np.finfo(dtype).eps * (abs(a).astype("f8") @ abs(b))).all()


@pytest.mark.parametrize("level", ["run", "portable"])
def test_out_may_be_an_input(device, draw, level):
    for place in np.array, lambda x: anygemm.to_device(x, device):
        a, b = draw(40, 40), draw(40, 40)
        options = {"device": device, "determinism": level}
        x = place(a)
        assert_array_equal(anygemm.matmul(x, x.T, x, **options), a @ a.T)
        x = place(a)
        assert_array_equal(anygemm.matmul(a, b, x, c=x, **options), a @ b + a)
        x = place(a)
        assert_array_equal(anygemm.matmul(a, b, x, c=x.T, **options), a @ b + a.T)


def test_out_may_have_more_batches_a_wider_dtype_or_no_alignment(device, draw):
    a, b = draw(3, 4), draw(4, 5)
    misaligned = np.zeros(61, "u1")[1:].view("f4").reshape(3, 5)
    outs = (
        np.zeros((2, 3, 5), "f4"),
        np.zeros((3, 5)),
        np.zeros((3, 5), ">f4"),
        misaligned,
    )
    for out in outs:
        assert anygemm.matmul(a, b, out=out, device=device) is out
        assert_array_equal(out, np.broadcast_to(a @ b, out.shape))


def test_infinities_and_nans_spread(device):
    a = np.array([[np.inf, 1], [np.nan, 1], [1, 2]], "f4")
    b = np.array([[1, 0, -1], [1, 1, 1]], "f4")
    with np.errstate(invalid="ignore"):
        wanted = a @ b
    options = {"device": device, "determinism": LEVEL.get(device.name, "run")}
    assert_array_equal(anygemm.matmul(a, b, **options), wanted)
