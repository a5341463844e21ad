"""Has LLVM optimise and translate each kernel once.

Left alone, numba does both for every function, and again for each of its callers.
"""

import gc
from typing import Any

from numba.core import codegen, compiler, registry, types


class _Library(codegen.JITCodeLibrary):
    """Is optimised as a whole, except for the code that unpacks the arguments."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.name.startswith('_ZN7cpython') and not function.is_declaration:
                function.attributes.add('noinline')
                function.attributes.add('optnone')
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _InnerLibrary(_Library):
    """Becomes machine code only as a part of its callers."""

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        for module, linkage in [
            (self._shared_module, 'linkonce_odr'),
            (self._final_module, 'available_externally'),
        ]:
            for function in module.functions:
                if not function.is_declaration and function.linkage != 'internal':
                    function.linkage = linkage


class KernelCompiler(compiler.Compiler):
    """numba's compiler, with the libraries above."""

    def compile_extra(self, function: Any) -> Any:
        state = self.state
        kind = _InnerLibrary if state.flags.no_cpython_wrapper else _Library
        state.library = kind(state.targetctx.codegen(), function.__qualname__)
        state.library.enable_object_caching()
        # Compiling makes millions of objects, and each collection walks torch's too.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


class InnerDispatcher(registry.CPUDispatcher):
    """Takes constants and signed integers as `int64`, to be compiled only once."""

    def get_call_template(self, args: Any, keywords: Any) -> Any:
        args = map(types.unliteral, args)
        widened = (types.int64 if x in types.signed_domain else x for x in args)
        return super().get_call_template(tuple(widened), keywords)
