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

from pivot.ingest.growth import Extent, Loaded, LoadedFiles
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
    inode: int | None  # of a local file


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
    def __init__(
        self,
        storage: Storage,
        digests: Digests,
        loaded: LoadedFiles,
        scratch: Path,
        check_cancelled: Callable[[], None],
    ) -> None:
        self._storage = storage
        self._digests = digests
        self._loaded = loaded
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
            inode = _inode(file.location)
            if self._if_current(file):
                return Copy(path, self._digests.of(file.key, content.hexdigest()), inode)
        except NotFoundError:
            pass
        path.unlink()
        return None

    def remember(self, file: File, copy: Copy, extent: Extent) -> None:
        if copy.inode is not None:
            self._loaded.remember(copy.content, Loaded(copy.inode, file.size, extent))

    def loaded_part(self, file: File, copy: Copy, known: str | None) -> Extent:
        """Empty unless it is the very file that `known`, a content, was loaded from, and has only been added to."""
        loaded = self._loaded.get(known) if known else None
        if loaded is None or loaded.inode != copy.inode or loaded.size >= file.size:
            return Extent()
        content = hashlib.sha256()
        with copy.path.open("rb") as source:
            for start in range(0, loaded.size, _PIECE_BYTES):
                self._check_cancelled()
                content.update(source.read(min(_PIECE_BYTES, loaded.size - start)))
        return loaded.extent if self._digests.of(file.key, content.hexdigest()) == known else Extent()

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
        if (seen := self._if_current(file)) is None:
            return
        if not file.location.is_local:
            self._storage.delete_if_unchanged(seen)
            return
        # Whatever has the name by now is first taken out of writers' reach, and only then checked.
        aside = file.location.parent / (_ASIDE + file.version) / file.location.name
        with suppress(FileNotFoundError):
            aside.parent.path.mkdir(exist_ok=True)
            file.location.path.rename(aside.path)
        if self._settle(aside, target):
            self._loaded.forget(copy.content)  # the next file of this name may be given its inode

    def recover(self, folder: Location, versions: Collection[str]) -> None:
        """Settle the files that an interrupted `relocate` of these versions left aside."""
        if folder.is_local:
            asides = {_ASIDE + version for version in versions}
            for info in self._storage.list(folder):
                if info.location.parent.name in asides:
                    self._settle(info.location)

    def _settle(self, aside: Location, target: Location | None = None) -> bool:
        """Be rid of it if it is the version that was copied, to `target` if that is known. False if it is put back."""
        home, is_copied = aside.parent.parent / aside.name, True
        with suppress(NotFoundError):
            is_whole = is_at_rest(aside.path)  # asked first, so that a writer cannot finish unseen between the two
            version = self._digests.file(replace(self._storage.head(aside), location=home)).version
            if not (is_copied := is_whole and aside.parent.name == _ASIDE + version):
                names = (home.name, _marked(home.name, version[:12]))
                if not any(_put_back(aside.path, home.path.with_name(name)) for name in names):
                    raise PivotError(SqlState.IO_ERROR, "a file that was replaced as it was moved cannot be put back")
            elif target is not None and target.is_local:
                _replace_copy(aside.path, target.path)
            self._storage.delete(aside)
        with suppress(OSError):
            aside.parent.path.rmdir()
        return is_copied

    def _is_free_for(self, file: File, copy: Copy, target: Location) -> bool:
        try:
            there = self._digests.file(self._storage.head(target))
        except NotFoundError:
            return True
        other = self.fetch(File(file.key, there.version, there.size, target)) if there.size == file.size else None
        if other:
            other.path.unlink()
        return other is not None and other.content == copy.content

    def _if_current(self, file: File) -> ObjectInfo | None:
        if is_link(file.location):
            return None
        try:
            info = self._storage.head(file.location)
        except NotFoundError:
            return None
        return info if self._digests.file(info).version == file.version else None


def _inode(location: Location) -> int | None:
    with suppress(OSError):
        return location.path.stat().st_ino if location.is_local else None
    return None


def _replace_copy(original: Path, copy: Path) -> None:
    """A writer that has the file open, unseen, then goes on writing to one that exists."""
    with suppress(OSError), original.open("rb") as file:  # on another file system, the copy has to do
        os.fsync(file.fileno())
        original.replace(copy)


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
