"""twite doctor FILE, on JARs, AARs and APKs, and on damaged files."""

import json
import random
import resource
import struct
import subprocess
import sys

import pytest
import twite

from binaries import BIONIC, dll, elf, glibc, manifest, only_finding, package

SOUND = {"arm64-v8a/liba.so": elf(), "armeabi-v7a/liba.so": elf("armv7", align=4096)}


def apk(libraries=SOUND, *, stored_at=None, others=(), **settings):
    entries = {f"lib/{name}": content for name, content in libraries.items()}
    entries |= {"AndroidManifest.xml": manifest(**settings)} | dict(others)
    return package(entries, stored_at=stored_at)


def aar(libraries=SOUND, *, others=(), sdk=""):
    entries = {f"jni/{name}": content for name, content in libraries.items()}
    return package(entries | {"AndroidManifest.xml": f"<manifest>{sdk}</manifest>"} | dict(others))


def findings(report):
    return [(each["severity"], each["check"], each["path"]) for each in report["findings"]]


@pytest.mark.parametrize("make", [apk, aar])
def test_a_sound_package_is_recognised_by_content(examine, make):
    targets = ["android-arm64-v8a", "android-armeabi-v7a"]
    report = examine(make(), "--strict", *(f"--target={each}" for each in targets), name="download")
    assert [library["target"] for library in report["libraries"]] == targets


@pytest.mark.parametrize(("make", "root"), [(apk, "lib"), (aar, "jni")])
def test_each_library_is_checked_for_its_folder(examine, make, root):
    libraries = {"arm64-v8a/liba.so": glibc(), "x86_64/liba.so": elf(), "x86/liba.so": b""}
    assert sorted(findings(examine(make(libraries), status=1))) == [
        ("fault", "architecture", f"{root}/x86_64/liba.so"),
        ("fault", "desktop-build", f"{root}/arm64-v8a/liba.so"),
        ("fault", "format", f"{root}/x86/liba.so"),
    ]


def test_a_needed_library_must_be_packed_for_that_abi(examine):
    needy = {"needs": [*BIONIC, "libc++_shared.so"]}
    libraries = {"arm64-v8a/liba.so": elf(**needy), "arm64-v8a/libc++_shared.so": elf()}
    assert examine(apk(libraries))["findings"] == []
    libraries["x86_64/liba.so"] = elf("x86_64", **needy)
    assert findings(examine(apk(libraries), status=1)) == [
        ("fault", "abi", "lib/x86_64"),
        ("fault", "dependency", "lib/x86_64/liba.so"),
    ]


def test_an_aar_may_count_on_another_but_not_for_the_cpp_runtime(examine):
    report = examine(aar({"arm64-v8a/liba.so": elf(needs=["libfbjni.so"])}))
    assert only_finding(report)["severity"] == "warning"
    needy = elf(needs=["libc++_shared.so"])
    examine(aar({"arm64-v8a/liba.so": needy}), status=1)
    prefab = {"prefab/modules/b/libs/android.arm64-v8a/libb.so": needy}
    assert examine(aar(others=prefab))["findings"] == []


def test_symbols_may_come_from_a_packed_library_and_lists_go_by_abi(examine, tmp_path):
    (tmp_path / "wide").write_text("malloc")
    (tmp_path / "narrow").write_text("__aeabi_memcpy")
    lists = ("--symbols=android-arm64-v8a=wide", "--symbols=android-armeabi-v7a=narrow")
    libraries = {}
    for abi, machine in [("arm64-v8a", "arm64"), ("armeabi-v7a", "armv7"), ("x86", "x86")]:
        libraries[f"{abi}/liba.so"] = elf(machine, needs=["libb.so"], imports=["malloc", "deep"])
        libraries[f"{abi}/libb.so"] = elf(machine, needs=["libdeep.so", "liba.so"])
        libraries[f"{abi}/libdeep.so"] = elf(machine, exports=["deep"])
    report = examine(apk(libraries), *lists, status=1)
    assert findings(report) == [("fault", "symbols", "lib/armeabi-v7a/liba.so")]
    assert only_finding(report)["message"].endswith("lacks: malloc")
    assert "for android-x86" in report["not_checked"][0]


