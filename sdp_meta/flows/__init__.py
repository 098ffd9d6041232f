"""A plan, declared through the pipelines API."""

from sdp_meta.flows.declaring import declare_plan
from sdp_meta.flows.errors import FlowError

__all__ = ["FlowError", "declare_plan"]
