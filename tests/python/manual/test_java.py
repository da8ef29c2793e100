"""The manual's Java, compiled for Java 8 and against the classes of Android's API 24."""

import os
import re

import pytest

from manual.given import JAVA
from manual.pages import ROOT, samples, shortened
from manual.running import output

SAMPLES = samples("java")
BUILT = ROOT / "build/java/twite-android"
QUICK = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
CLASS = """import android.util.Log; import dev.twite.*; import java.io.*; import java.util.*;
import java.util.concurrent.*;
class {name} {{
{given}
{name}() throws Exception {{
{body}
}}
public static void main(String[] arguments) throws Exception {{ new {name}(); }}
}}
"""


def needs_android(block):
    return re.search(r"\b(Assets|AndroidPixels|Log)\b", re.sub(r"//.*", "", block.text))


@pytest.fixture(scope="module")
def library(cli):
    path = cli.parents[1] / "lib/libtwite.so"
    if not path.is_file() or b"Java_dev_twite_" not in path.read_bytes():
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"{path} has no Java interface: run `make test`")
    return path


@pytest.fixture(scope="module")
def class_path(library, tmp_path_factory):
    """Has a class for each sample."""
    output(
        *("mvn", "-B", "-q", "-f", ROOT / "java/pom.xml", "-pl", "twite,android", "compile"),
        *("dependency:build-classpath", "-Dmdep.outputFile=${project.build.directory}/classpath"),
    )
    folder = tmp_path_factory.mktemp("java")
    for block in SAMPLES:
        name, given = block.identifier, JAVA.get(block.page, "")
        text = CLASS.format(name=name, given=given, body=shortened(block.text))
        (folder / f"{name}.java").write_text(text, encoding="utf-8")
    path = os.pathsep.join(
        [str(folder), str(BUILT / "classes"), (BUILT / "classpath").read_text(encoding="utf-8")]
    )
    options = [*(f"-J{each}" for each in QUICK), "--release", "8", "-encoding", "UTF-8"]
    output("javac", *options, "-cp", path, *folder.glob("*.java"))
    return path


@pytest.mark.parametrize("block", SAMPLES, ids=str)
def test_a_sample_compiles_and_runs_unless_it_needs_android(block, class_path, library, stage):
    if needs_android(block):
        return
    stage(JAVA.get(block.page, ""), block.text)
    options = ["-ea", "-Xcheck:jni", f"-Dtwite.library.path={library}", "-cp", class_path]
    block.check_prints(output("java", *QUICK, *options, block.identifier))
