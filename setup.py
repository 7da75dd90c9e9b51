"""Builds the extensions. The kernels are compiled once for each instruction set."""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

SOURCES = Path("structseq/_ext")
PLATFORM = sysconfig.get_platform()  # such as linux-x86_64, macosx-11.0-universal2 or win-amd64
IS_MSVC = PLATFORM.startswith("win")
CHECKED = bool(os.environ.get("STRUCTSEQ_CHECKED"))  # bounds checks and the sanitizers
INTRINSICS = IS_MSVC or bool(os.environ.get("STRUCTSEQ_INTRINSICS"))  # see simd/lanes.h

KERNELS = "portable", "avx2", "avx512"
GCC_VECTORS = {"avx2": ["-mavx2", "-mfma"], "avx512": ["-mavx512f", "-mfma"]}
MSVC_VECTORS = {"avx2": ["/arch:AVX2", "/fp:contract"], "avx512": ["/arch:AVX512", "/fp:contract"]}
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"] if CHECKED else []


def builds_for_x86() -> bool:
    """Whether x86-64 is the target, or on macOS one of the two."""
    if PLATFORM.startswith("macosx") and "ARCHFLAGS" in os.environ:
        return "x86_64" in os.environ["ARCHFLAGS"]
    return PLATFORM.endswith(("x86_64", "amd64", "universal2"))


def compiler_flags(name: str) -> list[str]:
    if IS_MSVC:
        return MSVC_VECTORS.get(name, [])
    flags = ["-O1", "-g1", *SANITIZERS] if CHECKED else ["-O3", "-g0"]
    flags += "-fno-math-errno", "-fno-trapping-math"  # these change no result, and free the loops
    for flag in GCC_VECTORS.get(name, []):
        if PLATFORM.startswith("macosx"):
            flags.append("-Xarch_x86_64")  # one command may compile for Arm as well
        flags.append(flag)
    return flags


def extension(source: Path) -> Extension:
    on_intrinsics = INTRINSICS and source.stem in KERNELS
    return Extension(
        f"structseq._ext.{source.stem}",
        [source.as_posix()],
        include_dirs=[SOURCES.as_posix()],
        depends=[header.as_posix() for header in SOURCES.rglob("*.h")],
        language="c++" if on_intrinsics else "c",
        define_macros=[("STRUCTSEQ_INTRINSICS", None)] if on_intrinsics else [],
        extra_compile_args=compiler_flags(source.stem),
        extra_link_args=SANITIZERS,
    )


extensions = [
    extension(source)
    for source in sorted(SOURCES.glob("*.pyx"))
    if source.stem not in GCC_VECTORS or builds_for_x86()
]

setup(
    packages=[*find_packages(include=["structseq*"]), "structseq.experiments"],
    package_dir={"structseq.experiments": "experiments"},
    package_data={"": ["py.typed", "*.pyi", "*.yaml", "*.html", "*.css", "*.jinja"]},
    include_package_data=False,
    options={"build_ext": {"parallel": os.cpu_count()}},
    ext_modules=cythonize(
        extensions,
        build_dir="build/checked" if CHECKED else "build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
            "binding": False,  # methods are then quicker to call
        },
    ),
)
