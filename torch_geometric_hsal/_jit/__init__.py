"""How the package compiles its kernels and spreads them over threads."""

from .decorators import bare_kernel, inner_kernel, kernel
from .threads import count_parts, run_parts

__all__ = ['bare_kernel', 'count_parts', 'inner_kernel', 'kernel', 'run_parts']
