"""Linux boards, through ssh. They need only a POSIX shell, such as BusyBox's."""

import re
from pathlib import Path
from shlex import quote

from ..results import CellError, DeviceInfo, Reason
from .link import CORES, Link, Reply, System, count_cores, transfer_limit

# By `uname -m`.
ABIS = {
    "aarch64": ("arm64-v8a", "armeabi-v7a"),
    "armv8l": ("armeabi-v7a",),
    "armv7l": ("armeabi-v7a",),
    "x86_64": ("x86_64",),
    "i686": ("x86",),
}
CURES = {
    "Permission denied": "add your key to it with ssh-copy-id, since no password is asked for",
    "Host key verification failed": "connect once with ssh itself, to check its key",
}
# Never ask a question, and notice a board that has gone silent.
SETTINGS = ("BatchMode=yes", "ConnectTimeout=15", "ServerAliveInterval=5", "ServerAliveCountMax=6")


class Ssh(Link):
    default_folder = ".cache/twite-compare"

    def __init__(self, client: str, destination: str, config: Path | None) -> None:
        super().__init__(client)
        self._start = ["-F", str(config.absolute())] if config else []
        self._start += ["-T", *(f"-o{setting}" for setting in SETTINGS), "--", destination]

    def shell_arguments(self, script: str) -> list[str]:
        # The user's own shell, which reads this line, need not be a POSIX one.
        return [*self._start, f"exec sh -c {quote(script)}"]

    def push(self, source: Path, target: str) -> Reply:
        arguments = self.shell_arguments(f"cat > {quote(target)}")
        with source.open("rb") as stream:
            return self.call(arguments, transfer_limit(source.stat().st_size), stdin=stream)

    def pull(self, source: str, target: Path) -> Reply:
        # A login script may print a greeting first.
        mark = b"twite-file-follows\n"
        arguments = self.shell_arguments(f"echo {mark.decode().strip()}; cat {quote(source)}")
        with target.open("wb") as stream:
            reply = self.call(arguments, transfer_limit(2**27), stdout=stream)
        target.write_bytes(target.read_bytes().partition(mark)[2])
        return reply

    def explain(self, reply: Reply) -> str:
        cures = [cure for words, cure in CURES.items() if words in reply.text]
        said = reply.text.strip().splitlines()[-1:] or ["the connection was lost"]
        return "; ".join([said[0][-300:].rstrip("."), *cures])

    def describe(self) -> System:
        facts = self.facts(
            kernel="uname -s",
            machine="uname -m",
            system=". /etc/os-release; echo $PRETTY_NAME",
            board="cat /proc/device-tree/model",
            cpu="cat /proc/cpuinfo",
            cores=CORES,
        )
        if facts["kernel"] != "Linux":
            raise CellError(Reason.NO_DEVICE, f"it runs {facts['kernel']}, and not Linux")
        machine, cpu = facts["machine"], facts["cpu"]
        named = re.search(r"^(?:model name|Hardware)\s*: (.*)", cpu, re.MULTILINE)
        # Under qemu-user, the kernel describes the real processor.
        foreign = machine.startswith(("arm", "aarch")) and "vendor_id" in cpu
        info = DeviceInfo(
            processor=facts["board"].strip("\0") or (named[1] if named else machine),
            system=f"{facts['system'] or 'Linux'}, {machine}",
            cores=count_cores(facts["cores"]),
            emulated=foreign or "QEMU TCG" in cpu or "dummy-virt" in facts["board"],
        )
        return System(info, False, ABIS.get(machine, (machine,)))
