"""Holds a Linux build of the library to what Android will ask of the NDK's build.

Each C function that our object files call must be one that Android has at API 24. The linked
library would not show that: it also holds libc++, which was built for glibc and calls other things
than the NDK's copy does. The arm64 library must also be small enough.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

API_LEVEL = 24
ABIS = ("arm64-v8a", "armeabi-v7a", "x86_64")
MOST_ARM64_BYTES = 4_000_000

# Source that calls the name on the left when it is built for glibc calls the one on the right when
# it is built for Android, so that one is looked up instead.
GLIBC_NAMES = {
    "__errno_location": "__errno",  # What `errno` stands for.
    "__tls_get_addr": "pthread_getspecific",  # Before API 29, thread_local is emulated with this.
    "atexit": "__cxa_atexit",  # The NDK links a wrapper into each library.
    "bcmp": "memcmp",  # Where only equality is asked.
    "gnu_get_libc_version": "__system_property_get",  # The doctor's, for the system's version.
    "pthread_cond_clockwait": "pthread_cond_timedwait",  # libc++'s choice, before API 30.
    "fcntl64": "fcntl",  # With 64-bit offsets.
}

# What belongs to the toolchain. The NDK links its own in statically, so no phone has to provide it.
STATIC_RUNTIME = re.compile(
    r"""
      _Z.+ | __cxa_(?!atexit$|finalize$).+ | __dynamic_cast | __gxx_personality_v0  # libc++
    | __libc_single_threaded                                     # only in GCC's C++ headers
    | _Unwind_\w+ | __aeabi_unwind_cpp_pr\d                      # libunwind
    | __aarch64_\w+ | __aeabi_(?!mem|atexit)\w+ | __[a-z]+[sdt][if][23]  # the compiler's arithmetic
    | __dso_handle | _GLOBAL_OFFSET_TABLE_                       # the linker
    """,
    re.VERBOSE,
)


def missing_calls(objects: Sequence[Path], offered: set[str]) -> dict[str, list[str]]:
    """Each name that the objects need and Android lacks, with the files that need it."""
    defined = set()
    callers = defaultdict(list)
    for path in objects:
        command = ["llvm-nm-19", "--extern-only", "--portability", str(path)]
        for line in subprocess.check_output(command, text=True).splitlines():
            name, kind = line.split()[:2]
            if kind == "U":
                callers[name].append(path.name)
            elif kind not in "wv":  # A weak reference loads whether or not it is met.
                defined.add(name)
    return {
        name: files
        for name, files in sorted(callers.items())
        if name not in defined
        and not STATIC_RUNTIME.fullmatch(name)
        and GLIBC_NAMES.get(name, name) not in offered
    }


def size_fault(size: int) -> str | None:
    """What to say of a stripped arm64 library of this many bytes, if it is too large."""
    if size <= MOST_ARM64_BYTES:
        return None
    return (
        f"the stripped arm64 library has {size:,} bytes, and may have {MOST_ARM64_BYTES:,}. "
        "If some code is no inner loop, name it in cmake/small.cmake."
    )


def stripped_size(library: Path) -> int:
    with tempfile.TemporaryDirectory() as folder:
        stripped = Path(folder, library.name)
        subprocess.check_call(["llvm-strip-19", "--strip-unneeded", "-o", stripped, library])
        return stripped.stat().st_size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    checks = parser.add_subparsers(dest="check", required=True)
    calls = checks.add_parser("calls", help="check what object files call")
    calls.add_argument("symbols", type=Path, help="what Android exports, a name on each line")
    calls.add_argument("objects", type=Path, nargs="+")
    size = checks.add_parser("size", help="check the size of the arm64 library")
    size.add_argument("library", type=Path)
    options = parser.parse_args()

    if options.check == "size":
        count = stripped_size(options.library)
        if fault := size_fault(count):
            sys.exit(f"error: {fault}")
        print(f"The stripped arm64 library has {count:,} of its {MOST_ARM64_BYTES:,} bytes.")
    elif missing := missing_calls(options.objects, set(options.symbols.read_text().split())):
        sys.exit(
            f"error: Android would not load the library, since {options.symbols.name} lacks:\n"
            + "".join(f"  {name}, in {', '.join(files)}\n" for name, files in missing.items())
            + "Call something else, or look it up with dlsym. If it is only glibc's name for a\n"
            "function that Android has, add it to GLIBC_NAMES in scripts/android_checks.py."
        )
    else:
        print(f"{len(options.objects)} object files call only what {options.symbols.name} has.")


if __name__ == "__main__":
    main()
