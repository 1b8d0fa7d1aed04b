"""The software that a run's numbers depend on."""

import platform
from collections.abc import Mapping
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

_PACKAGES = ("outreach-abm", "mesa", "simpy", "numpy", "scipy", "pandas")
_ENGINE = ("channels", "core", "metrics", "model.py", "patients", "policies", "scenario")


@cache
def versions() -> Mapping[str, str]:
    """Python's version, each package's, and a digest of the engine's source."""
    # Installs from different commits share a version number.
    package = Path(__file__).parent.parent
    digest = sha256()
    for path in sorted(package.rglob("*.py"), key=Path.as_posix):
        if path.relative_to(package).parts[0] in _ENGINE:
            digest.update(path.read_text("utf-8").encode())
    packages = {name: version(name) for name in _PACKAGES}
    return {"python": platform.python_version(), **packages, "engine": digest.hexdigest()[:12]}


def version_conflict(theirs: Mapping[str, str]) -> str | None:
    """The first difference that could change a result, as "numpy 2.0.1, and this has 2.1.0"."""
    for name, ours in versions().items():
        other = theirs.get(name, "unknown")
        parts = 2 if name == "python" else None
        if other.split(".")[:parts] != ours.split(".")[:parts]:
            label = "outreach-abm source" if name == "engine" else name
            return f"{label} {other}, and this command has {ours}"
    return None
