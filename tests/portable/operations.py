"""The portable operations beside the GEMM, as docs/numerics.md defines them. It shares no code with the library.

Every array of floats is f32, and NumPy rounds each operation on them by itself. Rows lie along the last axis.
"""

import numpy as np

f32 = np.float32
LOG2_E, LN_2 = f32(1.4426950408889634), f32(0.6931471805599453)
ROUNDER = f32(1.5 * 2**23)


def bits(x):
    return np.asarray(x, f32).view(np.int32).astype(np.int64)


def from_bits(integers):
    return np.asarray(integers).astype(np.uint32).view(f32)


def amax_bits(x):
    return (bits(x) & 0x7FFFFFFF).max(-1, keepdims=True)


def bounded(x, limit):
    return np.where(
        abs(x) < 2**-40, f32(0), np.copysign(np.fmin(abs(x), f32(limit)), x)
    )


def scaled(x, exponent):
    y = np.ldexp(np.asarray(x, np.float64), np.clip(exponent, -999, 800))
    return np.where((abs(x) < 2**-126) | (abs(y) < 2**-126), 0, y).astype(f32)


def polynomial(coefficients, x):
    value = f32(coefficients[0])
    for coefficient in coefficients[1:]:
        value = value * x + f32(coefficient)
    return value


def reciprocal(x):
    x = np.asarray(x, f32)
    r = from_bits(0x7EF30000 - bits(x))
    for _ in range(3):
        r = r + r * (f32(1) - x * r)
    return r


def inverse_root(x):
    r = from_bits(0x5F370000 - (bits(x) >> 1))
    for _ in range(3):
        r = r + r * (f32(0.5) - x * f32(0.5) * r * r)
    return r


def exp(x):
    y = bounded(x, 100)
    n = np.rint(y * LOG2_E)
    rest = y - n * f32(0.693359375) + n * f32(0.00021219444005469057)
    series = [1 / 5040, 1 / 720, 1 / 120, 1 / 24, 1 / 6, 1 / 2, 1, 1]
    return np.where(np.isnan(x), x, scaled(polynomial(series, rest), n.astype(int)))


def tail(x):
    return np.where(abs(x) < 69, exp(-abs(x)), f32(0))


def sigmoid(x):
    whole = reciprocal(tail(x) + f32(1))
    return np.where(np.isnan(x), x, np.where(x < 0, tail(x) * whole, whole))


def tanh(x):
    y = abs(bounded(x, 16))
    near = y * polynomial([62 / 2835, -17 / 315, 2 / 15, -1 / 3, 1], y * y)
    far = (f32(1) - tail(y + y)) * reciprocal(tail(y + y) + f32(1))
    return np.where(abs(x) >= 2**-40, np.copysign(np.where(y < 0.25, near, far), x), x)


def silu(x):
    return x * sigmoid(x)


def gelu_tanh(x):
    y = bounded(x, 16)
    return x * sigmoid(y * f32(1.5957691216057308) * (y * y * f32(0.044715) + f32(1)))


ERFC_FIT = [-30.25775, 72.88661, -62.39846, 17.817509, -0.85936886]
ERFC_FIT += [3.2445533, 1.9446315, 1.1295149, 0.56417245]


def gelu(x):
    z = abs(bounded(x, 16)) * f32(0.7071067811865476)
    t = reciprocal(z + f32(2))
    small = polynomial(ERFC_FIT, t) * t * f32(0.5) * tail(z * z)
    return x * np.where(x < 0, small, f32(1) - small)


def clamped_swiglu(gate, up, slope, limit):
    gate, up = np.minimum(gate, f32(limit)), np.clip(up, f32(-limit), f32(limit))
    return gate * sigmoid(gate * f32(slope)) * (up + f32(1))


def total(x, top=None):
    """The fixed-point sum. `top` stands for the largest magnitude."""
    amax = amax_bits(x) if top is None else bits(top)
    unit = np.maximum(amax >> 23, 1) - 165
    terms = np.ldexp(np.nan_to_num(x).astype(np.float64), -unit).astype(np.int64)
    found = scaled(terms.sum(-1, keepdims=True).astype(f32), unit)
    return np.where(np.isfinite(x).all(-1, keepdims=True), found, f32(np.nan))


