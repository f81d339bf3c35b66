"""Build each kernel module once for every instruction set that `facecore_ext` can choose at import."""

import os
import platform
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

CHECKED = os.environ.get("FACECORE_CHECKED") == "1"  # bounds checks and AddressSanitizer
X86 = platform.machine().lower() in ("x86_64", "amd64") and "arm64" not in os.environ.get("ARCHFLAGS", "")

if sys.platform == "win32":
    COMMON, WIDE = ["/O2"], {"avx2": ["/arch:AVX2"], "avx512": ["/arch:AVX512"]}
else:
    COMMON = ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math", "-fno-wrapv", "-Wno-unused-function"]
    COMMON += ["--param=max-completely-peel-times=4"]  # GCC would unroll short loops before vectorising them
    AVX2 = ["-mavx2", "-mfma"]
    AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mprefer-vector-width=512"]
    WIDE = {"avx2": AVX2, "avx512": AVX512}
SANITIZE = ["-O1", "-g", "-fsanitize=address"] if CHECKED else []
STRIP = ["-s"] if sys.platform == "linux" else []
BUILDS = {"baseline": [], **(WIDE if X86 and not CHECKED else {})}

extensions = [Extension("facecore_ext.cpu", ["facecore_ext/cpu.pyx"])]
for source in sorted(set(Path("facecore_ext").glob("*.pyx")) - {Path("facecore_ext/cpu.pyx")}):
    for build, flags in BUILDS.items():
        # Cython takes a module's name from its file, so each build compiles a one-line file of its own.
        stub, line = Path("build", "stubs", f"_{source.stem}_{build}.pyx"), f'include "{source.as_posix()}"\n'
        if not stub.exists():
            stub.parent.mkdir(parents=True, exist_ok=True)
            stub.write_text(line)
        options = {"extra_compile_args": COMMON + flags + SANITIZE, "extra_link_args": SANITIZE or STRIP}
        extensions.append(Extension(f"facecore_ext.{stub.stem}", [stub.as_posix()], **options))

directives = {"boundscheck": CHECKED, "wraparound": False, "cdivision": True, "initializedcheck": CHECKED}
setup(
    ext_modules=cythonize(
        extensions, build_dir="build/c", include_path=[".", "facecore_ext"], compiler_directives=directives
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
