"""A memory setting that array-heavy processes need."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def reuse_freed_memory(most_bytes: int = 32 << 20) -> None:
    """Stop glibc returning every large array to the kernel, which costs more in page faults than the arithmetic."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, most_bytes)
        mallopt(_TRIM_THRESHOLD, 2 * most_bytes)
