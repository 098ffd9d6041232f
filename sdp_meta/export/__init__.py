"""A plan as plain pipeline code. It prints what `flows` lowers the plan to, and needs no Spark."""

from sdp_meta.export.folder import FileState, compare_folder, write_folder
from sdp_meta.export.sources import Export, ExportedFile, export_plan

__all__ = ["Export", "ExportedFile", "FileState", "compare_folder", "export_plan", "write_folder"]
