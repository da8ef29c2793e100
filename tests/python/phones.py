"""Phones for `stand_in_adb`, and what the tests of remote devices share. No real adb is used.

With TWITE_ARM64_TOOL, a phone is arm64, and runs that static tool under qemu-user. Otherwise it is
given a placeholder, in whose place it runs this machine's tool.
"""

import argparse
import contextlib
import os
import shutil
import struct
import subprocess
import sys
import time
from pathlib import Path
from shlex import quote

import numpy as np
import pytest
from twite.compare import options, remote, report
from twite.compare.device import Job
from twite.compare.results import Cell, CellError

from builders import difference

ARM64_TOOL = os.environ.get("TWITE_ARM64_TOOL")
ANDROID, GLIBC = "/system/bin/linker64", "/lib/ld-linux-aarch64.so.1"
NASTY = "-a b 'c' \"d\" $(touch ran) `touch ran`; <script> | [red] \\ * é"
COMMANDS = "cat chmod cp mkdir mv rm sleep touch"


def program(path, machine=183, loader=""):
    """Writes an ELF file that has no code."""
    text = loader.encode() + b"\0"
    header = struct.pack(
        "<4s3B9xHHI3QI6H", b"\x7fELF", 2, 1, 1, 2, machine, 1, 0, 64, 0, 0, 64, 56, 1, 0, 0, 0
    )
    segment = struct.pack("<II6Q", 3 if loader else 1, 4, 120, 0, 0, len(text), len(text), 1)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(header + segment + text)
    return path


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/bash\n{text}\n")
    path.chmod(0o755)
    return path


class Phone:
    def __init__(self, folder, serial, runner, old, checksum, properties):
        self.folder, self.name = folder, f"adb:{serial}"
        self.storage = folder / "data/local/tmp"
        self.storage.mkdir(parents=True)
        self.set("serial", serial)
        self.set("state", "device")
        self.set("pushed", "")
        if old:
            self.set("old", "")
        known = {
            "ro.product.cpu.abilist": "arm64-v8a,armeabi-v7a,armeabi",
            "ro.product.model": "Stand-in",
            "ro.build.version.release": "6.0" if old else "15",
            "ro.kernel.qemu": "1",
        }
        cases = [f"{key}) echo {quote(text)} ;;" for key, text in (known | properties).items()]
        script(folder / "bin/getprop", f"case $1 in {' '.join(cases)} *) echo ;; esac")
        script(folder / "bin/sh", 'builtin exec /bin/bash "$@"')
        for command in [*COMMANDS.split(), *filter(None, [checksum])]:
            (folder / "bin" / command).symlink_to(shutil.which(command))
        # Programs start through `exec`, so this does the work of the kernel's loader.
        self.set(
            "kernel",
            f"""exec() {{
              [[ -x $1 ]] || builtin exec "$@"
              echo "$EPOCHREALTIME $$ $*" >>{quote(str(folder))}/started
              read -rn 2 magic <"$1"
              [[ $magic != '#!' ]] || builtin exec "$@"
              echo "WARNING: linker: $1: unused DT entry" >&2
              builtin exec {runner}
            }}""",
        )

    def set(self, name, text):
        """`state` is as `adb devices` gives it, or empty if it is not attached. With `full`, so is
        its disk. It is unplugged during the first call that has the text of `unplug`."""
        (self.folder / name).write_text(text)

    def clear(self, name):
        (self.folder / name).unlink()

    def take_pushed(self):
        pushed = (self.folder / "pushed").read_text().splitlines()
        self.set("pushed", "")
        return pushed

    def started(self):
        """The time, the process id and the command line of each program."""
        return [line.split(" ", 2) for line in (self.folder / "started").read_text().splitlines()]

    def leftovers(self):
        return [path.name for path in self.storage.glob("*/*") if path.name != "files"]


class Desk:
    """A stand-in adb, and the phones that are attached to it."""

    def __init__(self, folder, cli):
        self.folder = folder
        folder.mkdir()
        self.adb = Path(shutil.copy(Path(__file__).with_name("stand_in_adb"), folder / "adb"))
        self.tool = Path(ARM64_TOOL).resolve() if ARM64_TOOL else program(folder / "twite")
        self._host = f'{quote(str(cli))} "${{@:2}}"'
        self._emulator = f'{shutil.which("qemu-aarch64")} -cpu cortex-a76 "$@"'

    def plug(self, serial="A1", old=False, checksum="sha256sum", host=False, **properties):
        """With `host`, it runs this machine's tool in any case."""
        folder = self.folder / f"phone{len(list(self.folder.glob('phone*')))}"
        runner = self._emulator if ARM64_TOOL and not host else self._host
        properties = {key.replace("_", "."): text for key, text in properties.items()}
        return Phone(folder, serial, runner, old, checksum, properties)

    def flags(self):
        return ["--adb", self.adb, "--device-tools", self.tool, "--cool-down", 0]

    def devices(self, *names, **settings):
        return make_devices(names, **{"adb": self.adb, "device_tools": [self.tool]} | settings)

    def connect(self, name="adb", **settings):
        (device,) = self.devices(name, **settings)
        device.connect()
        return device


def make_devices(names, **settings):
    flags = argparse.Namespace(**{option.key: None for option in remote.OPTIONS})
    values = options.resolve(remote.OPTIONS, flags, None)
    return remote.make_devices(names, values | {"cool_down": 0} | settings)


A = np.array([[5, 7, 9], [1, 1, 1]], np.float32)
B = np.array([[1, 2, 3], [4, 5, 6]], np.float32)


def make_job(path, adapter="twite", backend="cpu", precision="f32", limit=120, names=("a", "b")):
    """For A - B. It writes that model at `path`, if no file is there."""
    if not path.exists():
        path.write_bytes(difference(*names).SerializeToString())
    cell = Cell("difference", adapter, backend, precision, 2, "remote")
    return Job(cell, adapter, (path,), dict(zip(names, (A, B), strict=True)), limit)


def has_ended(pid):
    """Waits for up to 20 s."""
    for _ in range(400):
        try:
            if Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "Z":
                return True
        except OSError:
            return True
        time.sleep(0.05)
    return False


@contextlib.contextmanager
def fails(reason, words):
    with pytest.raises(CellError, match=words) as caught:
        yield
    assert caught.value.reason is reason


def compare(folder, *flags):
    """Runs twite-compare, which must give some figure, and returns its results."""
    command = [sys.executable, "-m", "twite.compare", *map(str, flags)]
    command += ["--cache", "cache", "-o", "results.json"]
    paths = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    subprocess.run(command, cwd=folder, env=os.environ | paths, check=True, timeout=600)
    return report.load(folder / "results.json")
