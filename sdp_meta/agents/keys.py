"""Look a key up in the field reference, as it is written in a file."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from sdp_meta.errors import SdpMetaError, did_you_mean
from sdp_meta.spec.reference import FILE_KEYS, KeyRow, named_keys
from sdp_meta.spec.unknown_keys import judge_unknown_key
from sdp_meta.spec.values import LAYERS
from sdp_meta.spec.vocabulary import Key, Vocabulary, entry_vocabulary, is_connection_key, vocabulary_of

Description = dict[str, Any]


def described(written: str) -> list[Description]:
    """Every key of an entry if none is given. A name is looked for in an entry, its layers and every block."""
    entry = entry_vocabulary()
    if not written:
        return _rows(entry)
    parts = written.removesuffix("[_{env}]").split(".")
    found = [asdict(row) for row in FILE_KEYS if row.key == written]
    found += [
        _description([name, *parts[1:]], entry, "") for name in (parts[0], f"L_{parts[0]}") if _match(name, entry)
    ]
    found += [_description(parts, block, path) for path, block in _blocks(entry, "") if _match(parts[0], block)]
    if not found:
        inner = (name for _, block in _blocks(entry, "") for name in block.keys)
        raise _unknown(parts[0], entry, did_you_mean(parts[0], inner))
    return found


def _match(name: str, vocabulary: Vocabulary) -> tuple[Key, str | None] | None:
    spellings = (layer + name[1:] for layer in LAYERS) if name.startswith("L_") else (name,)
    return next(filter(None, map(vocabulary.match, spellings)), None)


def _description(parts: Sequence[str], vocabulary: Vocabulary, path: str) -> Description:
    """What follows a key that holds no block is the user's own, such as an option's name."""
    name, *rest = parts
    if not (match := _match(name, vocabulary)):
        if "connection" in vocabulary.keys and is_connection_key(".".join(parts)):
            return _description(["connection"], vocabulary, path)
        raise _unknown(name, vocabulary, f" {path.rstrip('.')} takes {', '.join(vocabulary.keys)}.")
    key, env = match
    if key.block and (inner := rest[key.by_name :]):
        own_name = "NAME." * key.by_name
        return _description(inner, vocabulary_of(key.block), f"{path}{name}.{own_name}")
    general = f"L_{key.name.partition('_')[2]}"
    listed = dict(named_keys(vocabulary))
    shown = general if name.startswith("L_") and general in listed else key.name
    row = KeyRow.of(shown, listed.get(shown, key), vocabulary)
    extras = {"environment": env, "keys": key.block and _rows(vocabulary_of(key.block))}
    return asdict(row) | {"key": path + row.key} | {field: value for field, value in extras.items() if value}


def _rows(vocabulary: Vocabulary) -> list[Description]:
    return [asdict(KeyRow.of(name, key, vocabulary)) for name, key in named_keys(vocabulary)]


def _blocks(vocabulary: Vocabulary, path: str) -> Iterator[tuple[str, Vocabulary]]:
    """Each with the keys that lead to it."""
    for name, key in named_keys(vocabulary):
        if key.block and not key.is_companion:
            here = f"{path}{name}." + "NAME." * key.by_name
            yield here, vocabulary_of(key.block)
            yield from _blocks(vocabulary_of(key.block), here)


def _unknown(name: str, vocabulary: Vocabulary, hint: str) -> SdpMetaError:
    """In the words of `validate`, where it has any advice."""
    severity, code, message = judge_unknown_key(name, vocabulary)
    has_advice = (severity, code) != ("warning", "unknown-key")
    return SdpMetaError(message if has_advice else f"There is no key {name}.{hint}")