def test_the_manifest_gives_the_api_level(examine):
    libraries = {"arm64-v8a/liba.so": elf(imports=["getrandom@LIBC_P"])}
    examine(apk(libraries, min_api=27), status=1)
    examine(apk(libraries, min_api=28))
    examine(apk(libraries, min_api=28), "--api", 24, status=1)
    examine(aar(libraries, sdk="<uses-sdk android:minSdkVersion = '28'/>"))
    examine(aar(libraries, sdk='<!-- <uses-sdk android:minSdkVersion="28"/> -->'), status=1)


@pytest.mark.parametrize(
    ("extracts", "stored_at", "refused"),
    [
        (False, 0, []),
        (False, 4096, ["arm64-v8a"]),
        (False, 4, ["arm64-v8a", "armeabi-v7a"]),
        (False, None, ["arm64-v8a", "armeabi-v7a"]),
        (True, 4, []),
        (None, None, []),
    ],
)
def test_a_library_that_stays_in_the_apk_must_be_stored_on_a_page(
    examine, extracts, stored_at, refused
):
    report = examine(apk(stored_at=stored_at, extracts=extracts), status=int(bool(refused)))
    assert findings(report) == [("fault", "zip-alignment", f"lib/{abi}/liba.so") for abi in refused]


def test_warnings_about_a_package_as_a_whole(examine):
    assert "no 32-bit" in only_finding(examine(apk({"armeabi-v7a/a.so": elf("armv7")})))["message"]
    desktop = {"ai/x/native/linux-x64/libx.so": glibc("x86_64"), "assets/tool.so": b"any"}
    assert findings(examine(apk(others=desktop))) == [
        ("warning", "place", "ai/x/native/linux-x64/libx.so")
    ]
    assert examine(apk(SOUND | {"arm64-v8a/libdsp.so": elf(164)}))["findings"] == []


FOLDERS = {
    "native/linux-x64": (glibc("x86_64"), "linux-x86_64"),
    "com/x/linux-x86-64": (glibc("x86_64"), "linux-x86_64"),
    "META-INF/native/linux_aarch_64": (glibc(), "linux-arm64"),
    "Linux/armv7": (glibc("armv7"), "linux-armv7"),
    "Linux-Android/aarch64": (elf(), "android-arm64-v8a"),
    "lib/arm64-v8a": (elf(), "android-arm64-v8a"),
    "win32-x86": (dll(machine=0x14C), "windows-x86"),
    "Windows/armv7": (dll(machine=0x1C4), "windows-armv7"),
    "win/amd64": (dll(), "windows-x86_64"),
}


def test_a_jar_s_folders_are_understood_in_their_usual_spellings(examine):
    entries = {f"{folder}/a.so": library for folder, (library, _) in FOLDERS.items()}
    report = examine(package(entries | {"freebsd-x86/a.so": b"?"}), "--strict", name="a.jar")
    assert [each["target"] for each in report["libraries"]] == [t for _, t in FOLDERS.values()]
    wrong = package(dict.fromkeys(entries, glibc("x86")))
    assert [check for _, check, _ in findings(examine(wrong, status=1))] == ["architecture"] * 9


def test_libraries_in_a_jar_find_each_other(examine):
    entries = {
        "win-x64/jni.dll": dll(["Core.DLL"]),
        "win-x64/core.dll": dll(),
        "linux-arm64/libjni.so": glibc(needs=["libcore.so.1"]),
        "linux-arm64/libcore.so": glibc(soname="libcore.so.1"),
    }
    assert examine(package(entries))["findings"] == []


def test_a_desktop_jar_is_not_for_android(examine):
    jar = package({"linux-aarch64/liba.so": glibc()})
    finding = only_finding(examine(jar, "--target", "android-arm64-v8a", status=1))
    assert "only for linux-arm64" in finding["message"]
    assert "AAR" in finding["cure"]


@pytest.mark.parametrize("kind", ["jar", "aar", "apk"])
def test_classes_and_a_library_of_different_versions(examine, kind):
    def pack(version):
        library = {"arm64-v8a/libtwite.so": elf(text=b"@(#)Twite library 1.2.3\0")}
        stamp = b"Twite's Java classes are version " + version + b", but "
        classes = {"dev/twite/a.class": stamp}
        if kind == "aar":
            return aar(library, others={"classes.jar": package(classes)})
        return (
            package(library | classes)
            if kind == "jar"
            else apk(library, others={"classes2.dex": stamp})
        )

    assert examine(pack(b"1.2.3"))["findings"] == []
    message = only_finding(examine(pack(b"1.2.30"), status=1))["message"]
    assert message == "it is Twite 1.2.3, but the Java classes are Twite 1.2.30"


