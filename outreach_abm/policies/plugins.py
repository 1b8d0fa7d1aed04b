"""Users' classes, from files or from Python. A scenario can name one, but never load one."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from traceback import walk_tb
from types import ModuleType

from outreach_abm.core.errors import InputError, Place


@dataclass(frozen=True)
class PluginFile:
    """A file's contents, so that a worker with no shared disk can run it."""

    name: str
    source: bytes

    @classmethod
    def read(cls, path: str | Path) -> PluginFile:
        try:
            return cls(str(path), Path(path).expanduser().read_bytes())
        except OSError as error:
            problem = f"cannot be read: {error.strerror}; give a .py file that defines a class"
            raise InputError(problem, Place(str(path))) from None

    @property
    def digest(self) -> str:
        return sha256(self.source).hexdigest()

    def __str__(self) -> str:
        return f"{self.name} (SHA-256 {self.digest})"

    def classes(self) -> dict[str, type]:
        """Run the file anew, so that no run sees what another left in its variables."""
        module = ModuleType(f"outreach_plugin_{self.digest[:16]}")
        module.__file__ = self.name
        sys.modules[module.__name__] = module  # Dataclasses look their module up.
        with users_code("the file", Place(self.name)):
            exec(compile(self.source, self.name, "exec"), vars(module))
        return {name: value for name, value in vars(module).items() if isinstance(value, type)}


Plugin = type | PluginFile


def as_plugins(given: Iterable[str | Path | Plugin] | Path | type) -> tuple[Plugin, ...]:
    given = [given] if isinstance(given, str | Path | type) else given
    plugins = tuple(PluginFile.read(p) if isinstance(p, str | Path) else p for p in given)
    for plugin in plugins:
        if not isinstance(plugin, Plugin):
            raise InputError(
                f"{plugin!r} is no class or file; give the class itself", Place(key="plugins")
            )
    return plugins


def classes_of(plugins: Iterable[Plugin]) -> dict[str, type]:
    classes: dict[str, type] = {}
    for plugin in plugins:
        classes |= plugin.classes() if isinstance(plugin, PluginFile) else {plugin.__name__: plugin}
    return classes


@contextmanager
def users_code(who: str, place: Place) -> Iterator[None]:
    """Report a failure as bad input, at the user's own line where there is one."""
    try:
        with redirect_stdout(sys.stderr):  # A stray print would spoil the JSON of an answer.
            yield
    except Exception as error:
        calls = [Place(f.f_code.co_filename, line) for f, line in walk_tb(error.__traceback__)]
        own = [call for call in calls if not _is_library(call.file)]
        problem = str(error)
        if isinstance(error, SyntaxError):
            place, problem = Place(error.filename or place.file, error.lineno), error.msg
        elif own:
            place = own[-1]
        raise InputError(f"{who} raised {type(error).__name__}: {problem}", place) from error


def _is_library(file: str) -> bool:
    homes = (Path(__file__).parent.parent, Path(sys.prefix, "lib"), Path(sys.base_prefix, "lib"))
    return any(Path(file).is_relative_to(home) for home in homes)
