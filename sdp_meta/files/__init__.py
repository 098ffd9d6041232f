"""The one reader of users' files. A value either means what was written, or is refused by file, column and value."""

from sdp_meta.files.dialect import FileError
from sdp_meta.files.paths import path_format, read_frame

__all__ = ["FileError", "path_format", "read_frame"]
