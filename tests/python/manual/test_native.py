"""The manual's C99 and C++17, built by its own CMake project against an installed library."""

import re

from manual.given import NATIVE
from manual.pages import samples
from manual.running import output

HEADERS = {"c": ["stdio.h", "twite/twite.h"], "cpp": ["cstdio", "vector", "twite/twite.hpp"]}
STRICT = "-Wall -Wextra -pedantic -Werror -Wno-unused-variable"


def as_program(language, blocks):
    """One program for all, since each compilation of the C++ header takes seconds."""
    lines = [f"#include <{header}>" for header in HEADERS[language]] + ["int main(void) {"]
    for block in blocks:
        given = NATIVE.get((block.page, language), "")
        lines += ["{", given, "{", f'#line {block.line + 1} "{block.page}"', block.text, "}}"]
    return "\n".join([*lines, "return 0;", "}", ""])


def test_samples_build_and_run(cli, stage, tmp_path):
    (project,) = {block.text for block in samples("cmake")}
    programs = {}
    for language in HEADERS:
        whole = [block for block in samples(language) if re.search(r"\bint main\(", block.text)]
        parts = [block for block in samples(language) if block not in whole]
        programs |= {f"{block.identifier}.{language}": block.text for block in whole}
        if parts:
            programs[f"parts_{language}.{language}"] = as_program(language, parts)
    # The project names its own source, which is the first whole program in C++.
    source = re.search(r"add_executable\(app (\S+)\)", project)[1]
    first = programs.pop(next(name for name in programs if name.endswith(".cpp")))
    stage(first, *programs.values())

    targets = {name.split(".")[0]: name for name in programs}
    for target, name in targets.items():
        project += f"add_executable({target} {name})\n"
        project += f"target_link_libraries({target} PRIVATE twite::twite)\n"
    for name, text in (programs | {source: first, "CMakeLists.txt": project}).items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    output("cmake", "--install", cli.parents[1], "--prefix", "prefix")
    flags = [f"-DCMAKE_C_FLAGS=-std=c99 {STRICT}", f"-DCMAKE_CXX_FLAGS={STRICT}"]
    output("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={tmp_path / 'prefix'}", *flags)
    output("cmake", "--build", "build", "--parallel", "2")
    for target in ["app", *targets]:
        output(tmp_path / "build" / target)
