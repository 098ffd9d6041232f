"""The error of a plan that cannot be declared."""

from sdp_meta.errors import SdpMetaError


class FlowError(SdpMetaError):
    """The plan is sound, but cannot be declared here or with these callbacks."""
