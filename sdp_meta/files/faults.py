"""SQL that finds damage in a file's rows, and SQL that says so. It needs no Spark."""

from collections.abc import Mapping

from sdp_meta.files.dialect import Encoding
from sdp_meta.files.text_values import TextConverter
from sdp_meta.sql.literals import sql_string
from sdp_meta.sql.options import is_on

FILE_NAME = "url_decode(replace(_metadata.file_name, '+', '%2B'))"
_SHOWN_CHARACTERS = 80


def message(*parts: str, file: str = FILE_NAME) -> str:
    """SQL for a sentence about a file. The parts are text and SQL in turn, and what SQL gives is cut short."""
    # The round trip leaves valid text, which a message must be.
    shown = f"coalesce(left(decode(encode({{}}, 'UTF-8'), 'UTF-8'), {_SHOWN_CHARACTERS}), '')".format
    pieces = [shown(part) if index % 2 else sql_string(part) for index, part in enumerate(parts)]
    return f"concat({file}, ': ', {', '.join(pieces)})"


def cannot_hold(name: str, text: str, kind: str, converter: TextConverter) -> str:
    """`name` and `text` are SQL."""
    return message(
        "the column ",
        name,
        f" is {kind}, which cannot hold '",
        text,
        f"' as it is written. {converter.advice_for(kind)}",
    )


def csv_damages(texts: str, options: Mapping[str, str]) -> dict[str, str]:
    """What a lost letter or an open quote leaves in these text columns, with the message for it."""
    damages = {}
    if "encoding" not in options:
        is_garbled = f"contains(concat_ws('', {texts}), '\ufffd')"
        way_out = "If U+FFFD is really in it, set encoding to UTF-8."
        damages[is_garbled] = message(f"{Encoding.of(options).fault('csv')} {way_out}")
    if is_on(options, "multiline") and "unescapedquotehandling" not in options:
        separator = (options.get("sep") or options.get("delimiter") or ",").replace("\\t", "\t")
        # The rest of the file is then one value, which ends as the file does: with a whole row.
        last_row = sql_string(rf"\n[^\n]*\Q{separator}\E[^\n]*\n\s*\z")
        is_open = f"exists(array({texts}), text -> text RLIKE {last_row})"
        way_out = "If a value really ends in such lines, set the reader option unescapedQuoteHandling to RAISE_ERROR."
        damages[is_open] = message(f"a quote is never closed. Close it. {way_out}")
    return damages
