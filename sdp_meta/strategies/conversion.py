"""Which type holds both a stored and a delivered column, and how to cast to it without losing a value."""

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sdp_meta.names import quote

_DIGITS: dict[type, int] = {T.ByteType: 3, T.ShortType: 5, T.IntegerType: 10, T.LongType: 19}
_EXACT_DIGITS: dict[type, int] = {T.FloatType: 6, T.DoubleType: 15}
_MAX_PRECISION = 38
_PARSED_FROM_TEXT = (T.NumericType, T.BooleanType, T.DateType, T.TimestampType, T.TimestampNTZType)


def common_type(stored: T.DataType, delivered: T.DataType, *, widen_to_string: bool) -> T.DataType | None:
    """The column's type after the load, or None if there is no safe one."""
    if _holds(stored, delivered):
        return stored
    if isinstance(delivered, T.StringType) and not widen_to_string:
        # A CSV file has only text, which is no reason to retype a table. Each value is checked as it is cast.
        return stored if isinstance(stored, _PARSED_FROM_TEXT) else None
    if _holds(delivered, stored):
        return delivered
    if type(delivered) in _DIGITS and type(stored) in _EXACT_DIGITS:
        return stored
    if type(stored) in _DIGITS and type(delivered) in _EXACT_DIGITS:
        return T.DoubleType()
    if decimal := _common_decimal(stored, delivered):
        return decimal
    text = T.StringType()
    return text if widen_to_string and _holds(text, stored) and _holds(text, delivered) else None


def is_same(first: T.DataType, second: T.DataType) -> bool:
    """Equal but for nullability and the case of nested names."""
    return first.simpleString().lower() == second.simpleString().lower()


def converted(name: str, old: T.DataType, new: T.DataType) -> Column:
    """The column in the new type. A value that would not survive fails the query, and so the commit."""
    value = quote(name)
    if is_same(old, new):
        return F.col(value)
    if isinstance(old, T.DateType) and isinstance(new, T.TimestampType):
        return F.expr(f"timestamp_seconds(unix_date({value}) * 86400L)")
    if _holds(new, old):
        return F.col(value).cast(nullable(new))
    cast = f"try_cast({value} AS {new.simpleString()})"
    message = F.concat(
        F.lit(f"The column {name} is {new.simpleString()}, which cannot hold the value '"),
        F.col(value).cast("string"),
        F.lit("'. Correct the value, or set widen_to_string." if isinstance(old, T.StringType) else "'."),
    )
    survives = F.expr(f"{value} IS NULL OR {_is_exact(value, cast, old, new)}")
    return F.when(survives, F.expr(cast)).otherwise(F.raise_error(message))


def nullable(data_type: T.DataType) -> T.DataType:
    """Spark will not cast to a type that forbids a NULL which the value's type allows."""
    if isinstance(data_type, T.ArrayType):
        return T.ArrayType(nullable(data_type.elementType))
    if isinstance(data_type, T.MapType):
        return T.MapType(nullable(data_type.keyType), nullable(data_type.valueType))
    if isinstance(data_type, T.StructType):
        return T.StructType([T.StructField(field.name, nullable(field.dataType)) for field in data_type])
    return data_type


def _is_exact(value: str, cast: str, old: T.DataType, new: T.DataType) -> str:
    if not isinstance(old, T.StringType):
        return f"try_cast({cast} AS DECIMAL(38, 0)) = {value}"
    # Casts from text round a decimal and cut the time from a date.
    if isinstance(new, T.DecimalType):
        finest = f"DECIMAL({_MAX_PRECISION}, {_MAX_PRECISION - new.precision + new.scale})"
        return f"try_cast({value} AS {finest}) = CAST({cast} AS {finest})"
    if isinstance(new, T.DateType):
        return f"try_cast({value} AS TIMESTAMP_NTZ) = CAST({cast} AS TIMESTAMP_NTZ)"
    return f"{cast} IS NOT NULL"


def _holds(wide: T.DataType, narrow: T.DataType) -> bool:
    """Whether every value of `narrow` is one of `wide`."""
    if is_same(wide, narrow) or isinstance(narrow, T.NullType):
        return True
    if isinstance(wide, T.ArrayType) and isinstance(narrow, T.ArrayType):
        return _holds(wide.elementType, narrow.elementType)
    if isinstance(wide, T.MapType) and isinstance(narrow, T.MapType):
        return _holds(wide.keyType, narrow.keyType) and _holds(wide.valueType, narrow.valueType)
    if isinstance(wide, T.StructType) and isinstance(narrow, T.StructType):
        same_names = [name.lower() for name in wide.names] == [name.lower() for name in narrow.names]
        return same_names and all(_holds(a.dataType, b.dataType) for a, b in zip(wide, narrow, strict=True))
    if isinstance(wide, T.StringType):
        return isinstance(narrow, (*_PARSED_FROM_TEXT, T.StringType))
    if isinstance(narrow, T.DateType):
        return isinstance(wide, T.TimestampType | T.TimestampNTZType)
    if isinstance(wide, T.DecimalType):
        return _common_decimal(wide, narrow) == wide
    if isinstance(narrow, T.FloatType):
        return isinstance(wide, T.DoubleType)
    return type(narrow) in _DIGITS and _DIGITS[type(narrow)] <= {**_DIGITS, **_EXACT_DIGITS}.get(type(wide), 0)


def _common_decimal(*types: T.DataType) -> T.DecimalType | None:
    if not all(isinstance(kind, T.DecimalType) or type(kind) in _DIGITS for kind in types):
        return None
    decimals = [kind if isinstance(kind, T.DecimalType) else T.DecimalType(_DIGITS[type(kind)], 0) for kind in types]
    scale = max(decimal.scale for decimal in decimals)
    precision = scale + max(decimal.precision - decimal.scale for decimal in decimals)
    return T.DecimalType(precision, scale) if precision <= _MAX_PRECISION else None
