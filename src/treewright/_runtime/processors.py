"""The families of processor for which code is compiled ahead of time, so that it runs on other machines."""

import functools
from typing import Any

import numba
from llvmlite import binding

# Nearly every x86 server has these, and polars needs them too.
_X86_64_V3 = ("avx", "avx2", "bmi", "bmi2", "cx16", "f16c", "fma", "lzcnt", "movbe", "popcnt", "sse4.2", "xsave")


@functools.cache
def portable_processors() -> tuple[str, ...]:
    """LLVM's names for the families whose code this processor can run, fastest first. Empty if the user names one."""
    config: Any = numba.config
    if config.CPU_NAME is not None or config.CPU_FEATURES is not None:
        return ()
    is_x86 = binding.get_process_triple().startswith("x86_64")
    if is_x86 and config.ENABLE_AVX and all(map(binding.get_host_cpu_features().get, _X86_64_V3)):
        return "x86-64-v3", "generic"
    return ("generic",)
