"""Where uploads lie while they are read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

from outreach_abm.core.errors import InputError
from outreach_abm.scenario.context import UPLOADS
from outreach_abm.scenario.nodes import quote


class Folder:
    """`files` are all that a scenario can read: the uploads, and a bundled scenario's tables."""

    def __init__(self, path: Path) -> None:
        self.uploads, self.study = path / "uploads", path / "study"
        self.files: dict[str, Path] = {}
        self.uploads.mkdir()
        self.study.mkdir()

    def add(self, name: str, content: bytes) -> Path:
        path = self.uploads / PureWindowsPath(name).name
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"two different uploads are named {quote(name)}; rename one")
        path.write_bytes(content)
        self.files[path.name] = path
        return path

    def without_paths(self, text: str) -> str:
        """The text with each file under the bare name by which its owner knows it."""
        for folder in {self.uploads, self.study, *(path.parent for path in self.files.values())}:
            text = text.replace(f"{folder}{os.sep}", "")
        return text


@contextmanager
def private_folder() -> Iterator[Folder]:
    """A folder that only this user can open. It is removed as the block ends, however it ends."""
    with TemporaryDirectory(prefix="outreach-app-") as path:
        folder = Folder(Path(path))
        token = UPLOADS.set(folder.files)
        try:
            yield folder
        finally:
            UPLOADS.reset(token)
