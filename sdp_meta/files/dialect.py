"""How a file is written: its reader options, its encoding, and what the first line of a CSV file says.

No encoding is guessed. This needs no Spark.
"""

import codecs
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sdp_meta.errors import SdpMetaError
from sdp_meta.sql.literals import sql_string

SEPARATORS = ",;\t|"
REPEATED_HEADER = "its header comes again as a row. Remove that row."
TITLE_ADVICE = "Remove any title above the header or total below the rows."

# Left to itself, Spark misreads the quoting that everyone else writes.
_DEFAULTS = {"csv": {"header": "true", "escape": '"', "multiline": "true"}}
_ALIASES = {"delimiter": "sep", "charset": "encoding"}
_NUMBER_OR_DATE = re.compile(r"-?[0-9]+(\.[0-9]+)?|[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:.*)?")
_CODE_PAGES = ("cp125", "cp437", "cp85", "iso8859", "koi8", "mac-")


class FileError(SdpMetaError):
    """A file cannot be read as it was meant."""


class UnclearSeparatorError(FileError):
    def __init__(self, doubt: str) -> None:
        super().__init__(f"{doubt} Set the reader option sep.")
        self.doubt = doubt


def named_options(options: Mapping[str, str]) -> dict[str, str]:
    """One spelling for each option. Spark ignores their case, and knows some by two names."""
    return {_ALIASES.get(name.lower(), name.lower()): str(value) for name, value in options.items()}


def dialect_options(file_format: str, options: Mapping[str, str]) -> dict[str, str]:
    """The user's reader options, over the defaults that say how the format is written."""
    chosen = _DEFAULTS.get(file_format, {}) | named_options(options)
    if "cloudfiles.infercolumntypes" in chosen:
        chosen.setdefault("inferschema", chosen["cloudfiles.infercolumntypes"])
    return {name: value for name, value in chosen.items() if not name.startswith("cloudfiles.")}


def absent(names: Sequence[str], among: Sequence[str]) -> list[str]:
    """The names that are not among the others, in any case."""
    present = {name.lower() for name in among}
    return [name for name in names if name.lower() not in present]


def describe_missing(missing: Sequence[str], columns: Sequence[str]) -> str:
    message = f"It has no column {', '.join(missing)}. Its columns are: {', '.join(map(repr, columns))}."
    if len(columns) == 1 and re.search(r"\W", columns[0]):
        return f"{message} Set the reader option sep to the file's separator, or remove any title above the header."
    return message


def refuse_repeated_names(names: Sequence[str]) -> None:
    seen = set()
    for name in names:
        if name.lower() in seen:
            raise FileError(f"two columns are named '{name}', and Spark ignores case in names. Rename one.")
        seen.add(name.lower())


def first_cells(line: str, options: Mapping[str, str]) -> tuple[str, list[str]]:
    """The separator, and the cells of the first line. Unless `sep` is set, it is the one that gives most cells."""
    if "sep" in options:
        separator = options["sep"].replace("\\t", "\t").replace("\\u0001", "\x01").replace("\\\\", "\\")
        return separator, _cells(line, separator, options)
    if re.fullmatch(r'"?sep=."?\s*', line):
        raise FileError(f"its first line is '{line.strip()}', a note for Excel. Remove that line.")
    cells = {separator: _cells(line, separator, options) for separator in SEPARATORS}
    best, second, *_ = sorted(cells, key=lambda separator: -len(cells[separator]))
    if len(cells[best]) == len(cells[second]) > 1:
        raise UnclearSeparatorError(f"both {best!r} and {second!r} could separate its columns.")
    return best, cells[best]


