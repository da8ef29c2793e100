"""The checks of what the objects call, and of the library's size, can fail."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/android_checks.py"
LINUX = {
    "arm64-v8a": "aarch64-linux-gnu",
    "armeabi-v7a": "arm-linux-gnueabihf",
    "x86_64": "x86_64-linux-gnu",
}
HEADERS = """
#define _GNU_SOURCE
#define _FILE_OFFSET_BITS 64
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
"""


def check(*arguments):
    return subprocess.run([sys.executable, SCRIPT, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize("abi", LINUX)
def test_each_call_that_came_after_api_24_is_named_with_its_file(abi, lists, clang):
    source = """void* late(void) {
      getrandom(malloc(1), 1, 0);
      memfd_create("", 0);
      pthread_setaffinity_np(pthread_self(), 0, malloc(1));
      return aligned_alloc(64, 64);
    }"""
    result = check("calls", lists[abi], clang(HEADERS + source, LINUX[abi], "late.o", "-c"))
    assert result.returncode == 1
    assert [line for line in result.stderr.splitlines() if line.startswith("  ")] == [
        f"  {name}, in late.o"
        for name in ("aligned_alloc", "getrandom", "memfd_create", "pthread_setaffinity_np")
    ]


@pytest.mark.parametrize("abi", LINUX)
def test_glibcs_names_the_compilers_helpers_and_our_own_functions_pass(abi, lists, clang):
    source = """long long ours(void);
    long long early(char* a, char* b, size_t n) {
      return errno + fcntl(0, F_GETFD) + (memcmp(a, b, n) == 0) + ours() / ours();
    }"""
    early = clang(HEADERS + source, LINUX[abi], "early.o", "-c", "-O2")
    ours = clang("long long ours(void) { return 1; }", LINUX[abi], "ours.o", "-c")
    assert check("calls", lists[abi], early, ours).returncode == 0
    assert "  ours, in early.o\n" in check("calls", lists[abi], early).stderr


@pytest.mark.parametrize(("filler", "status"), [(3_990_000, 0), (4_000_000, 1)])
def test_the_stripped_library_may_have_4_mb(filler, status, clang):
    # The long name is in the symbol table and the debugging data, which must not count.
    source = f"static const char {'x' * 20_000}[{filler}] __attribute__((used)) = {{1}};"
    flags = ["-g", "-shared", "-nostdlib", "-fuse-ld=lld-19"]
    library = clang(source, LINUX["arm64-v8a"], "libtwite.so", *flags)
    assert library.stat().st_size > 4_000_000
    result = check("size", library)
    assert result.returncode == status
    assert "4,000,000" in result.stdout + result.stderr
