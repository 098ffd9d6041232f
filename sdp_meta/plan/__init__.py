"""Specs as a graph of datasets and flows, with no Spark."""

from sdp_meta.plan.building import build_plan
from sdp_meta.plan.datasets import Sink, Table, View
from sdp_meta.plan.graph import Plan
from sdp_meta.plan.loading import Planned, load_plan
from sdp_meta.plan.naming import Naming

__all__ = ["Naming", "Plan", "Planned", "Sink", "Table", "View", "build_plan", "load_plan"]
