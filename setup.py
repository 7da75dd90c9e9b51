"""Builds the extensions. The kernels are compiled once for each instruction set."""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

SOURCES = Path("structseq/_ext")
VECTOR_FLAGS = {"avx2": ["-mavx2", "-mfma"], "avx512": ["-mavx512f", "-mfma"]}
CHECKED = bool(os.environ.get("STRUCTSEQ_CHECKED"))  # bounds checks and the sanitizers

flags = [] if os.name == "nt" else ["-O3", "-g0", "-fno-math-errno"]
sanitizers = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"] if CHECKED else []
if CHECKED:
    flags += ["-O1", "-g1", *sanitizers]

extensions = [
    Extension(
        f"structseq._ext.{source.stem}",
        [source.as_posix()],
        include_dirs=[SOURCES.as_posix()],
        depends=[header.as_posix() for header in SOURCES.glob("*.h")],
        extra_compile_args=flags + VECTOR_FLAGS.get(source.stem, []),
        extra_link_args=sanitizers,
    )
    for source in sorted(SOURCES.glob("*.pyx"))
    if source.stem not in VECTOR_FLAGS or sysconfig.get_platform().endswith("x86_64")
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
        },
    ),
)
