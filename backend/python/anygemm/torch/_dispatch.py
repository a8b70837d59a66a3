"""Chooses, once for each operation, what runs it: PyTorch, a rule, or a refusal."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any

import torch
from torch import Tensor

from . import (  # noqa: F401 (Importing them fills the table.)
    _activations,
    _arithmetic,
    _convolution,
    _indexing,
    _losses,
    _normalization,
    _optimizers,
    _pooling,
    _products,
    _qr,
    _random,
    _reductions,
    _resizing,
)
from ._exact import EXACT
from ._rules import HALVES, RULES, Kind, Refusal, Rule, require, working_type

Runner = Callable[..., Any]

_FOREACH = "_foreach_"
_OWN_KERNELS = (
    "CPU",
    "CompositeExplicitAutograd",
    "CompositeExplicitAutogradNonFunctional",
)


def is_composite(operation: Any) -> bool:
    """Whether it only calls other operations. These arrive whole in inference mode."""

    def has(key: str) -> bool:
        return bool(
            torch._C._dispatch_has_kernel_for_dispatch_key(operation.name(), key)
        )

    return (
        operation.namespace != "prim"
        and has("CompositeImplicitAutograd")
        and not any(map(has, _OWN_KERNELS))
    )


def runner_for(operation: Any) -> Runner:
    """A function with the operation's own arguments and results."""
    if operation.namespace == "profiler":
        return operation._op  # type: ignore[no-any-return]
    if operation.namespace != "aten":
        return partial(_run_without_floats, operation)
    name = operation.overloadpacket.__name__
    is_in_place = name.endswith("_") and not name.endswith("__")
    stem = name.removesuffix("_") if is_in_place else name
    is_view = operation.is_view or torch.Tag.view_copy in operation.tags
    if is_view or stem.removeprefix(_FOREACH) in EXACT:
        return operation._op  # type: ignore[no-any-return]
    outputs = [each.name for each in operation._schema.arguments if each.is_out]
    if stem.startswith(_FOREACH) and not outputs:
        return _foreach_runner(operation, stem.removeprefix(_FOREACH), is_in_place)
    found = RULES.get(f"{stem}.{operation._overloadname}") or RULES.get(stem)
    if found is None:
        return partial(_run_without_floats, operation)
    if outputs:
        return partial(_run_into, found, operation, outputs)
    if is_in_place and operation._schema.returns:
        return partial(_run_in_place, found, operation)
    return partial(_run, found, operation)


def _tensors_in(values: Any) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from _tensors_in(value)


def _has_floats(values: Sequence[Any]) -> bool:
    return any(
        (each.is_floating_point() or each.is_complex()) and not each.is_meta
        for each in _tensors_in(values)
    )


def _run_without_floats(operation: Any, /, *args: Any, **kwargs: Any) -> Any:
    # Even a draw of integers, as by `geometric_`, may take a logarithm on the way.
    is_random = torch.Tag.nondeterministic_seeded in operation.tags
    if not is_random and not _has_floats([*args, *kwargs.values()]):
        result = operation(*args, **kwargs)
        if not _has_floats([result]):
            return result
    raise Refusal("anygemm has no definition of it")


def _is_all_f32(args: Sequence[Any]) -> bool:
    """The usual case, in which a rule needs nothing converted."""
    found = False
    for value in args:
        if isinstance(value, Tensor):
            if value.dtype is not torch.float32 or not value.is_cpu or value.is_sparse:
                return False
            found = True
    return found


def _result_type(found: Rule, args: Sequence[Any], asked: Any) -> Any:
    """None if the result is no float."""
    if asked is not None:
        return asked if asked.is_floating_point or asked.is_complex else None
    floats = [each for each in _tensors_in(args) if _has_floats([each])]
    if found.kind in (Kind.WIDENED, Kind.WIDENED_ALL):
        return floats[0].dtype if floats else None
    if floats:
        # As in PyTorch, a tensor without dimensions does not widen one that has some.
        deciding = [each for each in floats if each.dim()] or floats
        return reduce(torch.promote_types, (each.dtype for each in deciding))
    if found.kind is Kind.REAL or any(isinstance(each, float) for each in args):
        return torch.get_default_dtype()
    return None


