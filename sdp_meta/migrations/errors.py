"""The error that every migration command raises."""

from sdp_meta.errors import SdpMetaError


class MigrationError(SdpMetaError):
    """The files, the ledger or a migration's SQL stopped the command. The message names the file."""