def norm_factor(x, count, epsilon):
    """Also returns the scaled sum of the squares."""
    least = ((bits(epsilon) >> 23) - 126) >> 1 if epsilon >= 2**-126 else -100
    exponent = np.clip((amax_bits(x) >> 23) - 127, least, 126)
    y = bounded(scaled(x, -exponent), 4)
    squares = total(y * y, 8)
    radicand = squares * reciprocal(count) + bounded(
        scaled(f32(epsilon), -2 * exponent), 4
    )
    factor = inverse_root(radicand) * np.ldexp(f32(1), -exponent)
    is_valid = np.isfinite(x).all(-1, keepdims=True) & (radicand != 0)
    return np.where(is_valid, factor, f32(np.nan)), squares


def rms_norm(x, epsilon):
    return x * norm_factor(x, x.shape[-1], epsilon)[0]


def layer_norm(x, epsilon):
    return rms_norm(x - total(x) * reciprocal(x.shape[-1]), epsilon)


def l2_norm(x, epsilon):
    factor, squares = norm_factor(x, 1, 0)
    most = f32(1) / f32(epsilon)
    is_zero = (squares == 0) & np.isfinite(x).all(-1, keepdims=True)
    return x * np.where(is_zero, most, np.minimum(factor, most))


def softmax(x):
    weights = exp(x - x.max(-1, keepdims=True))
    sums = total(weights)
    return weights * np.where(np.isnan(sums), sums, reciprocal(sums))


def ranked(x):
    """The columns from the greatest down. Ties keep their order, and +0 comes before -0."""
    keys = np.where(bits(x) < 0, ~(bits(x) & 0x7FFFFFFF), bits(x))
    return np.argsort(-keys, axis=-1, kind="stable")


def router(logits, chosen, softmax_is_last):
    values = logits if softmax_is_last else softmax(logits)
    order = ranked(values)
    picked = np.take_along_axis(values, order[:, :chosen], -1)
    if softmax_is_last:
        return order, softmax(picked)
    return order, picked / np.maximum(total(picked), f32(2**-14))


def turn(position, theta):
    """The cosine and the sine of position * theta, for one integer and one float."""
    if not abs(theta) < 2**32:
        return f32(np.nan), f32(np.nan)
    field, significand = (
        int(bits(theta)) >> 23 & 255,
        int(bits(theta)) & 0x7FFFFF | 1 << 23,
    )
    turns = (significand * 0x28BE60DB9391054A >> 24 << 32) >> (158 - field)
    phase = (abs(position) * turns >> 32) * (-1 if (position < 0) != (theta < 0) else 1)
    quarters, rest = divmod(phase + 2**29, 2**30)
    x = f32((rest - 2**29) >> 6) * f32(2 * np.pi / 2**26)
    cosine = polynomial([1 / 40320, -1 / 720, 1 / 24, -1 / 2, 1], x * x)
    sine = polynomial([1 / 362880, -1 / 5040, 1 / 120, -1 / 6, 1], x * x) * x
    return [(cosine, sine), (-sine, cosine), (-cosine, -sine), (sine, -cosine)][
        quarters % 4
    ]


def rope(x, positions, *, log2_scale, stretch, magnitude, neox, factors, yarn):
    """`x` is [token][element]. `yarn` is None, or the ramp's start, its length and the extrapolation."""
    half = x.shape[-1] // 2
    index = np.arange(half, dtype=f32)
    theta, stretch = exp(bounded(f32(log2_scale), 1e9) * index * LN_2), f32(stretch)
    if factors is not None:
        theta = theta / factors
    if yarn is not None:
        start, length, extrapolation = map(f32, yarn)
        ramp = bounded(np.maximum((index - start) * reciprocal(length), 0), 1)
        kept = (f32(1) - ramp) * extrapolation
        stretch = stretch * (f32(1) - kept) + kept
    turns = f32([[turn(int(p), t) for t in theta * stretch] for p in positions]) * f32(
        magnitude
    )
    first, second = (
        (np.s_[:, :half], np.s_[:, half:]) if neox else (np.s_[:, ::2], np.s_[:, 1::2])
    )
    y = np.empty_like(x)
    y[first] = x[first] * turns[..., 0] - x[second] * turns[..., 1]
    y[second] = x[first] * turns[..., 1] + x[second] * turns[..., 0]
    return y


IQ4_VALUES = f32(
    [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113]
)