def test_classes_without_their_library(examine):
    stamp = b"Twite's Java classes are version 1.2.3, but "
    dex = {"classes.dex": stamp}
    for libraries in (SOUND, {}):
        finding = only_finding(examine(apk(libraries, others=dex), status=1))
        assert (finding["check"], "twite-android" in finding["cure"]) == ("missing", True)
    desktop = dex | {"dev/twite/natives/linux-arm64/libtwite.so": glibc()}
    assert ("fault", "missing", "liba.so") in findings(examine(apk(others=desktop), status=1))
    assert "split APKs" in examine(apk({}, others=dex, split=True))["not_checked"][0]
    assert examine(apk({}, others={"classes.dex": b"another app's"}))["findings"] == []
    shaded = examine(package({"dev/twite/a.class": stamp}), name="all.jar")
    assert findings(shaded) == [("warning", "missing", "all.jar")]


@pytest.mark.skipif(sys.platform != "linux", reason="reads ELF files")
def test_the_real_library_shows_its_version_and_passes(shell, cli):
    library = cli.parents[1] / "lib/libtwite.so"
    options = ("--strict", "--page-size=16384", "--exports=twite_*", "--exports=Java_dev_twite_*")
    report = json.loads(shell("doctor", library, "--json", *options).stdout)
    assert report["libraries"][0]["twite_version"] == twite.__version__


def limit_memory():
    if sys.platform == "linux":  # On macOS, every process starts with more address space.
        resource.setrlimit(resource.RLIMIT_AS, (300 << 20, 300 << 20))


@pytest.mark.parametrize("stated", [None, 1000])
def test_a_zip_bomb_is_not_unpacked(shell, tmp_path, stated):
    bomb = bytearray(package({"liba.so": elf() + bytes(100 << 20)}))
    if stated:
        struct.pack_into("<I", bomb, bomb.rindex(b"PK\1\2") + 24, stated)
    (tmp_path / "a.jar").write_bytes(bomb)
    result = shell("doctor", "a.jar", status=1, preexec_fn=limit_memory)
    assert ("damaged" if stated else "unpacks to far more") in result.stdout


def test_a_dll_with_more_exports_than_ordinals_is_damaged(examine):
    examine(dll(exports=["a"] * 2**16), name="a.dll")
    report = examine(dll(exports=["a"] * (2**16 + 1)), name="a.dll", status=1)
    assert "damaged" in only_finding(report)["message"]


def test_entries_that_share_their_bytes_count_each_time(examine):
    one = package({"liba.so": elf() + bytes(10 << 20)})
    start, end = one.rindex(b"PK\1\2"), one.rindex(b"PK\5\6")
    directory = one[start:end] * 1000
    closing = struct.pack("<4s4xHHIIH", b"PK\5\6", 1000, 1000, len(directory), start, 0)
    report = examine(one[:start] + directory + closing, status=1)
    assert len(report["libraries"]) < 10
    assert "unpacks to far more" in report["findings"][0]["message"]


def damage(content, generator):
    content = bytearray(content)
    for _ in range(generator.randint(1, 6)):
        start = generator.randrange(len(content))
        content[start : start + 4] = generator.choice(
            [b"\xff" * 4, bytes(4), generator.randbytes(4)]
        )
    return bytes(content[: generator.choice([None, None, None, generator.randrange(len(content))])])


def test_damaged_libraries_end_in_a_report(examine):
    generator = random.Random(0)
    full = {"imports": ["a@LIBC", "b@LIBC_P"], "exports": ["c"], "soname": "liba.so"}
    samples = [elf(**full), elf("armv7", **full), dll(exports=["a", "b"])]
    for _ in range(3):
        entries = {f"{i}.so": damage(samples[i % 3], generator) for i in range(1000)}
        report = examine(package(entries), "--exports=*", name="a.jar", status=1)
        assert 100 < len(report["libraries"]) < 900


def test_damaged_packages_end_in_a_report(cli, tmp_path):
    generator = random.Random(0)
    statuses = set()
    for _ in range(50):
        broken = apk(others={"AndroidManifest.xml": damage(manifest(extracts=True), generator)})
        for content in (broken, damage(apk(), generator)):
            (tmp_path / "a.apk").write_bytes(content)
            result = subprocess.run(
                [cli, "doctor", "--json", tmp_path / "a.apk"], capture_output=True
            )
            assert json.loads(result.stdout)["ok"] == (result.returncode == 0)
            statuses.add(result.returncode)
    assert statuses == {0, 1}
