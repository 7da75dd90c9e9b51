"""Other platforms keep the vector kernels: setup.py's flags, tried with Clang and QEMU if present.

Nothing here runs on Windows or macOS. `.ci/arm` runs the engine's tests on an emulated Arm.
"""

import platform
import runpy
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
HEADERS = ROOT / "structseq" / "_ext"

# Those platforms' own headers cannot be had here, and the kernels need little of them.
STAND_INS = {
    "math.h": "#define INFINITY __builtin_inff()\ndouble log(double);",
    "string.h": "#define memcpy __builtin_memcpy",
    "stdlib.h": "#include <stddef.h>\nvoid *malloc(size_t); void free(void *);",
    "malloc.h": "void *_aligned_malloc(size_t, size_t); void _aligned_free(void *);",
    "setjmp.h": "typedef int jmp_buf[1];",
}
PROBE = """
#include "simd/cpu.h"
#include "simd/rows.h"
#include "product/odds.h"
double probe(double *a, const double *b, ptrdiff_t n) {
    rows_mix(a, b, 1, b, n, n, 0);
    rows_best(a, b, b, n, n);
    PREFETCH(b);
    return row_exp(a, b, 1, n) + row_log_odds_sum(a, b, n) + cpuid(1).ecx + saved_registers();
}
"""
X86 = {"portable": "mulpd.*xmm", "avx2": "vmulpd.*ymm", "avx512": "vmulpd.*zmm"}
NEON = r"fmax.*\.2d"


def kernels_for(name, monkeypatch):
    """The extensions that setup.py would build on a platform."""
    setuptools, build = pytest.importorskip("setuptools"), pytest.importorskip("Cython.Build")
    monkeypatch.setattr(sysconfig, "get_platform", lambda: name)
    monkeypatch.setattr(setuptools, "setup", lambda **_: None)
    monkeypatch.setattr(build, "cythonize", lambda *_, **__: None)
    monkeypatch.delenv("STRUCTSEQ_CHECKED", raising=False)
    monkeypatch.chdir(ROOT)
    extensions = {
        each.name.split(".")[-1]: each for each in runpy.run_path("setup.py")["extensions"]
    }
    return {name: extensions[name] for name in X86 if name in extensions}


@pytest.fixture
def assembly(tmp_path):
    if not shutil.which("clang"):
        pytest.skip("needs Clang")
    for name, text in STAND_INS.items():
        (tmp_path / name).write_text(text + "\n")

    def assembly(extension, *target):
        source = tmp_path / ("probe.cpp" if extension.language == "c++" else "probe.c")
        source.write_text(PROBE)
        flags = [f"-D{name}" for name, _ in extension.define_macros] + extension.extra_compile_args
        flags += [f"-I{HEADERS}", f"-I{tmp_path}", "-w"]
        if "--driver-mode=cl" in target:  # which spells one of MSVC's flags in its own way
            flags = [flag.replace("/fp:contract", "/clang:-ffp-contract=on") for flag in flags]
            flags += ["/O2", "/c", "/clang:-S", "/clang:-oprobe.s"]
        else:
            flags += ["-nostdlibinc", "-S"]
        subprocess.run(["clang", *target, *flags, source.name], cwd=tmp_path, check=True)
        return pytest.LineMatcher((tmp_path / "probe.s").read_text().splitlines())

    return assembly


@pytest.mark.parametrize("name", X86)
def test_msvc_on_x86(monkeypatch, assembly, name):
    extension = kernels_for("win-amd64", monkeypatch)[name]
    found = assembly(extension, "--driver-mode=cl", "--target=x86_64-pc-windows-msvc")
    found.re_match_lines_random([rf"\s*{X86[name]}", r"\s*xgetbv", r"\s*prefetcht0"])


def test_msvc_on_arm(monkeypatch, assembly):
    (extension,) = kernels_for("win-arm64", monkeypatch).values()
    found = assembly(extension, "--driver-mode=cl", "--target=aarch64-pc-windows-msvc")
    found.re_match_lines([rf"\s*{NEON}"])


@pytest.mark.parametrize("name", X86)
def test_both_halves_of_universal2(monkeypatch, assembly, name):
    monkeypatch.delenv("ARCHFLAGS", raising=False)
    extension = kernels_for("macosx-11.0-universal2", monkeypatch)[name]
    for arch, instruction in ("x86_64", X86[name]), ("arm64", NEON):
        found = assembly(extension, f"--target={arch}-apple-macos11", "-arch", arch)
        found.re_match_lines([rf"\s*{instruction}"])


def test_a_mac_builds_for_the_architectures_that_it_is_told(monkeypatch):
    monkeypatch.setenv("ARCHFLAGS", "-arch arm64")
    assert list(kernels_for("macosx-10.9-x86_64", monkeypatch)) == ["portable"]
    monkeypatch.setenv("ARCHFLAGS", "-arch arm64 -arch x86_64")
    assert list(kernels_for("macosx-11.0-arm64", monkeypatch)) == list(X86)


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="needs QEMU on x86-64"
)
@pytest.mark.parametrize(
    ("processor", "expected"),
    [
        ("Nehalem", "portable"),
        ("SandyBridge", "portable"),  # AVX alone
        ("Haswell", "avx2 portable"),
        ("Haswell,-fma", "portable"),
        ("Haswell,-xsave", "portable"),  # as if the operating system did not save the registers
    ],
)
def test_older_processors_are_recognised(processor, expected):
    from structseq._ext import cpu

    folder = str(Path(cpu.__file__).parent)
    program = f"import sys; sys.path[0] = {folder!r}; import cpu; print(*cpu.instruction_sets())"
    command = [
        "qemu-x86_64",
        "-cpu",
        processor,
        Path(sys.executable).resolve(),
        "-S",
        "-c",
        program,
    ]
    assert subprocess.run(command, capture_output=True, text=True).stdout.strip() == expected


@pytest.mark.skipif(not Path("/proc/cpuinfo").exists(), reason="needs Linux")
def test_this_processor_is_recognised():
    from structseq._ext.cpu import instruction_sets

    flags = Path("/proc/cpuinfo").read_text().split()
    assert ("avx2" in instruction_sets()) == ("avx2" in flags)
    assert ("avx512" in instruction_sets()) == ("avx512vl" in flags)
