"""An sshd of the tests' own: on loopback, with its own port, keys and settings."""

import getpass
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest


class Server:
    """`config` is for ssh, and names the hosts "board" and "stranger", whose key is not let in."""

    def __init__(self, folder):
        for name in "host", "board", "stranger":
            make_key = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name]
            subprocess.run(make_key, check=True)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        (folder / "sshd_config").write_text(f"""
            ListenAddress 127.0.0.1:{port}
            HostKey {folder}/host
            AuthorizedKeysFile {folder}/board.pub
            PidFile none
            StrictModes no
            UsePAM no
            PasswordAuthentication no
            KbdInteractiveAuthentication no
            PermitUserRC no
            DisableForwarding yes
            KexAlgorithms curve25519-sha256
            SetEnv HOME={folder}
            # As a talkative login script would.
            ForceCommand cd {folder}; echo Welcome; eval "$SSH_ORIGINAL_COMMAND"
        """)
        (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
        self.home, self.config = folder, folder / "ssh_config"
        self.config.write_text(f"""
            HostName 127.0.0.1
            Port {port}
            User {getpass.getuser()}
            IdentityFile {folder}/%n
            IdentitiesOnly yes
            IdentityAgent none
            UserKnownHostsFile {folder}/known
            GlobalKnownHostsFile /dev/null
        """)
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)  # As root, it does not start without.
        sshd = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
        assert sshd, "there is no sshd: run `make devices`"
        log = folder / "log"
        log.touch()
        self._process = subprocess.Popen([sshd, "-D", "-f", folder / "sshd_config", "-E", log])
        for _ in range(600):
            if "Server listening" in log.read_text() or self._process.poll() is not None:
                break
            time.sleep(0.05)
        if "Server listening" not in log.read_text():
            self.stop()
            pytest.fail(f"sshd did not start: {log.read_text()}")

    def stop(self):
        self._process.terminate()
        self._process.wait()


@pytest.fixture
def sshd(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("sshd"))
    yield server
    server.stop()
