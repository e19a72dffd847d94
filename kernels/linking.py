"""Optimise a kernel once, as a whole.

Left alone, numba optimises each step and makes machine code of it, then does both again inside
every caller, and all of it again for each constant argument. Here a step stays as unoptimised
LLVM code until a kernel takes it in. There it is private, so that LLVM can merge it into its
caller and drop the arguments that it does not use.
"""

from typing import Any

from llvmlite.binding import Linkage, create_pass_builder, create_pipeline_tuning_options
from numba import types
from numba.core import codegen, compiler, registry


class StepLibrary(codegen.JITCodeLibrary):
    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        self._finalized = True

    def _link_callees(self, module: Any, seen: set[Any]) -> None:
        for library in self._linking_libraries:
            if library in seen:
                continue
            seen.add(library)
            if isinstance(library, StepLibrary):
                module.link_in(library._final_module, preserve=True)
                library._link_callees(module, seen)
            else:
                module.link_in(library._get_module_for_linking(), preserve=True)

    def _get_module_for_linking(self) -> Any:
        """For callers that numba compiles in its usual way."""
        module = self._final_module.clone()
        self._link_callees(module, set())
        for function in module.functions:
            if not function.is_declaration and function.linkage == Linkage.external:
                function.linkage = Linkage.linkonce_odr
        return module


class KernelLibrary(StepLibrary):
    def finalize(self) -> None:
        module = self._final_module
        own = {symbol.name for symbol in _defined(module)}
        self._link_callees(module, set())
        for symbol in _defined(module):
            if symbol.name not in own:
                symbol.linkage = Linkage.internal
        self._linking_libraries.clear()
        tuning = create_pipeline_tuning_options(speed_level=2)
        tuning.loop_vectorization = True
        # A loop over a few dozen channels is too short to gain from being unrolled.
        tuning.loop_interleaving = tuning.loop_unrolling = tuning.slp_vectorization = False
        builder = create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(module, builder)
        self._finalize_final_module()


def _defined(module: Any) -> list[Any]:
    return [s for s in (*module.functions, *module.global_variables) if not s.is_declaration]


class KernelCompiler(compiler.Compiler):
    library: type[StepLibrary] = KernelLibrary

    def compile_extra(self, func: Any) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)


class StepCompiler(KernelCompiler):
    library = StepLibrary

    def compile_extra(self, func: Any) -> Any:
        self.state.flags.no_compile = self.state.flags.no_cpython_wrapper = True
        return super().compile_extra(func)


class DisjointStepCompiler(StepCompiler):
    def compile_extra(self, func: Any) -> Any:
        self.state.flags.noalias = True
        return super().compile_extra(func)


class _Callee(registry.CPUDispatcher):
    """A step as compiled code sees it. It has no machine code of its own."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        return super().get_call_template([types.unliteral(arg) for arg in args], kws)

    def add_overload(self, cres: Any) -> None:
        self.targetctx.insert_user_function(cres.library, cres.fndesc, [cres.library])
        self.overloads[tuple(cres.signature.args)] = cres._replace(entry_point=cres.library)


class Step(registry.CPUDispatcher):
    """A step. Python may call it too, as tests do, and then it compiles as a kernel would."""

    def __init__(
        self, function: Any, options: dict[str, Any], pipeline: type[StepCompiler]
    ) -> None:
        self._callee = _Callee(function, {}, options, pipeline_class=pipeline)
        super().__init__(function, {}, options, pipeline_class=KernelCompiler)

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self._callee)
