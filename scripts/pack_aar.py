"""Packs dev.twite:twite-android into a Maven repository: the AAR, its POM and its sources.

`twite doctor` reads each library first, and then the finished AAR. If it finds fault, nothing is
written. The same inputs give the same bytes.
"""

import argparse
import io
import json
import re
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from android_checks import ABIS, API_LEVEL, size_fault

ROOT = Path(__file__).resolve().parents[1]
EXPORTS = ("twite_*", "Java_dev_twite_*")
PAGE_BYTES = 16384

Entries = dict[str, bytes]

MANIFEST = f"""<?xml version="1.0" encoding="utf-8"?>
<manifest xmlns:android="http://schemas.android.com/apk/res/android" package="dev.twite.android">
  <uses-sdk android:minSdkVersion="{API_LEVEL}" />
</manifest>
"""

POM = """<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>dev.twite</groupId>
  <artifactId>twite-android</artifactId>
  <version>{version}</version>
  <packaging>aar</packaging>
  <name>Twite for Android</name>
  <description>Opens your model file, runs it fast, and trains it on the device.</description>
  <licenses>
    <license>
      <name>Apache-2.0</name>
      <url>https://www.apache.org/licenses/LICENSE-2.0.txt</url>
    </license>
  </licenses>
</project>
"""


class Refusal(Exception):
    """Why nothing is packed."""


def read_version() -> str:
    header = (ROOT / "include/twite/twite.h").read_text()
    (version,) = re.findall(r'^#define TWITE_VERSION "(.+)"', header, re.MULTILINE)
    return str(version)


def archive(entries: Entries) -> bytes:
    """A zip file that keeps no time, owner, mode or order of the machine that made it."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as file:
        for name, content in sorted(entries.items()):
            entry = zipfile.ZipInfo(name, date_time=(1980, 2, 1, 0, 0, 0))
            entry.create_system = 3  # Unix.
            entry.external_attr = 0o100644 << 16
            file.writestr(entry, content, zipfile.ZIP_DEFLATED, compresslevel=9)
    return buffer.getvalue()


def gather(folders: Iterable[Path], *suffixes: str) -> Entries:
    """The files with those endings, by their paths inside their folders."""
    entries: Entries = {}
    for folder in folders:
        paths = [path for path in folder.rglob("*") if path.name.endswith(suffixes)]
        if not paths:
            raise Refusal(f"there is no {' or '.join(suffixes)} file in {folder}")
        for path in paths:
            name = path.relative_to(folder).as_posix()
            if name in entries:
                raise Refusal(f"{name} is in {folder} and in another of the folders")
            entries[name] = path.read_bytes()
    # Android has no use for a module's description, and its older tools fail on one.
    return {name: data for name, data in entries.items() if Path(name).stem != "module-info"}


def examine(doctor: Path, file: Path, symbols: Mapping[str, Sequence[Path]]) -> None:
    """Has the doctor read a library or a package, for the ABIs that `symbols` names."""
    command = [str(doctor), "doctor", str(file), "--strict"]
    command += ["--api", str(API_LEVEL), "--page-size", str(PAGE_BYTES)]
    for pattern in EXPORTS:
        command += ["--exports", pattern]
    for abi, paths in symbols.items():
        command += ["--target", f"android-{abi}"]
        for path in paths:
            command += ["--symbols", f"android-{abi}={path}"]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        report = (result.stdout + result.stderr).strip()
        raise Refusal(f"{file} is not fit for Android {', '.join(symbols)}:\n{report}")


def read_library(doctor: Path, abi: str, path: Path, symbols: Sequence[Path]) -> bytes:
    examine(doctor, path, {abi: symbols})
    content = path.read_bytes()
    if b"\0Java_dev_twite_" not in content:
        raise Refusal(f"{path}, for {abi}, has no JNI functions: build it with -DTWITE_JNI=ON")
    if abi == "arm64-v8a" and (fault := size_fault(len(content))):
        raise Refusal(fault)
    return content


def prefab(libraries: Mapping[str, bytes], version: str, ndk: int) -> Entries:
    """What gives an app's own C or C++ `find_package(twite)` and `twite::twite`."""
    module = "prefab/modules/twite"
    package = {"schema_version": 2, "name": "twite", "version": version, "dependencies": []}
    metadata: dict[str, object] = {
        "prefab/prefab.json": package,
        f"{module}/module.json": {"export_libraries": []},
    }
    headers = gather([ROOT / "include"], ".h", ".hpp")
    entries = {f"{module}/include/{name}": content for name, content in headers.items()}
    for abi, content in libraries.items():
        folder = f"{module}/libs/android.{abi}"
        entries[f"{folder}/libtwite.so"] = content
        # Our libc++ is hidden behind a C interface, for which Prefab wants "none". It would refuse
        # "c++_static" to every app.
        metadata[f"{folder}/abi.json"] = {"abi": abi, "api": API_LEVEL, "ndk": ndk, "stl": "none"}
    return entries | {name: json.dumps(each, indent=2).encode() for name, each in metadata.items()}


