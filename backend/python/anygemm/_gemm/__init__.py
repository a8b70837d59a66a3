"""The parts of `matmul`: NumPy's rules, their lowering to GEMMs, and the ways to run those."""
