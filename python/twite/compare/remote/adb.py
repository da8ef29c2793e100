"""Android phones, through adb. Nothing needs root."""

from pathlib import Path

from ..results import CellError, DeviceInfo, Reason
from .link import BRIEF, CORES, Link, Reply, System, count_cores, transfer_limit

# Words of adb's errors, and the cure. The first that matches holds.
CURES = {
    "unauthorized": "unauthorized: unlock the phone, and allow USB debugging in its dialog",
    "still authorizing": "unauthorized: unlock the phone, and allow USB debugging in its dialog",
    "offline": "offline: plug it in again, or run `adb reconnect offline`",
    "still connecting": "offline: it is still connecting",
    "insufficient permissions": "this user may not open its USB port: add a udev rule for it",
    "no devices": "no device is attached: plug one in, and turn on USB debugging",
    "' not found": "not attached, or unplugged: `adb devices` lists those that are",
}
EMULATORS = ("goldfish", "ranchu", "cutf_cvm", "vbox86")  # Values of ro.hardware.


class Adb(Link):
    default_folder = "/data/local/tmp/twite-compare"

    def __init__(self, client: str, serial: str | None) -> None:
        """Without a serial number, adb takes $ANDROID_SERIAL or the only device."""
        super().__init__(client)
        self._selector = ["-s", serial] if serial else []

    def attached(self) -> list[str]:
        """The serial numbers of all devices, ready or not."""
        reply = self.call(["devices"], BRIEF)
        if reply.status:
            raise CellError(Reason.NO_DEVICE, self.explain(reply))
        return [line.rpartition("\t")[0] for line in reply.text.splitlines() if "\t" in line]

    def shell_arguments(self, script: str) -> list[str]:
        return [*self._selector, "shell", script]

    def push(self, source: Path, target: str) -> Reply:
        # Both paths are absolute, so that neither looks like an option. No shell reads them.
        arguments = [*self._selector, "push", str(source.resolve()), target]
        return self.call(arguments, transfer_limit(source.stat().st_size))

    def pull(self, source: str, target: Path) -> Reply:
        arguments = [*self._selector, "pull", source, str(target.absolute())]
        return self.call(arguments, transfer_limit(2**27))

    def explain(self, reply: Reply) -> str:
        errors = [line for line in reply.text.splitlines() if line.startswith(("adb:", "error:"))]
        for words, cure in CURES.items():
            if any(words in line for line in errors):
                return cure
        return "the connection was lost; was it unplugged?" + "".join(f" {e}" for e in errors[-1:])

    def describe(self) -> System:
        facts = self.facts(
            abis="getprop ro.product.cpu.abilist",
            abi="getprop ro.product.cpu.abi",
            model="getprop ro.product.model",
            soc="getprop ro.soc.model",
            board="getprop ro.board.platform",
            release="getprop ro.build.version.release",
            hardware="getprop ro.hardware",
            qemu="getprop ro.kernel.qemu; getprop ro.boot.qemu",
            cores=CORES,
        )
        abis = (facts["abis"] or facts["abi"]).split(",")
        # An x86 device may list Arm's ABIs too, but only translates them.
        native = tuple(abi for abi in abis if abi and abi[:3] == abis[0][:3])
        if not native:
            raise CellError(Reason.NO_DEVICE, "it names no ABI, so it is not running Android")
        info = DeviceInfo(
            processor=", ".join(filter(None, [facts["model"], facts["soc"] or facts["board"]])),
            system=f"Android {facts['release']}, {native[0]}",
            cores=count_cores(facts["cores"]),
            emulated="1" in facts["qemu"].split() or facts["hardware"] in EMULATORS,
        )
        return System(info, True, native)
