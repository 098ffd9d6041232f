"""What contracts need from a DataFrame library."""

from abc import ABC, abstractmethod
from typing import Any

from sdp_meta.contracts.datatypes import DataType, Scalar, Struct


class Library(ABC):
    """An adapter. It knows its library's objects by name, and imports the library only once it has met one."""

    name: str
    package: str

    def owns(self, kind: Any, *class_names: str) -> str | None:
        """Which of these classes of the library `kind` descends from. Spark Connect's have the same names."""
        ancestors = [each for each in getattr(kind, "__mro__", ()) if each.__module__.split(".")[0] == self.package]
        return next((each.__name__ for each in ancestors if each.__name__ in class_names), None)

    @abstractmethod
    def override(self, metadata: Any) -> DataType | None:
        """The type that this piece of `Annotated` metadata stands for, if it is one of the library's."""

    @abstractmethod
    def as_held(self, columns: Struct) -> Struct:
        """A model's columns as the library's frames would report them. Refuses a type that the library lacks."""

    @abstractmethod
    def describe(self, datatype: DataType) -> str:
        """The type in the library's own words."""

    @abstractmethod
    def can_cast(self, given: DataType, wanted: Scalar) -> bool: ...

    @abstractmethod
    def columns(self, frame: Any) -> Struct: ...

    @abstractmethod
    def native_schema(self, columns: Struct) -> Any: ...

    @abstractmethod
    def project(self, frame: Any, given: Struct, wanted: Struct) -> Any:
        """Select, reorder and cast, lazily. The two schemas are known to fit."""

    @abstractmethod
    def create(self, rows: list[dict[str, Any]], columns: Struct, maker: Any) -> Any: ...
