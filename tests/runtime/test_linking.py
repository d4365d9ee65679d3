"""What `linking.py` assumes of Numba's internals. If Numba renamed a method, its override would silently do nothing."""

import numpy as np
import pytest
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import DefaultPassBuilder, Flags, StateDict

from plaintree.runtime import linking
from plaintree.runtime.jit import kernel, routine

LEFT_OUT = """
    WithLifting InlineClosureLikes RewriteSemanticConstants RewriteDynamicRaises MakeFunctionToJitFunction
    InlineInlinables FindLiterallyCalls LiteralUnroll LiteralPropagationSubPipelinePass InlineOverloads
    NopythonRewrites NoPythonSupportedFeatureValidation DumpParforDiagnostics
"""
OVERRIDES = [
    (library, name)
    for library in (linking._KernelLibrary, linking._RoutineLibrary)
    for name in vars(library)
    if not name.startswith(("__", "_abc"))
]


@pytest.fixture
def compile_pair(monkeypatch, tmp_path):
    monkeypatch.setattr("numba.core.config.CACHE_DIR", str(tmp_path))

    def compile_pair():
        @routine
        def doubled(x):
            return 2.0 * x

        @kernel
        def first_doubled(values):
            return doubled(values[0])

        assert first_doubled(np.ones(1)) == 2.0
        return [next(iter(function.overloads.values())).library for function in (first_doubled, doubled)]

    return compile_pair


@pytest.mark.parametrize(("library", "name"), OVERRIDES)
def test_numba_has_and_uses_each_method_that_is_overridden(monkeypatch, compile_pair, library, name):
    assert hasattr(JITCodeLibrary, name)
    ours, uses = vars(library)[name], []

    def spy(self):
        uses.append(name)
        return ours.__get__(self)

    monkeypatch.setattr(library, name, property(spy))
    compile_pair()
    assert uses


def test_a_routine_becomes_machine_code_only_inside_its_kernel(compile_pair):
    of_kernel, of_routine = compile_pair()
    assert (type(of_kernel), type(of_routine)) == (linking._KernelLibrary, linking._RoutineLibrary)
    assert of_kernel._compiled
    assert not of_routine._compiled
    assert "NRT_incref" not in of_kernel.get_llvm_str()


def test_numba_has_no_pass_that_was_not_considered():
    state = StateDict(flags=Flags(), func_ir=None)
    usual = [each for each, _ in DefaultPassBuilder.define_nopython_pipeline(state).passes]
    assert list(dict.fromkeys(each for each in usual if each in linking._PASSES)) == list(linking._PASSES)
    assert {each.__name__ for each in usual if each not in linking._PASSES} == set(LEFT_OUT.split())
