"""Values in their declared types, as SQL that gives the same answer with ANSI mode on or off.

Spark's own parsers and casts are generous: they drop the comma of `12,50`, round a decimal, cut the time from a date
and take `10:00` for today. So each conversion comes with a test of whether the value survives it.
"""

from dataclasses import dataclass

from pyspark.sql import types as T

from sdp_meta.files.text_values import Conversion, TextConverter, every, is_finite
from sdp_meta.sql.literals import sql_string
from sdp_meta.sql.names import quote

_FLOATING = (T.FloatType, T.DoubleType)
SCALARS = (T.IntegralType, T.DecimalType, T.BooleanType, *_FLOATING, T.DateType, T.TimestampType, T.TimestampNTZType)


@dataclass(frozen=True)
class Converter(TextConverter):
    nulls_misfits: bool = False

    def convert(self, value: str, old: T.DataType, new: T.DataType, depth: int = 0) -> Conversion:
        """Fields are matched by name. The result still needs a cast to `new`, which types the NULLs in it."""
        if old.simpleString() == new.simpleString() or isinstance(old, T.NullType):
            return Conversion(value)
        if isinstance(old, T.StructType) and isinstance(new, T.StructType):
            return self._struct(value, old, new, depth)
        item = f"item{depth}"
        if isinstance(old, T.ArrayType) and isinstance(new, T.ArrayType):
            each = self.convert(item, old.elementType, new.elementType, depth + 1)
            return Conversion(f"transform({value}, {item} -> {each.value})", _all(value, item, each))
        if isinstance(old, T.MapType) and isinstance(new, T.MapType):
            key = self.convert(item, old.keyType, new.keyType, depth + 1)
            each = self.convert(item, old.valueType, new.valueType, depth + 1)
            keys, values = f"map_keys({value})", f"map_values({value})"
            return Conversion(
                f"map_from_arrays(transform({keys}, {item} -> {key.value}), "
                f"transform({values}, {item} -> {each.value}))",
                f"{_all(keys, item, key)} AND {_all(values, item, each)}",
            )
        scalar = self._scalar(value, old, new)
        return Conversion(f"IF({scalar.fits}, {scalar.value}, NULL)", scalar.fits) if self.nulls_misfits else scalar

    def advice(self, kind: T.DataType) -> str:
        return self.advice_for(kind.simpleString())

    def _struct(self, value: str, old: T.StructType, new: T.StructType, depth: int) -> Conversion:
        found = {field.name.lower(): field for field in old}
        members, tests = [], ["true"]
        for field in new:
            member = Conversion("NULL")
            if source := found.get(field.name.lower()):
                member = self.convert(f"{value}.{quote(source.name)}", source.dataType, field.dataType, depth)
            members.append(f"{sql_string(field.name)}, {member.value}")
            tests.append(member.fits)
        return Conversion(f"IF({value} IS NULL, NULL, named_struct({', '.join(members)}))", every(tests))

    def _scalar(self, value: str, old: T.DataType, new: T.DataType) -> Conversion:
        cast = f"try_cast({value} AS {new.simpleString()})"
        if isinstance(new, T.StringType) or (isinstance(old, T.StringType) and isinstance(new, T.BinaryType)):
            return Conversion(cast)
        if isinstance(old, T.StringType):
            return self.from_text(value, new.simpleString())
        if isinstance(old, T.FractionalType) and isinstance(new, _FLOATING):
            return Conversion(cast, f"({is_finite(cast)} OR NOT {is_finite(value)})")
        return Conversion(cast, f"try_cast({cast} AS {old.simpleString()}) <=> {value}")


def _all(array: str, item: str, each: Conversion) -> str:
    return "true" if each.fits == "true" else f"coalesce(forall({array}, {item} -> {each.fits}), true)"