def quantize(x, name):
    """`x` is [block][32]. Returns the scales, the offsets or None, and the codes."""

    def first(index):
        return np.take_along_axis(x, index[:, None], -1)

    last = 31 if name.startswith("q5") else 15
    extreme, least = first(abs(x).argmax(-1)), None
    if name == "q8_0":
        scale, inverse = abs(extreme) / f32(127), f32(127) / abs(extreme)
    else:
        if name.endswith("_1"):
            least = first(x.argmin(-1))
            scale = (first(x.argmax(-1)) - least + f32(0)) / f32(last)
        else:
            divisor = f32(-127 if name == "iq4_nl" else -(last + 1) // 2)
            scale = np.where(extreme == 0, f32(0), extreme) / divisor
        inverse = f32(1) / scale
    is_finite = np.isfinite(x).all(-1, keepdims=True)
    y = (x if least is None else x - least) * np.where(
        (scale != 0) & is_finite, inverse, f32(0)
    )
    y = np.where(np.isnan(y), f32(0), bounded(y, 1024))
    if name == "q8_0":
        codes = np.clip(np.rint(y), -127, 127).astype(int)
    elif name == "iq4_nl":
        codes = (2 * y[..., None] >= IQ4_VALUES[1:] + IQ4_VALUES[:-1]).sum(-1)
        above = below = f32(0)
        for value, level in zip(x.T, IQ4_VALUES[codes].T):
            above = above + value * value * level * value
            below = below + value * value * level * level
        scale = np.where(below != 0, above / below + f32(0), f32(0))[:, None]
    else:
        zero = 0 if least is not None else (last + 1) // 2
        codes = np.clip((y + f32(zero + 0.5)).astype(int), 0, last)
    scale = np.where(is_finite, scale, f32(np.nan))
    return scale, least if least is None else np.where(is_finite, least, scale), codes


def slope(max_bias, head, heads):
    whole = 1 << heads.bit_length() - 1
    steps = head + 1 if head < whole else head - whole + 0.5
    return exp(bounded(f32(max_bias), 1e9) * f32(steps / whole) * -LN_2)


def rounded_rows(x, least_field):
    """The integers, and each row's exponent field. That of a row which is not finite is 999."""
    is_finite = np.isfinite(x).all(-1, keepdims=True)
    field = np.maximum((amax_bits(x) + 0x20000) >> 23, least_field)
    integers = np.rint(
        np.ldexp(np.where(is_finite, x, 0).astype(np.float64), 141 - field)
    )
    return integers.astype(np.int64), np.where(is_finite, field, 999)[..., 0]


def low_byte(integers):
    return (integers + 128) % 256 - 128


def attention(q, k, v, mask, *, scale, cap=0, head_slope=1, sink=-np.inf):
    """One query against [key][element] keys and values. The mask is minus infinity for each hidden key."""
    seen = ~(mask <= f32(-1.1e38))
    k, v, mask, cap, sink = k[seen], v[seen], mask[seen], f32(cap), f32(sink)
    q, q_field = rounded_rows(
        q * (f32(scale) / cap if cap else f32(scale) * LOG2_E), 87
    )
    (k, k_field), (v, v_field) = rounded_rows(k, 87), rounded_rows(v, 27)
    spoilt = (k_field > 167) | (v_field == 999)
    score = scaled((k @ q >> 9).astype(f32), q_field + k_field - 273)
    score = np.where(spoilt | (q_field > 167), f32(0), score)
    if cap:
        score = bounded(tanh(score), 1) * (bounded(cap, 2**21) * LOG2_E)
    bias = bounded(bounded(mask, 2**60) * (bounded(f32(head_slope), 1) * LOG2_E), 2**21)
    score = score + bias

    whole = bits(score + ROUNDER) - bits(ROUNDER)
    whole = np.where(np.isfinite(mask), whole, 2**24)
    if not (whole > -(2**22)).any():
        return np.zeros(v.shape[-1], f32)
    top, value_top = whole.max(), (whole + v_field).max()
    if q_field > 167 or spoilt.any() or value_top >= 2**22 or not sink < np.inf:
        return np.full(v.shape[-1], np.nan, f32)

    place = np.maximum(bits(score + f32(254 - top)) - bits(128), 0)
    power = 14416566
    for coefficient in 56095294, 259072477, 744151257, 2**30:
        power = (power * (place % 2**16) >> 16) + coefficient

    def weights(drops):
        return np.where(place > 0, (power >> np.clip(drops, 0, 31)) + 1 >> 1, 0)

    drops = 133 - (place >> 16)
    w = weights(drops + value_top - top - v_field)
    sums = (w @ v - low_byte(w) @ low_byte(v)) // 256
    divisor = weights(drops).sum().astype(f32)
    if sink > f32(-1.1e38):
        own = bounded(bounded(sink, 2**60) * LOG2_E, 2**21)
        n = int(np.rint(own))
        higher = max(top, n)
        divisor = scaled(divisor, top - higher) + scaled(
            exp((own - f32(n)) * LN_2), n - higher + 22
        )
        top = higher
    return scaled(sums.astype(f32) * reciprocal(divisor), value_top - top - 133)
