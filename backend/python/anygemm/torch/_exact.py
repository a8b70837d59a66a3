"""The operations that PyTorch's own kernels may run, because they round nothing.

Views and their copying forms are not listed, as their schemas tell them apart.
"""

_MAKERS = """
    empty empty_like empty_strided empty_permuted new_empty new_empty_strided eye
    zeros zeros_like new_zeros ones ones_like new_ones full full_like new_full
    scalar_tensor _efficientzerotensor fill zero resize resize_as set lift_fresh_copy
"""
# A conversion rounds once, to nearest even.
_COPIES = """
    clone copy _to_copy _unsafe_view _local_scalar_dense cat stack repeat flip
    roll rot90 tril triu diag_embed block_diag constant_pad_nd pixel_shuffle
    pixel_unshuffle channel_shuffle im2col unsafe_split unsafe_split_with_sizes
    reflection_pad1d reflection_pad2d reflection_pad3d
    replication_pad1d replication_pad2d replication_pad3d
    detach squeeze unsqueeze t transpose as_strided
"""
_SELECTIONS = """
    where masked_fill masked_select masked_scatter masked_scatter_backward index
    _unsafe_index index_select index_fill gather take embedding
    select_backward slice_backward diagonal_backward
    select_scatter slice_scatter diagonal_scatter cummax cummin
    threshold threshold_backward hardtanh_backward hardshrink hardshrink_backward softshrink_backward
    max_pool2d_with_indices max_pool3d_with_indices adaptive_max_pool2d
"""
_COMPARISONS = """
    eq ne lt le gt ge equal isnan isinf isposinf isneginf isin signbit all any nonzero
    count_nonzero argmax argmin searchsorted bucketize is_same_size allclose
    logical_and logical_or logical_xor logical_not _assert_async _assert_tensor_metadata
"""
_SIGNS_AND_INTEGERS = "neg sign copysign floor ceil trunc nan_to_num"
# These take integers from the generator, one after another.
_DRAWS = "randint randperm"

_GROUPS = (_MAKERS, _COPIES, _SELECTIONS, _COMPARISONS, _SIGNS_AND_INTEGERS, _DRAWS)
EXACT = frozenset(" ".join(_GROUPS).split())
