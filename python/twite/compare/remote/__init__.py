"""Devices other than this machine: Android phones over adb, and Linux boards over ssh."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from .. import options
from ..device import Device
from ..options import Option, Values
from ..results import CellError, UsageError
from .adb import Adb
from .link import Link
from .machine import Machine, Settings
from .programs import PROGRAMS
from .ssh import Ssh

OPTIONS = [
    Option(
        "device_tools",
        "builds of the twite tool, of which each device gets the one that fits; by default, those"
        " at build/*/bin/twite",
        options.path,
        shape="list",
        metavar="PATH",
    ),
    Option(
        "device_programs",
        "the peers' own benchmark programs; {abi} in a path stands for the device's ABI",
        options.path,
        shape="table",
        metavar="RUNTIME=PATH",
    ),
    Option("device_folder", "where files are kept on each device", options.text, metavar="DIR"),
    Option("cool_down", "a device's rest between runs", options.number(0, 3600), 2, metavar="S"),
    Option(
        "emulated",
        "devices whose times to mark as emulated, beside those that say so",
        options.text,
        shape="list",
        metavar="DEVICE",
    ),
    Option("adb", "the adb program, if it is not on the PATH", options.path, metavar="PATH"),
    Option("ssh_config", "a file in the place of ~/.ssh/config", options.path, metavar="FILE"),
]


def _find_adb(values: Values) -> str:
    if values["adb"]:
        return str(values["adb"].absolute())
    sdk = os.environ.get("ANDROID_HOME")
    in_sdk = sdk and shutil.which("adb", path=os.path.join(sdk, "platform-tools"))
    return shutil.which("adb") or in_sdk or "adb"


def _links(name: str, values: Values) -> dict[str, Link]:
    kind, _, address = name.partition(":")
    if kind == "adb" and address:
        return {name: Adb(_find_adb(values), address)}
    if name == "adb":
        adb = _find_adb(values)
        try:
            serials = Adb(adb, None).attached()
        except CellError:
            serials = []
        # With none, the one that stands in fails to connect, and so its cells give the reason.
        return {f"adb:{s}": Adb(adb, s) for s in serials} or {name: Adb(adb, None)}
    if kind == "ssh" and address and not address.startswith("-"):
        return {name: Ssh("ssh", address, values["ssh_config"])}
    expected = "expected local, adb, adb:SERIAL or ssh:[USER@]HOST"
    raise UsageError(f"{values['where'].get('devices', '--devices')}: {expected}, but got {name!r}")


def make_devices(names: Sequence[str], values: Values) -> list[Device]:
    """`names` are all but "local". "adb" stands for each phone that is attached."""
    where = values["where"]
    for runtime in values["device_programs"]:
        if runtime not in PROGRAMS:
            hint = options.suggest(runtime, PROGRAMS)
            raise UsageError(f"{where['device_programs']}.{runtime}: it has no program; {hint}")
    links = {found: link for name in names for found, link in _links(name, values).items()}
    for name in values["emulated"]:
        if name not in links and name not in names:
            raise UsageError(f"{where['emulated']}: {name!r} is not one of the remote devices")
    tools = values["device_tools"] or sorted(Path().glob("build/*/bin/twite"))
    devices: list[Device] = []
    for name, link in links.items():
        emulated = not {name, name.partition(":")[0]}.isdisjoint(values["emulated"])
        shared = values["device_programs"], values["device_folder"], values["cool_down"]
        devices.append(Machine(name, link, Settings(tools, *shared, emulated)))
    return devices