def _run(found: Rule, operation: Any, /, *args: Any, **kwargs: Any) -> Any:
    if _is_all_f32(args) and "dtype" not in kwargs:
        return found.compute(*args, **kwargs)
    tensors = list(_tensors_in(args))
    if any(each.is_meta for each in tensors):
        return operation(*args, **kwargs)
    if not all(each.is_cpu and each.layout is torch.strided for each in tensors):
        raise Refusal("it is defined only for dense tensors on the CPU")
    if found.kind is Kind.RAW:
        return found.compute(*args, **kwargs)
    asked = kwargs.get("dtype")
    dtype = _result_type(found, args, asked)
    if dtype is None:
        return operation(*args, **kwargs)
    kwargs.pop("dtype", None)
    if asked is not None:
        args = (args[0].to(asked), *args[1:])
    return _run_widened(found, dtype, args, kwargs)


def _run_widened(
    found: Rule, dtype: torch.dtype, args: Sequence[Any], kwargs: dict[str, Any]
) -> Any:
    working = working_type(dtype)
    promotes = found.kind in (Kind.POINTWISE, Kind.REAL)

    def widened(value: Any) -> Any:
        if isinstance(value, complex) or (
            isinstance(value, Tensor) and value.is_complex()
        ):
            raise Refusal("it has no definition for complex numbers")
        if isinstance(value, Tensor) and (promotes or value.dtype in HALVES):
            return value.to(working)
        return value

    def narrowed(value: Any) -> Any:
        return value.to(dtype) if _has_floats([value]) else value

    result = found.compute(*map(widened, args), **kwargs)
    if not isinstance(result, tuple):
        return narrowed(result)
    if found.kind is Kind.WIDENED_ALL:
        return tuple(map(narrowed, result))
    # The rest are statistics for the backward pass, or gradients that autograd narrows.
    return (narrowed(result[0]), *result[1:])


def _store(result: Tensor, target: Tensor) -> Tensor:
    if result is target:
        return target
    require(
        result.shape == target.shape and torch.can_cast(result.dtype, target.dtype),
        f"a {result.dtype} result of shape {list(result.shape)} cannot be stored "
        f"in a {target.dtype} tensor of shape {list(target.shape)}",
    )
    return target.copy_(result)


def _run_in_place(found: Rule, operation: Any, /, *args: Any, **kwargs: Any) -> Any:
    if found.takes_out and _is_all_f32(args):
        return found.compute(*args, **kwargs, out=args[0])
    return _store(_run(found, operation, *args, **kwargs), args[0])


def _run_into(
    found: Rule, operation: Any, names: list[str], /, *args: Any, **kwargs: Any
) -> Any:
    outputs = {name: kwargs.pop(name) for name in names}
    targets = tuple(outputs.values())
    if found.kind is Kind.RAW and not any(True for _ in _tensors_in(args)):
        kwargs["dtype"] = targets[0].dtype
    results = _run(found, partial(operation, **outputs), *args, **kwargs)
    for result, target in zip(_tensors_in([results]), targets, strict=True):
        _store(
            result,
            target.resize_(result.shape) if target.shape != result.shape else target,
        )
    return targets if len(targets) > 1 else targets[0]


def _foreach_runner(operation: Any, stem: str, is_in_place: bool) -> Runner:
    found = RULES.get(stem)
    if found is None:
        return partial(_run_without_floats, operation)
    single = getattr(torch.ops.aten, stem + "_" * is_in_place, None)
    run_one = partial(_run_in_place if is_in_place else _run, found, single)

    def run(*args: Any, **kwargs: Any) -> Any:
        if stem in ("addcmul", "addcdiv") and isinstance(args[-1], Tensor):
            args = (*args[:-1], args[-1].tolist())
        count = max(len(each) for each in args if isinstance(each, list))
        columns = [each if isinstance(each, list) else [each] * count for each in args]
        results = [run_one(*row, **kwargs) for row in zip(*columns, strict=True)]
        return None if is_in_place else results

    return run
