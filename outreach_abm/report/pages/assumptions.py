"""Every setting that a study ran on, and the command that repeats it."""

import json
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from outreach_abm.report.page import Block, Code, Section, Settings, Table
from outreach_abm.store.stored_study import StoredStudy
from outreach_abm.studies.spans import written

_MOST_VARIANTS = 40
_COMMANDS = {"rota": "staff"}
_REPEATED = {"policies": "policy", "plugins": "plugin", "targets": "target"}
_RENAMED = {"most": "max_replications"}
_NAMED_PARTS = {"channels": "Channel", "policies": "Policy", "actions": "Action", "models": "Model"}


def command_of(study: StoredStudy) -> str:
    """The command line that gives the same results."""
    arguments = dict(study.arguments)
    source = arguments.pop("scenario")
    arguments.pop("patient_class")
    if arguments["events"] == ("none" if study.kind == "sensitivity" else "first"):
        del arguments["events"]
    words = ["outreach", _COMMANDS.get(study.kind, study.kind)]
    words.append(source if isinstance(source, str) else "SCENARIO.yaml")
    for name, value in arguments.items():
        option = "--" + _REPEATED.get(name, _RENAMED.get(name, name)).replace("_", "-")
        option = "--range" if name == "ranges" else option
        if value is True:
            words.append(option)
        elif value is not None and value is not False:
            words += [word for text in _values(name, value) for word in (option, text)]
    return shlex.join(words)


def _values(name: str, value: Any) -> list[str]:
    """What follows an option, once for each time that it is given."""
    if not isinstance(value, list | dict):
        return [str(value)]
    match name:
        case "ranges" if all(each["is_default"] for each in value):
            return []
        case "ranges":
            return [
                f"{r['key']}={written(r['low'])}..{written(r['high'], r['unit'])}" for r in value
            ]
        case "fit" if isinstance(value, dict):
            return [f"{key}={written(low)}..{written(high)}" for key, (low, high) in value.items()]
        case "vary" if isinstance(value, dict):
            return [f"{key}={','.join(map(_yaml, each))}" for key, each in value.items()]
        case "shifts":
            return list(value)
    if isinstance(value, dict):
        return [f"{key}={_yaml(each)}" for key, each in value.items()]
    texts = [str(each) for each in value if each is not None]
    return texts if name in ("set", *_REPEATED) or not texts else [",".join(texts)]


def _yaml(value: object) -> str:
    is_plain = isinstance(value, str) and value.replace(" ", "").replace("_", "").isalnum()
    return str(value) if is_plain else json.dumps(value, ensure_ascii=False)


def assumptions_section(study: StoredStudy, variants: list[str] | None = None) -> Section:
    """The first of `variants` in full, and what each other changes. By default, the study's."""
    variants = study.variants if variants is None else variants
    first = study.scenario(variants[0])
    which = f" These are for {variants[0]}." if variants[1:] else ""
    blocks: list[Block] = [
        "The results follow from these settings, and are only as good as they are. "
        f"A key that is not listed has its default.{which}",
        *study.summary.get("notices", ()),
        Settings(list(_groups(first))),
    ]
    base, rows = dict(_flat(first)), []
    for name in variants[1:_MOST_VARIANTS]:
        own = dict(_flat(study.scenario(name)))
        changed = [key for key in base | own if base.get(key) != own.get(key)]
        rows += [[name], *([k, own.get(k, "(none)"), base.get(k, "(none)")] for k in changed)]
    if rows:
        blocks.append(
            Table(["Key", "Value", "In place of"], rows, caption="What the others change")
        )
    if more := variants[_MOST_VARIANTS:]:
        blocks.append(f"The database's view of variants has the {len(more):,} others.")
    return Section("Assumptions", blocks)


def repeat_section(study: StoredStudy) -> Section:
    blocks: list[Block] = [Code(command_of(study))]
    if not isinstance(study.arguments["scenario"], str):
        blocks.append("The scenario was given in Python. The database's view of variants has it.")
    if patient_class := study.arguments["patient_class"]:
        blocks.append(f"It also needs patient_class={patient_class}, which only Python can give.")
    files = study.digests(study.variants[0])
    for variant in study.variants[1:_MOST_VARIANTS]:
        files |= study.digests(variant)
    inputs = [("Input files (start of SHA-256)", [(n, digest[:16]) for n, digest in files.items()])]
    blocks.append(Settings([*inputs * bool(files), ("Software", list(study.versions.items()))]))
    return Section("To repeat this study", blocks)


def _groups(scenario: Mapping[str, Any]) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    plain = {key: value for key, value in scenario.items() if not isinstance(value, dict | list)}
    yield "Run", list(_flat(plain))
    for key, value in scenario.items():
        if key in _NAMED_PARTS and isinstance(value, dict):
            yield from ((f"{_NAMED_PARTS[key]} {n}", list(_flat(v))) for n, v in value.items())
        elif key not in plain and value:
            yield key.capitalize(), list(_flat(value))


def _flat(value: object, key: str = "") -> Iterator[tuple[str, str]]:
    """Dotted keys, as --set takes them. A short branch stays on one line."""
    text = _inline(value)
    is_words = isinstance(value, list) and not any(isinstance(v, dict | list) for v in value)
    if not isinstance(value, dict | list) or is_words or (key and len(text) <= 48):
        yield key, text[1:-1] if isinstance(value, dict | list) and value else text
        return
    for name, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield from _flat(inner, f"{key}.{name}" if key else str(name))


def _inline(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_inline(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    return value if isinstance(value, str) else json.dumps(value)
