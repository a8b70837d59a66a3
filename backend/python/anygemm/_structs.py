"""The structs of anygemm.h. Each field has its name there, and a test compares the offsets."""

import ctypes
from ctypes import c_char, c_char_p, c_double, c_int32, c_int64, c_void_p
from ctypes import c_uint32 as u32
from ctypes import c_uint64 as u64
from typing import Any, Self

Log = ctypes.CFUNCTYPE(None, c_void_p, u32, c_char_p)


def _fields(*runs: tuple[Any, str]) -> list[tuple[str, Any]]:
    return [(name, kind) for kind, names in runs for name in names.split()]


def _spans(names: str) -> tuple[Any, str]:
    """Spans are flattened, so that one call of the constructor fills them."""
    return u64, " ".join(f"{name} {name}_bytes" for name in names.split())


class Sized(ctypes.Structure):
    """A struct that starts with its own size."""

    @classmethod
    def make(cls, **fields: Any) -> Self:
        return cls(ctypes.sizeof(cls), **fields)


class ErrorRecord(ctypes.Structure):
    _fields_ = _fields((c_int32, "status"), (c_char * 1020, "message"))


class Span(ctypes.Structure):
    _fields_ = _fields((u64, "address bytes"))


class Matrix(ctypes.Structure):
    _fields_ = _fields(
        (u32, "type layout transposed packing"),
        (u64, "leading_dimension"),
        (u64 * 2, "batch_stride batch_divisor"),
    )


class Problem(Sized):
    _fields_ = _fields(
        (u32, "struct_size reserved"),
        (u64, "m n k"),
        (u64 * 2, "batch_count"),
        (Matrix, "a b c d"),
        (c_double, "alpha beta"),
        (u32, "bias bias_type activation accumulator"),
        (u64, "narrowing side_arrays"),
        (u32, "group_size group_scale_type"),
        (u64, "experts"),
        (u64 * 2, "id_stride"),
        (u64, "b_period"),
        (u32, "determinism reserved_2 group_rows reserved_3"),
    )


class Operands(Sized):
    _fields_ = _fields(
        (u32, "struct_size reserved"),
        _spans("a b c d bias a_scales a_zeros b_scales ids workspace marks"),
        (c_void_p, "arguments"),
        (u64, "argument_bytes"),
        _spans("mask sinks norm_weights expert_weights residual result"),
    )


class HostOperands(Sized):
    _fields_ = _fields(
        (u32, "struct_size reserved"),
        (c_void_p, "a b c d bias a_scales a_zeros b_scales ids"),
        (u64, "a_bytes b_bytes c_bytes d_bytes bias_bytes"),
        (u64, "a_scales_bytes a_zeros_bytes b_scales_bytes ids_bytes"),
    )


class PlanInfo(Sized):
    _fields_ = _fields(
        (u32, "struct_size reserved"),
        (c_char_p, "kernel"),
        (u64, "workspace_bytes least_workspace_bytes"),
        (u64, "a_bytes b_bytes c_bytes d_bytes bias_bytes"),
        (u64, "a_scales_bytes a_zeros_bytes b_scales_bytes ids_bytes slice_count"),
        (c_double, "estimated_seconds"),
        (u64, "group_count packed_bytes"),
        (Matrix, "packed"),
        (c_double, "slowness"),
        (u64, "marks"),
        (c_char_p, "shape"),
        (u64, "mask_bytes sinks_bytes norm_weights_bytes expert_weights_bytes"),
        (u64, "residual_bytes result_bytes"),
    )


class DeviceRecord(Sized):
    _fields_ = _fields(
        (u32, "struct_size index kind vendor_id device_id api_version"),
        (u64, "capabilities memory_bytes max_buffer_bytes"),
        (c_char * 256, "name driver unusable"),
    )


class DeviceOptions(Sized):
    _fields_ = _fields(
        (u32, "struct_size load_percent"),
        (c_char_p, "device"),
        (c_double, "submission_seconds timeout_seconds"),
        (u64, "max_buffer_bytes max_memory_bytes"),
        (u32, "validation disk_cache"),
        (c_char_p, "cache_directory"),
        (Log, "log"),
        (c_void_p, "log_user get_instance_proc_addr"),
        (u64, "max_batch"),
        (u32, "ignore_user_limits skip_self_tests"),
        (c_char_p, "trace_file tuning_file"),
        (u32, "copy_threads reserved"),
    )


class DeviceLimits(Sized):
    _fields_ = _fields(
        (u32, "struct_size reserved load_percent ramped_load_percent"),
        (c_double, "submission_seconds"),
        (u64, "max_batch submissions"),
        (c_double, "longest_submission_seconds"),
    )


class Tensor(ctypes.Structure):
    _fields_ = _fields(
        (u32, "type reserved"),
        (u64, "element_stride row_stride head_stride batch_stride"),
    )


class Attention(Sized):
    _fields_ = _fields(
        (u32, "struct_size flags"),
        (u64, "batches queries keys heads key_heads key_dim value_dim"),
        (Tensor, "q k v mask output"),
        (u64, "mask_heads mask_batches"),
        (c_int64, "first_position"),
        (u64, "window"),
        (c_double, "scale soft_cap max_bias"),
        (u64, "narrowing"),
        (u32, "determinism reserved"),
    )
