"""A disk that fails on request, and forgets what was not synced. See faulty_disk/faulty_disk.cc."""

import contextlib
import ctypes
import mmap
import os
import shutil

from tests.support.service import BIN

PAGE = 4096
AT_FDCWD, RENAME_EXCHANGE = -100, 2


class Countdown(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_int64) for name in ("calls", "first", "last"))

    def fail(self, nth, times=1):
        """Counts from now."""
        self.last = 0
        self.first = self.calls + nth
        self.last = self.first + times - 1

    def mend(self):
        """Gives whether any call has failed."""
        last, self.last = self.last, 0
        return 0 < self.first <= min(self.calls, last)


class Plan(ctypes.Structure):
    _fields_ = (("writes", Countdown), ("syncs", Countdown), ("full", ctypes.c_int64))


class Disk:
    def __init__(self, home):
        self._held = contextlib.ExitStack()
        self.home = home.resolve()
        self.live = self.home / "live"
        self.synced = self.home / "synced"
        for folder in (self.live, self.synced):
            folder.mkdir(parents=True)
        with (self.home / "plan").open("w+b") as file:
            file.truncate(ctypes.sizeof(Plan))
            self.plan = Plan.from_buffer(mmap.mmap(file.fileno(), 0))
        self.variables = {"LD_PRELOAD": str(BIN.parent / "tests/lib/libfaulty_disk.so"), "FAULTY_DISK": str(self.home)}

    def lose_power(self, dice=None):
        """Call it once the server is dead. With dice, some of the unsynced pages and entries survive."""
        lucky = (lambda: dice.random() < 0.5) if dice else (lambda: False)
        after = self.home / "after"
        self._recover_folder(self.live.stat().st_ino, self.live, after, lucky)
        # In one move, as a client that is starting may be reading its config.
        assert ctypes.CDLL(None).renameat2(AT_FDCWD, bytes(after), AT_FDCWD, bytes(self.live), RENAME_EXCHANGE) == 0
        shutil.rmtree(after)
        self.settle()

    def settle(self):
        """Takes all that is there as synced."""
        shutil.rmtree(self.synced)
        self.synced.mkdir()
        self._held.close()
        for path in [self.live, *self.live.rglob("*")]:
            # Or a new folder could get a removed file's number, and with it that file's synced bytes.
            self._held.callback(os.close, os.open(path, os.O_PATH))
            lines = (f"{inode} {kind} {name}\n" for name, (inode, kind) in _entries(path).items())
            content = "".join(lines).encode() if path.is_dir() else path.read_bytes()
            (self.synced / str(path.stat().st_ino)).write_bytes(content)

    def _last_sync(self, inode):
        copy = self.synced / str(inode)
        return copy.read_bytes() if copy.exists() else b""

    def _recover_folder(self, inode, live, after, lucky):
        after.mkdir()
        lines = (line.split(" ", 2) for line in self._last_sync(inode).decode().splitlines())
        safe, latest = {name: (int(number), kind) for number, kind, name in lines}, _entries(live)
        for name in sorted(safe | latest):
            entry = (latest if lucky() else safe).get(name)
            path = live / name if entry == latest.get(name) else None
            if entry and entry[1] == "folder":
                self._recover_folder(entry[0], path, after / name, lucky)
            elif entry:
                (after / name).write_bytes(_mix(self._last_sync(entry[0]), path.read_bytes() if path else b"", lucky))


def _entries(folder):
    paths = folder.iterdir() if folder and folder.is_dir() else []
    return {path.name: (path.stat().st_ino, "folder" if path.is_dir() else "file") for path in paths}


def _mix(safe, latest, lucky):
    mixed = bytearray(safe)
    for start in range(0, len(latest), PAGE):
        if lucky():
            page = latest[start : start + PAGE]
            mixed = mixed.ljust(start, b"\0")
            mixed[start : start + len(page)] = page
    return mixed
