"""`warpsmith.compile`, the command and the C library."""

import os
import pickle
import subprocess
import sys
import threading

import pytest
from conftest import ROOT

import warpsmith

SAXPY = ROOT / "examples/saxpy.ll"
SINE = """
define ptx_kernel void @sine(ptr %x) {
  %old = load float, ptr %x
  %new = call float @__nv_sinf(float %old)
  store float %new, ptr %x
  ret void
}
declare float @__nv_sinf(float)
"""
MARKED_SINF = 'define float @__nv_sinf(float %x) { call void asm sideeffect "// ours", ""() ret float %x }'


def test_every_form_of_a_source_gives_the_same_ptx():
    text = SAXPY.read_text()
    forms = [SAXPY, str(SAXPY), text, text.encode(), bytearray(text, "utf-16"), text.replace("\n", "\r\n"), [text]]
    (ptx,) = {warpsmith.compile(form, target="sm_90").ptx for form in forms}
    assert ".target sm_90" in ptx
    assert warpsmith.compile(ptx).ptx == ptx


def test_bitcode_compiles():
    assert warpsmith.compile((ROOT / "crates/warpsmith/tests/cases/generic/bitcode/floats.22.bc").read_bytes()).kernels


def test_sources_are_linked():
    module = warpsmith.compile([SINE, SAXPY, MARKED_SINF])
    assert list(module.kernels) == ["sine", "saxpy"]
    assert "// ours" in module.ptx
    with pytest.raises(KeyError, match="'cosine'.*'sine', 'saxpy'"):
        module.kernels["cosine"]


def test_options_reach_the_compiler():
    assert "fma" in warpsmith.compile(SAXPY).ptx
    assert "fma" not in warpsmith.compile(SAXPY, fmad=False).ptx
    assert ".ftz" in warpsmith.compile(SAXPY, ftz=True).ptx


def test_an_error_has_its_file_and_line(tmp_path):
    file = tmp_path / "größe.ll"
    file.write_text(SAXPY.read_text().replace("fmul", "fmull"))
    with pytest.raises(warpsmith.CompileError, match=r"(?s)fmull.*größe\.ll:20"):
        warpsmith.compile(file)


def test_warnings_are_kept():
    module = warpsmith.compile("@a.b = addrspace(1) global i32 1")
    (warning,) = module.warnings
    assert "a.b" in warning
    copy = pickle.loads(pickle.dumps(module))
    assert (copy.ptx, copy.warnings) == (module.ptx, module.warnings)


@pytest.mark.parametrize(
    ("source", "options", "kind", "message"),
    [
        ("missing.ll", {}, FileNotFoundError, "missing.ll"),
        (5, {}, TypeError, "not int"),
        ([], {}, ValueError, "no source"),
        (b"\xff\x00\x01", {}, warpsmith.CompileError, "<bytes>"),
        (SAXPY, {"target": "sm_9"}, ValueError, "sm_9"),
        (SAXPY, {"target": 90}, TypeError, "target"),
        (SAXPY, {"opt_level": 4}, ValueError, "opt_level"),
        (SINE, {"libdevice": "missing.bc"}, warpsmith.CompileError, "missing.bc"),
    ],
)
def test_bad_input_is_refused(source, options, kind, message):
    with pytest.raises(kind, match=message):
        warpsmith.compile(source, **options)


def test_other_threads_run_during_a_compilation(tmp_path):
    # The compiler waits for libdevice to come through a pipe, which only this thread can close.
    os.mkfifo(pipe := tmp_path / "libdevice.bc")
    modules = []
    compiler = threading.Thread(target=lambda: modules.append(warpsmith.compile(SINE, libdevice=pipe)))
    compiler.start()
    pipe.write_text(MARKED_SINF)
    compiler.join()
    assert "// ours" in modules[0].ptx


def command(*words, **variables):
    words = [sys.executable, "-m", "warpsmith", *words]
    return subprocess.run(words, env=os.environ | variables, capture_output=True, text=True, check=False)


def test_the_command_is_the_same_compiler():
    assert command("compile", SAXPY).stdout == warpsmith.compile(SAXPY).ptx
    assert command("--version").stdout == f"warpsmith {warpsmith.__version__}\n"
    assert (command("compile", "missing.ll").returncode, command("frobnicate").returncode) == (1, 2)


def test_libdevice_is_found_among_the_packages_of_the_interpreter(tmp_path, run_python):
    (library := tmp_path / "nvidia/cu13/nvvm/libdevice/libdevice.10.bc").parent.mkdir(parents=True)
    library.write_text(MARKED_SINF)
    (source := tmp_path / "sine.ll").write_text(SINE)
    variables = {"CUDA_HOME": "", "PATH": "", "PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    assert "// ours" in command("compile", source, **variables).stdout
    assert "// ours" in run_python("import warpsmith; print(warpsmith.compile('sine.ll').ptx)", **variables)


def test_the_command_starts_without_numpy(run_python):
    assert run_python("import sys, warpsmith.__main__; print('numpy' in sys.modules)") == "False\n"


def test_the_c_library_is_at_hand(run_python):
    # In this process it would take the place of NVIDIA's for Numba's tests.
    script = """
        import ctypes, sys
        major = ctypes.c_int()
        print(ctypes.CDLL(sys.argv[1]).nvvmLLVMVersion(b"compute_90", ctypes.byref(major)), major.value)
    """
    assert run_python(script, warpsmith.nvvm_library()) == "0 23\n"