def _cells(line: str, separator: str, options: Mapping[str, str]) -> list[str]:
    quote = re.escape(options.get("quote", '"'))
    # The cells keep their quotes and spaces, which the csv module would take off.
    hidden = re.sub(f"{quote}[^{quote}]*({quote}|$)" if quote else "^$", lambda found: "\0" * len(found[0]), line)
    starts = [0, *(found.end() for found in re.finditer(re.escape(separator), hidden))]
    ends = [*(start - len(separator) for start in starts[1:]), len(line)]
    return [line[start:end] for start, end in zip(starts, ends, strict=True)]


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    """A column with no name has Spark's name for it, such as `_c2`."""
    unnamed: tuple[str, ...] = ()
    """Those that must be empty, such as the one after a trailing separator."""
    is_padded: bool = False
    """It has spaces beside its separators, so those beside the values mean nothing either."""

    @classmethod
    def of(cls, cells: Sequence[str], options: Mapping[str, str]) -> "Header":
        """`cells` are as written, and `options` are the user's own."""
        given = [_unquoted(cell.strip(), options.get("quote", '"')).strip() for cell in cells]
        if not any(given) or (len(given) > 2 and not any(given[1:])):
            raise FileError(f"column {1 + bool(given[0])} has no name. {TITLE_ADVICE}")
        if _NUMBER_OR_DATE.fullmatch(given[0]) and "header" not in options:
            raise FileError(
                f"the first line must be a header, and it starts with '{given[0]}'. "
                "Set the reader option header to true if it is one, and to false if it is a row."
            )
        names = tuple(name or f"_c{position}" for position, name in enumerate(given))
        refuse_repeated_names(names)
        # The first column may have values and no name: pandas writes its index so.
        unnamed = tuple(names[position] for position in range(1, len(names)) if not given[position])
        return cls(names, unnamed, is_padded=any(cell != cell.strip() for cell in cells))


def _unquoted(cell: str, quote: str) -> str:
    is_quoted = len(cell) > 1 and cell[0] == quote == cell[-1]
    return cell[1:-1].replace(quote * 2, quote) if is_quoted else cell


@dataclass(frozen=True)
class Encoding:
    name: str
    """As the user wrote it."""
    codec: str
    """Python's name for it."""

    @classmethod
    def of(cls, options: Mapping[str, str]) -> "Encoding":
        name = options.get("encoding", "UTF-8")
        try:
            return cls(name, codecs.lookup(name).name.removesuffix("-sig"))
        except LookupError:
            raise FileError(f"the reader option encoding is '{name}', which is not an encoding.") from None

    @property
    def csv_options(self) -> dict[str, str]:
        """Spark 4 knows no code page but ISO-8859-1. Another is read as that, and its letters are then put back."""
        if self.codec.startswith(_CODE_PAGES):
            return {"encoding": "ISO-8859-1"}
        return {"encoding": "UTF-8" if self.codec == "utf-8" else self.name}

    @property
    def is_read_as_another(self) -> bool:
        return bool(self._letters)

    @property
    def letters(self) -> tuple[str, str]:
        """Those that are read as others: as they are read, and as they are meant."""
        return "".join(map(chr, self._letters)), "".join(map(chr, self._letters.values()))

    def restored_name(self, name: str) -> str:
        return name.translate(self._letters)

    def restored(self, text: str) -> str:
        """SQL, as `text` is."""
        before, after = map(sql_string, self.letters)
        return f"translate({text}, {before}, {after})" if self._letters else text

    def is_broken(self, text: str) -> str:
        """SQL for whether a letter was lost. UTF-8 must still have its bytes, since U+FFFD may be real data."""
        if self.codec == "utf-8":
            return f"CAST({text} AS binary) != encode({text}, 'UTF-8')"
        # No text has C1 controls. They are what ISO-8859-1 makes of Windows-1252's euro sign and quotes.
        return f"{text} RLIKE " + sql_string(r"[\x80-\x9f\ufffd]")

    def fault(self, file_format: str) -> str:
        way_out = ", or set the reader option encoding, as in encoding=windows-1252" if file_format == "csv" else ""
        return f"it is not {self.name}. Save it as UTF-8{way_out}."

    @property
    def _letters(self) -> dict[int, int]:
        high = range(128, 256) if self.codec.startswith(_CODE_PAGES) else ()
        letters = {byte: ord(bytes([byte]).decode(self.codec, "replace")) for byte in high}
        return {byte: letter for byte, letter in letters.items() if byte != letter}
