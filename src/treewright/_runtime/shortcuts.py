"""Two savings that reach into Numba's internals. On a release they were not tried with, Numba goes its usual way."""

from typing import Any

import numba
from llvmlite import binding, ir
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

TRIED = numba.version_info.short == (0, 68)


def load_without_registries(dispatcher: Any) -> None:
    """Numba imports all its typing rules, and SciPy, before loading from the cache. Only compiling needs them."""
    if TRIED:
        dispatcher._cache.load_overload = dispatcher._cache._load_overload


def helper_options() -> dict[str, Any]:
    """Numba makes machine code for each helper with all that it calls, and so compiles nested code at every level."""
    return {"pipeline_class": _HelperCompiler} if TRIED else {}


class _UnoptimisedLibrary(JITCodeLibrary):
    """Keeps a helper's code for kernels to link, and gives the execution engine only the variables that Numba sets."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()
        stand_in = ir.Module()
        for variable in self._final_module.global_variables:
            if variable.linkage == binding.Linkage.common:
                copy = ir.GlobalVariable(stand_in, ir.PointerType(), variable.name)
                copy.linkage, copy.initializer = "common", ir.PointerType()(None)
        self._final_module: Any = binding.parse_assembly(str(stand_in))
        super()._finalize_final_module()


class _HelperCompiler(Compiler):
    def __init__(self, typing_context: Any, target_context: Any, library: Any, *arguments: Any) -> None:
        super().__init__(
            typing_context, target_context, _UnoptimisedLibrary(target_context.codegen(), "helper"), *arguments
        )
