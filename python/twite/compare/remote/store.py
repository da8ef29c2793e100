"""Our folder on a device, and the copies of files in it."""

import hashlib
import os
import posixpath
import re
import secrets
from collections.abc import Sequence
from pathlib import Path
from shlex import quote

from ..results import CellError, Reason
from .link import FULL_DISK, Link, Reply, transfer_limit

# The device's programs for checksums, best first. Android 5 has only the last.
CHECKSUMS = {"sha256sum": "sha256", "sha1sum": "sha1", "md5sum": "md5", "md5": "md5"}


def _digest(path: Path, algorithm: str) -> str:
    digest = hashlib.new(algorithm, usedforsecurity=False)
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()


class Store:
    """Paths on the device are relative to the folder, unless they say otherwise."""

    def __init__(self, link: Link, folder: str) -> None:
        self.link, self.folder = link, folder
        # A relative folder starts where a login does. The dot keeps it from being an option.
        folder = quote(posixpath.join(".", folder.removeprefix("~/")))
        reply = link.run(f"mkdir -p {folder} && cd {folder} && pwd")
        self.folder = self.require(reply, "cannot make the folder").text.splitlines()[-1]
        found = link.facts(**{program: f"{program} /dev/null" for program in CHECKSUMS})
        working = [
            program
            for program, algorithm in CHECKSUMS.items()
            if hashlib.new(algorithm, usedforsecurity=False).hexdigest() in found[program]
        ]
        self._checksum = working[0] if working else None

    def run(self, script: str, limit: float) -> Reply:
        return self.link.run(f"cd {quote(self.folder)} && {{ {script}; }}", limit)

    def check_room(self, text: str) -> None:
        if FULL_DISK.search(text):
            detail = f"its disk is full: make room, such as by removing {self.folder}"
            raise CellError(Reason.NO_DEVICE, detail)

    def require(self, reply: Reply, failure: str) -> Reply:
        if reply.status:
            self.check_room(reply.text)
            raise CellError(Reason.NO_DEVICE, f"{failure} on it: {reply.gist}")
        return reply

    def _holds(self, source: Path, target: str) -> bool:
        if not self._checksum:
            return False
        limit = transfer_limit(source.stat().st_size)
        reply = self.run(f"{self._checksum} {quote(target)}", limit)
        # The reply has the file's name too, which may hold a checksum. "\" marks an escaped name.
        sums = re.findall(r"^\\?([0-9a-f]+) ", reply.text, re.MULTILINE)
        return _digest(source, CHECKSUMS[self._checksum]) in sums

    def put(self, source: Path, target: str, mode: str = "644") -> None:
        """Makes `target` a copy of `source`, unless it is one. No half of a file is left."""
        target = f"./{target}"
        try:
            if self._holds(source, target):
                return
            part = f"incoming-{secrets.token_hex(4)}"
            limit = transfer_limit(0)
            sent = self.link.push(source, f"{self.folder}/{part}")
        except OSError as error:
            raise CellError(Reason.NO_FILE, f"{source}: {error.strerror}") from None
        if sent.status:
            self.run(f"rm -f {part}", limit)  # If the link is what failed, this says how.
            self.require(sent, f"cannot put {source.name}")
        parent = quote(posixpath.dirname(target))
        moved = f"chmod {mode} {part} && mkdir -p {parent} && mv {part} {quote(target)}"
        self.require(self.run(moved, limit), f"cannot put {source.name}")

    def mirror(self, files: Sequence[Path], mode: str = "644") -> str:
        """Puts files in a folder of their own, as they lie here. Returns the first one's path.

        The folder goes by where the file is here, so that a new version replaces the old.
        """
        first = files[0].absolute()
        folder = "files/" + hashlib.sha256(os.fsencode(first)).hexdigest()[:12]
        for file in files:
            within = file.absolute().is_relative_to(first.parent) and ".." not in file.parts
            name = file.absolute().relative_to(first.parent).as_posix() if within else file.name
            self.put(file, f"{folder}/{name}", mode)
        return f"{folder}/{first.name}"

    def get(self, source: str, target: Path) -> bool:
        """False if the device has no such file."""
        reply = self.link.pull(f"{self.folder}/{source}", target)
        if reply.status and self.run(f"[ -f {quote(source)} ]", transfer_limit(0)).status == 0:
            self.require(reply, f"cannot read {source}")
        return reply.status == 0