def pack(options: argparse.Namespace) -> Path:
    """Returns the folder that it wrote."""
    symbols = {abi: [Path(path) for each, path in options.symbols if each == abi] for abi in ABIS}
    paths = {abi: Path(path) for abi, path in options.library}
    if sorted(abi for abi, _ in options.library) != sorted(ABIS) or not all(symbols.values()):
        raise Refusal(f"each of {', '.join(ABIS)} needs one --library, and its --symbols")
    libraries = {abi: read_library(options.doctor, abi, paths[abi], symbols[abi]) for abi in ABIS}

    version = read_version()
    notice = {"META-INF/dev/twite/LICENSE": (ROOT / "LICENSE").read_bytes()}
    aar = archive(
        {
            "AndroidManifest.xml": MANIFEST.encode(),
            "R.txt": b"",
            "classes.jar": archive(gather(options.classes, ".class")),
            "proguard.txt": b"\n".join(path.read_bytes() for path in options.rules),
            **{f"jni/{abi}/libtwite.so": content for abi, content in libraries.items()},
            **prefab(libraries, version, options.ndk),
            **notice,
        }
    )
    files = {
        ".pom": POM.format(version=version).encode(),
        "-sources.jar": archive(gather(options.sources, ".java") | notice),
        ".aar": aar,
    }

    name = f"twite-android-{version}"
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch, f"{name}.aar")
        draft.write_bytes(aar)
        examine(options.doctor, draft, symbols)
    folder = Path(options.repository, "dev/twite/twite-android", version)
    folder.mkdir(parents=True, exist_ok=True)
    for ending, content in files.items():
        partial = folder / f"{name}{ending}.partial"
        partial.write_bytes(content)
        partial.replace(folder / f"{name}{ending}")
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path, help="the Maven repository to write into")
    parser.add_argument("--doctor", type=Path, required=True, help="the host's twite tool")
    parser.add_argument("--ndk", type=int, required=True, help="the NDK's major version")
    for flag, text in {
        "--library": "a stripped libtwite.so",
        "--symbols": "what Android exports: a list of names, or a stub library",
    }.items():
        parser.add_argument(
            flag, nargs=2, metavar=("ABI", "PATH"), action="append", required=True, help=text
        )
    for flag, text in {
        "--classes": "folders of class files",
        "--sources": "folders of Java sources",
        "--rules": "files of rules for the app's shrinker",
    }.items():
        parser.add_argument(flag, type=Path, nargs="+", required=True, help=text)
    try:
        folder = pack(parser.parse_args())
    except (Refusal, OSError) as error:
        sys.exit(f"Nothing was packed: {error}")
    print(f"Wrote the AAR, its POM and its sources to {folder}")


if __name__ == "__main__":
    main()
