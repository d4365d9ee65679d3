"""Compile a kernel in no more steps than it needs: optimise it once, together with all its routines.

Numba would optimise each routine and make machine code of it, with all its callees, and then do both again in every
caller. Only a kernel's code ever runs. This leans on Numba's internals, and takes a third off compiling.
"""

from types import SimpleNamespace
from typing import Any, ClassVar

from llvmlite.binding import Linkage
from numba.core import typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase
from numba.core.compiler_machinery import PassManager

#: Numba's usual passes, less those for what kernels never use: closures, `with`, `raise` and array expressions.
_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.DeadBranchPrune,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.IRLegalization,
    typed_passes.AnnotateTypes,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)


class _KernelLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """Without Numba's first run of the optimiser, which serves only to prune reference counts."""
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:  # Once private, it can be inlined or lose unused arguments.
                function.linkage = Linkage.internal
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _RoutineLibrary(_KernelLibrary):
    def _optimize_final_module(self) -> None:
        """Leave that to the kernel."""

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    @property
    def codegen(self) -> Any:
        """Numba asks it to store the function's Python environment in the machine code, of which there is none."""
        return SimpleNamespace(set_env=lambda name, environment: None)


class KernelCompiler(CompilerBase):
    library_class: ClassVar[type] = _KernelLibrary

    def __init__(self, typing_context: Any, target_context: Any, _: Any, *rest: Any) -> None:
        library = self.library_class(target_context.codegen(), "plaintree")
        library.enable_object_caching()
        super().__init__(typing_context, target_context, library, *rest)

    def define_pipelines(self) -> list[PassManager]:
        pipeline = PassManager("kernel")
        for each in _PASSES:
            pipeline.add_pass(each)
        pipeline.finalize()
        return [pipeline]


class RoutineCompiler(KernelCompiler):
    library_class = _RoutineLibrary
