"""Try a project on a workspace through databricks-sdk, in schemas of its own. Not public.

Describing a launch needs no SDK, so the modules that call it are imported where they are used.
"""

from sdp_meta.deploy.launcher.definition import NODE_TYPES, ClassicCluster, Launch, LaunchError
from sdp_meta.deploy.launcher.launching import clean_up, launch
from sdp_meta.deploy.launcher.resources import describe

__all__ = ["NODE_TYPES", "ClassicCluster", "Launch", "LaunchError", "clean_up", "describe", "launch"]
