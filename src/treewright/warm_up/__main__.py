"""python -m treewright.warm_up [PROCESSOR]: compile every kernel, and fail if any code was not kept."""

import os
import sys

if sys.argv[1:]:
    os.environ.update(NUMBA_CPU_NAME=sys.argv[1], NUMBA_CPU_FEATURES="")

from treewright._runtime.compiler import compile_notice
from treewright._runtime.jit import KERNELS
from treewright._runtime.numba_internals import is_absent
from treewright._runtime.progress import log_progress
from treewright.warm_up.jobs import run_all

compile_notice.said = True
log_progress()
run_all()
sys.exit(any(is_absent(kernel.compiled, signature) for kernel in KERNELS for signature in kernel.compiled.signatures))
