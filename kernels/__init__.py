"""Compiled numerical kernels. They import numpy and numba alone."""
