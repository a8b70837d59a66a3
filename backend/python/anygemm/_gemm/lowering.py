"""Turns a product of strided stacks into calls of one anygemm_problem."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from anygemm._gemm.request import Layouts, Request
from anygemm._layout import Layout, Shape
from anygemm._structs import Matrix, Problem
from anygemm._types import LIBRARY_TYPES

_ROW_MAJOR, _COLUMN_MAJOR = 0, 1
_BIAS_PER_ROW, _BIAS_PER_COLUMN = 1, 2
_MOST_ROWS = 2**31


@dataclass(frozen=True)
class _Plane:
    """One matrix of a stack. Strides count elements."""

    rows: int
    columns: int
    row_stride: int
    column_stride: int

    def transposed(self) -> "_Plane":
        return _Plane(self.columns, self.rows, self.column_stride, self.row_stride)

    def form(self) -> tuple[int, int] | None:
        """The library's layout and leading dimension, if it has any for these strides."""
        if self.rows == 0 or self.columns == 0:
            return _ROW_MAJOR, 0
        for order, plane in (_ROW_MAJOR, self), (_COLUMN_MAJOR, self.transposed()):
            if plane.columns == 1 or plane.column_stride == 1:
                if plane.rows == 1:
                    return order, 0
                if plane.row_stride >= plane.columns:
                    return order, plane.row_stride
        return None

    def stacked(self, count: int, stride: int) -> "_Plane | None":
        """One tall matrix in place of `count` that lie `stride` apart, if there is one."""
        if self.rows > 1 and stride != self.rows * self.row_stride:
            return None
        tall = replace(self, rows=self.rows * count, row_stride=stride // self.rows)
        return tall if tall.form() and tall.rows <= _MOST_ROWS else None


@dataclass(frozen=True)
class _Axis:
    """An axis of the batch, with the strides of a, b, c and the result along it."""

    count: int
    strides: Shape


def _split(request: Request, name: str, layout: Layout) -> tuple[Shape, _Plane]:
    """An operand's strides along the batch, and its matrices."""
    m, n, k, depth = request.m, request.n, request.k, len(request.batch)
    has_rows, has_columns = (len(x.shape) > 1 for x in request.layouts[:2] if x)
    rows, columns, present = {
        "a": (m, k, (has_rows, True)),
        "b": (k, n, (True, has_columns)),
    }.get(name, (m, n, (has_rows, has_columns)))
    strides = layout.broadcast_strides((1,) * (depth + sum(present)))
    core = iter(strides[depth:])
    row_stride, column_stride = (next(core) if is_there else 0 for is_there in present)
    return strides[:depth], _Plane(rows, columns, row_stride, column_stride)


def is_usable(request: Request, name: str, layout: Layout) -> bool:
    """Whether the library can take an operand as it lies."""
    if name == "bias":
        return layout.size <= 1 or layout.strides == (1,)
    if name == "out" and not layout.has_distinct_elements():
        return False
    return layout.goes_forward() and _split(request, name, layout)[1].form() is not None


def _merged(axes: list[_Axis]) -> list[_Axis]:
    merged: list[_Axis] = []
    for axis in (axis for axis in axes if axis.count != 1):
        whole = tuple(stride * axis.count for stride in axis.strides)
        outer = merged.pop().count if merged and merged[-1].strides == whole else 1
        merged.append(_Axis(outer * axis.count, axis.strides))
    return merged


@dataclass(frozen=True)
class Lowered:
    """A problem, and the axes of the batch that it has no room for."""

    problem: Problem
    is_swapped: (
        bool  # Only A can be quantized, so x @ weights.T is computed transposed.
    )
    _outer: list[_Axis]

    @property
    def is_one_call(self) -> bool:
        return not self._outer

    def offsets(self) -> Iterator[list[int]]:
        """For each call, the elements to skip in the caller's a, b, c and result."""
        for index in itertools.product(*(range(axis.count) for axis in self._outer)):
            steps = list(zip(index, self._outer, strict=True))
            yield [sum(i * axis.strides[x] for i, axis in steps) for x in range(4)]


def _type_of(layout: Layout) -> int:
    return layout.blocks.type if layout.blocks else LIBRARY_TYPES[layout.dtype]


def lower(request: Request, layouts: Layouts) -> Lowered:
    """The result is not empty, `layouts` has an `out`, and every operand is usable."""
    assert layouts.out
    four = [layouts.a, layouts.b, layouts.c or layouts.out, layouts.out]
    parts = [
        _split(request, *pair) for pair in zip(Layouts._fields, four, strict=False)
    ]
    planes = [plane for _, plane in parts]
    along = zip(*(strides for strides, _ in parts), strict=True)
    axes = _merged([_Axis(*pair) for pair in zip(request.batch, along, strict=True)])
    is_per_row = bool(layouts.bias) and len(layouts.b.shape) == 1

    # A stack times one matrix is one tall GEMM, which reads that matrix once.
    if axes and axes[-1].strides[1] == 0 and not is_per_row and not layouts.a.blocks:
        last = axes[-1]
        a, c, d = (planes[x].stacked(last.count, last.strides[x]) for x in (0, 2, 3))
        if a and c and d:
            planes, axes = [a, planes[1], c, d], axes[:-1]

    is_swapped = layouts.b.blocks is not None
    order = (1, 0, 2, 3) if is_swapped else (0, 1, 2, 3)
    if is_swapped:
        planes, is_per_row = [plane.transposed() for plane in planes], not is_per_row

    # The problem has two axes. Packed weights need theirs among them, as no offset reaches
    # into a packed stack, and otherwise the longest save the most calls.
    def urgency(axis: _Axis) -> tuple[bool, int]:
        return bool(four[order[0]].blocks and axis.strides[order[0]]), axis.count

    axes.sort(key=urgency, reverse=True)
    inner = sorted(axes[:2], key=lambda axis: axis.strides[3])
    inner += [_Axis(1, (0, 0, 0, 0))] * (2 - len(inner))

    def matrix(x: int) -> Matrix:
        form = planes[x].form()
        assert form
        return Matrix(
            _type_of(four[x]),
            form[0],
            leading_dimension=form[1],
            batch_stride=tuple(axis.strides[x] for axis in inner),
            batch_divisor=(1, 1),
        )

    problem = Problem.make(
        m=planes[3].rows,
        n=planes[3].columns,
        k=request.k,
        batch_count=tuple(axis.count for axis in inner),
        **{name: matrix(x) for name, x in zip("abcd", order, strict=True)},
        alpha=request.alpha,
        beta=request.beta if layouts.c else 0,
        activation=request.activation,
        narrowing=request.narrowing,
        determinism=request.determinism,
    )
    if layouts.bias:
        problem.bias = _BIAS_PER_ROW if is_per_row else _BIAS_PER_COLUMN
        problem.bias_type = _type_of(layouts.bias)
    return Lowered(problem, is_swapped, axes[2:])
