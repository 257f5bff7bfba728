"""A virtual Linux board for tests: the real sshd, in a rig's private network namespace."""

import subprocess
from pathlib import Path

from tests.rig.rig import Rig, wait_until

# It gets its own processes, account and SoC. As another user than root, sshd needs no privileges.
_BOOT = """
set -e
mount --no-mtab --bind passwd /etc/passwd
mount --no-mtab --bind sys /sys
exec unshare --map-user=1000 --map-group=1000 "$@"
"""
_UNAME = '#!/bin/sh\nif [ "$1" = -m ]; then echo {machine}; else exec /bin/uname "$@"; fi\n'


class Board:
    """Its machine is only a claim. `ssh_config` has a key for it, and knows it as `serial`."""

    serial = "rb3"

    def __init__(self, rig: Rig, folder: Path, soc: str, machine: str = "aarch64") -> None:
        self._rig, self.folder, self.home, self.ssh_config = rig, folder, folder / "the home", folder / "ssh_config"
        self._process: subprocess.Popen[bytes] | None = None
        self.home.mkdir(parents=True)
        for name in "host_key", "user_key":
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
        server = f"""
            ListenAddress 127.0.0.1:2222\nHostKey {folder}/host_key\nAuthorizedKeysFile {folder}/user_key.pub
            StrictModes no\nPidFile none\nSubsystem sftp internal-sftp\nSetEnv PATH={folder}/bin:/usr/bin:/bin"""
        client = f"""
            Host {self.serial}\nHostName 127.0.0.1\nPort 2222\nUser lab\nIdentityFile {folder}/user_key
            IdentitiesOnly yes\nIdentityAgent none\nUserKnownHostsFile {folder}/known_hosts"""
        for name, text in {
            "passwd": f"lab:x:1000:1000::{self.home}:/bin/sh\n",
            "sys/devices/soc0/machine": f"{soc}\n",
            "sys/class/thermal/thermal_zone0/type": "nspss0-thermal\n",
            "sys/class/thermal/thermal_zone0/temp": "41500\n",
            "bin/uname": _UNAME.format(machine=machine),
            "sshd_config": server + "\n",
            "ssh_config": client + "\n",
            "known_hosts": f"[127.0.0.1]:2222 {(folder / 'host_key.pub').read_text()}",
        }.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        (folder / "bin/uname").chmod(0o755)

    def start(self) -> "Board":
        packages, log = self._rig.packages, self.folder / "sshd.log"
        own_processes = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
        sshd = [f"{packages}/usr/sbin/sshd", "-D", "-e", "-f", str(self.folder / "sshd_config")]
        libraries = f"LD_LIBRARY_PATH={packages}/usr/lib/x86_64-linux-gnu"
        command = [*self._rig.prefix, *own_processes, "sh", "-c", _BOOT, "sh", "env", libraries, *sshd]
        with log.open("wb") as output:
            process = self._process = subprocess.Popen(command, cwd=self.folder, stdout=output, stderr=output)
        wait_until(lambda: process.poll() is not None or "listening" in log.read_text(), "sshd")
        assert process.poll() is None, log.read_text()
        return self

    def kill(self) -> None:
        """Like a loss of power."""
        if self._process:
            self._process.kill()
            self._process.wait()
