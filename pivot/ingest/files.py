"""Files in a volume: what they are known by, and how they are fetched and moved while others may overwrite them."""

from __future__ import annotations

import fcntl
import hashlib
import hmac
import os
import signal
import sys
import uuid
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from pivot.model.errors import PivotError, SqlState
from pivot.storage import Location, NotFoundError, ObjectInfo, Storage

_PIECE_BYTES = 16 << 20
_ASIDE = ".pivot-moving-"  # and a version: the folder where a file is checked before it is deleted
NOTE_SUFFIX = ".error.txt"
_LONGEST_NAME = 255 - len(NOTE_SUFFIX)  # in bytes, on most file systems


@dataclass(frozen=True, slots=True)
class File:
    key: str  # a digest of its path
    version: str  # a digest of what changes when it is written again
    size: int
    location: Location = field(repr=False)


@dataclass(frozen=True, slots=True)
class Copy:
    path: Path
    content: str  # a digest of the file's path and bytes


class Digests:
    def __init__(self, key: bytes, volume: Location) -> None:
        self._key = key
        self._volume = volume

    def of(self, *parts: object) -> str:
        return hmac.digest(self._key, "\0".join(map(str, parts)).encode(errors="surrogateescape"), "sha256")[:12].hex()

    def file(self, info: ObjectInfo) -> File:
        # A bucket's listing and its HEAD give the time to different precisions, so there the ETag stands for it.
        stamp = info.etag.strip('"') if info.etag else info.modified
        # By its path in the volume, so that a volume which is moved or restored elsewhere is not loaded again.
        path = info.location.relative_to(self._volume) if self._volume.contains(info.location) else info.location
        return File(self.of(path), self.of(path, info.size, stamp), info.size, info.location)


class Files:
    def __init__(self, storage: Storage, digests: Digests, scratch: Path, check_cancelled: Callable[[], None]) -> None:
        self._storage = storage
        self._digests = digests
        self._scratch = scratch
        self._check_cancelled = check_cancelled

    def fetch(self, file: File) -> Copy | None:
        """A private copy of this very version; None if it has been overwritten or removed."""
        path, content = self._scratch / uuid.uuid4().hex, hashlib.sha256()
        try:
            with path.open("wb") as target:
                for start in range(0, file.size, _PIECE_BYTES):
                    self._check_cancelled()
                    piece = self._storage.read_range(file.location, start, min(_PIECE_BYTES, file.size - start))
                    content.update(piece)
                    target.write(piece)
            if self._is_current(file):
                return Copy(path, self._digests.of(file.key, content.hexdigest()))
        except NotFoundError:
            pass
        path.unlink()
        return None

    def relocate(self, file: File, target: Location, note: str | None = None) -> None:
        """It can be repeated after a crash at any point, and replaces no other file."""
        if (copy := self.fetch(file)) is None:
            return
        try:
            require_no_link(target)
            if len(os.fsencode(target.name)) > _LONGEST_NAME or not self._is_free_for(file, copy, target):
                target = target.parent / _marked(target.name, copy.content[:12])
            if note is not None:
                self._storage.put(target.parent / (target.name + NOTE_SUFFIX), note.encode(errors="replace"))
            self._storage.put_file(copy.path, target)
        finally:
            copy.path.unlink(missing_ok=True)
        if not self._is_current(file):
            return
        if not file.location.is_local:
            self._storage.delete(file.location)
            return
        # Whatever has the name by now is first taken out of writers' reach, and only then checked.
        aside = file.location.parent / (_ASIDE + file.version) / file.location.name
        with suppress(FileNotFoundError):
            aside.parent.path.mkdir(exist_ok=True)
            file.location.path.rename(aside.path)
        self._settle(aside)

    def recover(self, folder: Location, versions: Collection[str]) -> None:
        """Settle the files that an interrupted `relocate` of these versions left aside."""
        if folder.is_local:
            asides = {_ASIDE + version for version in versions}
            for info in self._storage.list(folder):
                if info.location.parent.name in asides:
                    self._settle(info.location)

    def _settle(self, aside: Location) -> None:
        """Delete it if it is the version that was copied, and else put it back."""
        home = aside.parent.parent / aside.name
        with suppress(NotFoundError):
            is_whole = is_at_rest(aside.path)  # asked first, so that a writer cannot finish unseen between the two
            version = self._digests.file(replace(self._storage.head(aside), location=home)).version
            if not is_whole or aside.parent.name != _ASIDE + version:
                names = (home.name, _marked(home.name, version[:12]))
                if not any(_put_back(aside.path, home.path.with_name(name)) for name in names):
                    raise PivotError(SqlState.IO_ERROR, "a file that was replaced as it was moved cannot be put back")
            self._storage.delete(aside)
        with suppress(OSError):
            aside.parent.path.rmdir()

    def _is_free_for(self, file: File, copy: Copy, target: Location) -> bool:
        try:
            there = self._digests.file(self._storage.head(target))
        except NotFoundError:
            return True
        other = self.fetch(File(file.key, there.version, there.size, target)) if there.size == file.size else None
        if other:
            other.path.unlink()
        return other is not None and other.content == copy.content

    def _is_current(self, file: File) -> bool:
        try:
            return (
                not is_link(file.location)
                and self._digests.file(self._storage.head(file.location)).version == file.version
            )
        except NotFoundError:
            return False


def _put_back(path: Path, name: Path) -> bool:
    """False if another file has the name. The old name may be left too."""
    try:
        os.link(path, name, follow_symlinks=False)
    except OSError:  # the name is taken, or this file cannot have hard links
        if os.path.lexists(name):
            return os.path.samestat(path.lstat(), name.lstat())
        path.rename(name)
    return True


def _marked(name: str, mark: str) -> str:
    """With the mark before its endings, and cut to fit."""
    stem, dot, endings = name.partition(".")
    tail = f"-{mark}{dot}{endings[-30:]}"
    return os.fsencode(stem)[: _LONGEST_NAME - len(os.fsencode(tail))].decode(errors="ignore") + tail


def is_link(location: Location) -> bool:
    """Whether a symbolic link leads there. One dropped into a volume could point at any of the server's files."""
    return location.resolved() != location


def require_no_link(target: Location) -> None:
    if is_link(target):
        raise PivotError(SqlState.INSUFFICIENT_PRIVILEGE, "a volume's files cannot be written through a symbolic link")


def is_at_rest(path: Path) -> bool:
    """Whether a local file can be read and, as far as the system will say, nobody has it open for writing."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    except OSError:
        return False
    try:
        if sys.platform == "linux":
            # A read lease is refused while a writer has the file open. Breaking one sends a signal: make it harmless.
            fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except BlockingIOError:
        return not _grants_leases(path.parent)
    except OSError:  # not this user's file, or not a file system with leases
        pass
    finally:
        os.close(descriptor)
    return True


def _grants_leases(folder: Path) -> bool:
    """NFS and SMB refuse a lease on any file that their server has not delegated, writer or no writer."""
    device = folder.stat().st_dev
    with open("/proc/self/mountinfo") as mounts:
        kinds = [
            line.partition(" - ")[2] for line in mounts if line.split()[2] == f"{os.major(device)}:{os.minor(device)}"
        ]
    return not any(kind.startswith(("nfs", "cifs", "smb")) for kind in kinds)
