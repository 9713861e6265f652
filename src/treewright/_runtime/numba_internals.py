"""Every use of Numba that its documentation does not cover.

They apply to the releases that they were tested with. On any other, kernels compile and load in Numba's usual way.
"""

import functools
import hashlib
import pickle
import sys
from typing import Any

import llvmlite
import numba

from treewright._runtime import code_cache
from treewright._runtime.processors import portable_processors

TESTED_RELEASES = {(0, 68)}
ENABLED = tuple(map(int, numba.__version__.split(".")[:2])) in TESTED_RELEASES


def compile_options() -> dict[str, Any]:
    """Without the reference-counting runtime, slices are free and compiling is much quicker."""
    return {"_nrt": False, "no_cfunc_wrapper": True} if ENABLED else {}


def helper_options() -> dict[str, Any]:
    """Numba makes machine code for each helper with all that it calls, and so compiles nested code at every level."""
    return {"pipeline_class": _helper_compiler()} if ENABLED else {}


def use_own_cache(dispatcher: Any, name: str, options: dict[str, Any]) -> None:
    dispatcher._cache = _KernelCache(name, options, dispatcher.targetctx.codegen().magic_tuple())


def is_absent(dispatcher: Any, signature: Any) -> bool:
    """Whether the cache is known to hold no code that this processor can run."""
    return ENABLED and dispatcher._cache.stored(signature) is None


class _KernelCache:
    """Stands in for a dispatcher's cache.

    Numba's own fails on a damaged file or a full disk, and ignores code in a read-only folder or for another processor.
    It also imports all its typing rules, and SciPy, before loading, though only compiling needs them.
    """

    cache_path = None

    def __init__(self, name: str, options: dict[str, Any], target: tuple[str, str, str]) -> None:
        self.name, self.options = name, options
        self.system, self.processor = target[0], target[1:]

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        from numba.core.compiler import CompileResult

        content = self.stored(signature)
        return content and CompileResult._rebuild(target_context, *pickle.loads(content))

    def save_overload(self, signature: Any, result: Any) -> None:
        from numba.core.serialize import dumps

        # Such code holds addresses in this process.
        if not result.library.has_dynamic_globals:
            code_cache.write(self.name, self._variant(signature, self.processor), dumps(result._reduce()))

    def stored(self, signature: Any) -> bytes | None:
        """The code for this very processor, or else what `treewright compile` made for its family."""
        folders = code_cache.folders()
        content = code_cache.read(self.name, self._variant(signature, self.processor), folders)
        for family in portable_processors():
            variant = self._variant(signature, (family, ""))
            content = content or code_cache.read(self.name, variant, [*folders, code_cache.PACKAGE_FOLDER])
        return content

    def _variant(self, signature: Any, processor: tuple[str, ...]) -> str:
        versions = sys.implementation.cache_tag, getattr(sys, "abiflags", ""), numba.__version__, llvmlite.__version__
        config: Any = numba.config
        options = self.options, config.BOUNDSCHECK, config.OPT
        key = describe(signature), versions, options, self.system, processor
        return hashlib.sha256(repr(key).encode()).hexdigest()[:20]


def describe(types: Any) -> str:
    """Argument types as text. Numba's own names for them leave out the fields of a named tuple."""
    if not isinstance(types, tuple | numba.types.BaseTuple):
        return str(types)
    members: Any = getattr(types, "types", types)
    labels = [f"{field}=" for field in getattr(types, "fields", ())] or [""] * len(members)
    return f"({', '.join(label + describe(member) for label, member in zip(labels, members, strict=True))})"


@functools.cache
def _helper_compiler() -> type:
    # Imported here, since another release may not have these names.
    from llvmlite import binding, ir
    from numba.core.codegen import JITCodeLibrary
    from numba.core.compiler import Compiler

    class UnoptimisedLibrary(JITCodeLibrary):
        """Keeps a helper's code for kernels to link, and gives the execution engine only the variables Numba sets."""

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

    class HelperCompiler(Compiler):
        def __init__(self, typing_context: Any, target_context: Any, library: Any, *arguments: Any) -> None:
            unoptimised = UnoptimisedLibrary(target_context.codegen(), "helper")
            super().__init__(typing_context, target_context, unoptimised, *arguments)

    return HelperCompiler
