"""Text as a value of a declared type, which goes by Spark's name for it, such as `decimal(8,2)`. It needs no Spark."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from sdp_meta.files.dialect import FileError
from sdp_meta.sql.literals import sql_string

_INTEGRAL, _FLOATING = ("tinyint", "smallint", "int", "bigint"), ("float", "double")
_TIME_OPTIONS = {"date": "dateFormat", "timestamp": "timestampFormat", "timestamp_ntz": "timestampNTZFormat"}

_DATE = r"\d{4}-\d\d?-\d\d?"
_CLOCK = r"[T ]\d\d?:\d\d?(:\d\d?(\.\d*)?)?"
_ISO: dict[str, str] = {
    "date": rf"{_DATE}([T ]00:00(:00(\.0*)?)?Z?)?",
    "timestamp": rf"{_DATE}({_CLOCK} ?([-+A-Z].*)?)?",
    "timestamp_ntz": rf"{_DATE}({_CLOCK}Z?)?",
}
_SPACES = " \u00a0\u202f'\u2019"
_EXPONENT = r"([eE][-+]?\d{1,3})?"


@dataclass(frozen=True)
class Conversion:
    value: str
    fits: str = "true"
    """Never NULL."""


@dataclass(frozen=True)
class TextConverter:
    options: Mapping[str, str]
    is_inferred: bool = False
    """The types are Spark's guess and nobody's choice, so `007` is no number."""
    is_json: bool = False

    def advice_for(self, kind: str) -> str:
        if self.is_inferred:
            return "Give a schema, or set the reader option primitivesAsString."
        if option := _TIME_OPTIONS.get(kind):
            return f"Correct it, declare another type, or set the reader option {option} to the way it is written."
        if _is_number(kind) and "locale" not in self.options:
            return (
                "Correct it, or declare a type that holds it. If it has a decimal comma or a thousands separator, "
                "set the reader option locale, as in de-DE or en-US."
            )
        return "Correct it, or declare a type that holds it."

    def from_text(self, value: str, kind: str) -> Conversion:
        text = f"trim({value})"
        parsed = self._parsed(text, kind)
        fits = f"coalesce({text} = '' OR ({parsed.fits} AND {parsed.value} IS NOT NULL), {value} IS NULL)"
        own_options = {"locale", "timezone", _TIME_OPTIONS.get(kind, "").lower()}
        if own_options & set(self.options) or not (_is_number(kind) or kind == "date"):
            return Conversion(parsed.value, fits)
        # Most values are written as Spark prints them, which is far cheaper to see than what the patterns test.
        cast = f"try_cast({value} AS {kind})"
        return Conversion(f"coalesce({cast}, {parsed.value})", f"(CAST({cast} AS string) <=> {value} OR {fits})")

    def _parsed(self, text: str, kind: str) -> Conversion:
        if _is_number(kind):
            return self._number(text, kind)
        if kind == "boolean":
            return Conversion(f"try_cast({text} AS boolean)", f"lower({text}) IN ('true', 'false')")
        option = _TIME_OPTIONS.get(kind)
        if option is None or option.lower() in self.options:
            return Conversion(self._by_spark(text, kind))
        value = f"try_cast({text} AS {kind})"
        if "timezone" in self.options:
            value = self._by_spark(text, kind)
        is_iso = _matches(text, _ISO[kind])
        if self.is_json and kind == "timestamp":
            is_seconds = _matches(text, r"0|\d{9,10}")
            from_seconds = f"timestamp_seconds(try_cast({text} AS bigint))"
            return Conversion(f"IF({is_seconds}, {from_seconds}, {value})", f"({is_iso} OR {is_seconds})")
        return Conversion(value, is_iso)

    def _number(self, text: str, kind: str) -> Conversion:
        plain, is_number = self._plain_number(text, kind)
        if kind in _INTEGRAL:
            # pandas writes 1.0 in a column that has gaps. 1.000 may be a thousand.
            plain = rf"regexp_replace({plain}, '\\.00?$', '')"
        value = f"try_cast({plain} AS {kind})"
        tests = [is_number]
        if self.is_inferred:
            tests.append("NOT " + _matches(text, r"(\+|-?0\d).*"))
        if kind.startswith("decimal"):
            precision, scale = map(int, re.findall(r"\d+", kind))
            finest = f"decimal(38, {38 - precision + scale})"
            tests.append(f"try_cast({plain} AS {finest}) = try_cast({value} AS {finest})")
        if kind not in _FLOATING:
            return Conversion(value, every(tests))
        # Whoever declares a floating type accepts rounded fractions, but not an identifier with other digits.
        whole = "decimal(38, 0)"
        is_kept = f"try_cast({value} AS {whole}) = try_cast({plain} AS {whole})"
        tests += [is_finite(value), f"(NOT {_matches(plain, '[-+]?[0-9]{8,}')} OR {is_kept})"]
        if self.is_inferred:
            tests.append(f"length(btrim(regexp_replace({plain}, '[eE].*|[^0-9]', ''), '0')) <= 17")
        special = {"NaN": "NaN", "Infinity": "Inf", "-Infinity": "-Inf", "inf": "Inf", "-inf": "-Inf"}
        for option, meaning in (("nanvalue", "NaN"), ("positiveinf", "Inf"), ("negativeinf", "-Inf")):
            special[self.options.get(option, meaning)] = meaning
        cases = " ".join(f"WHEN {sql_string(word)} THEN '{meaning}'" for word, meaning in special.items())
        return Conversion(
            f"try_cast(CASE {text} {cases} ELSE {plain} END AS {kind})",
            f"({text} IN ({', '.join(map(sql_string, special))}) OR {every(tests)})",
        )

    def _plain_number(self, text: str, kind: str) -> tuple[str, str]:
        """The text with a decimal point and no other mark, and whether it is a number."""
        with_point = f"translate({text}, {sql_string(',' + _SPACES)}, '')"
        # JSON's own numbers have a point in every locale, and Spark applies a locale only to quoted decimals.
        if "locale" not in self.options or (self.is_json and not kind.startswith("decimal")):
            # 1,200.50 and 1,200,000 have one meaning. 1,200 has two.
            grouped = r"[1-9]\d{0,2}((,\d{3})+\.\d+|(,\d{3}){2,})"
            pattern = rf"[-+]?((\d+\.?\d*|\.\d+){_EXPONENT}|{grouped})"
            return f"replace({text}, ',', '')", _matches(text, pattern)
        with_comma = f"translate({text}, {sql_string(',.' + _SPACES)}, '.')"
        has_decimal_comma = self._by_spark("'1,5'", "decimal(3, 1)") + " = 1.5"
        return (
            f"IF({has_decimal_comma}, {with_comma}, {with_point})",
            f"IF({has_decimal_comma}, {_matches(text, _local(',', '.'))}, {_matches(text, _local('.', ','))})",
        )

    def _by_spark(self, text: str, type_name: str) -> str:
        """The text as Spark's CSV parser reads it under the user's formats, or NULL."""
        settings = {name: value for name, value in self.options.items() if name.endswith(("format", "timezone"))}
        settings |= {"escape": '"', "locale": language_tag(self.options)}
        pairs = ", ".join(f"{sql_string(name)}, {sql_string(value)}" for name, value in settings.items())
        return f"""from_csv(concat('"', replace({text}, '"', '""'), '"'), 'value {type_name}', map({pairs})).value"""


def language_tag(options: Mapping[str, str]) -> str:
    """Java takes a locale that it cannot parse, such as `de_DE`, for English."""
    tag = options.get("locale", "en-US").replace("_", "-")
    if not re.fullmatch(r"[A-Za-z]{2,3}(-[A-Za-z0-9]+)*", tag):
        raise FileError(f"The reader option locale is '{options['locale']}'. Write a language tag, such as de-DE.")
    return tag


def every(tests: list[str]) -> str:
    """All of the tests, as one flat expression: a chain of ANDs over a wide table overflows Spark's stack."""
    needed = [test for test in tests if test != "true"]
    return f"least({', '.join(f'({test}) IS TRUE' for test in needed)}, true)" if needed else "true"


def _local(mark: str, other: str) -> str:
    """Groups have three digits, or two before the last three as in India."""
    between = f"[{other}{_SPACES}]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({between}\d{{3}})+|[1-9]\d?({between}\d\d)+{between}\d{{3}})"
    return rf"[-+]?({whole}([{mark}]\d*)?|[{mark}]\d+){_EXPONENT}"


def _matches(text: str, pattern: str) -> str:
    whole = rf"\A(?:{pattern})\z"
    return f"({text} RLIKE {sql_string(whole)})"


def is_finite(number: str) -> str:
    return f"coalesce(abs({number}) < double('Inf'), true)"


def _is_number(kind: str) -> bool:
    return kind in (*_INTEGRAL, *_FLOATING) or kind.startswith("decimal")
