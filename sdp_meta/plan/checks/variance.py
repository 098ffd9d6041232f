"""Whether each variance check has another table to compare with, and a way to match rows."""

from sdp_meta.errors import SdpMetaError
from sdp_meta.plan.checks.findings import CHANGE_FIELDS, Findings, SpecCheck
from sdp_meta.plan.keyed import cdc_settings
from sdp_meta.plan.naming import Naming
from sdp_meta.plan.variance import against_parts, with_keys
from sdp_meta.spec.layer_spec import LayerSpec
from sdp_meta.spec.origin import Origin
from sdp_meta.spec.values import LAYERS


def _checks(spec: LayerSpec, origin: Origin, naming: Naming) -> Findings:
    for index, written in enumerate(spec.variance_checks):
        check, at = with_keys(written, spec), ("variance_checks", index)
        parts = against_parts(check, spec)
        if check.against.lower() == spec.layer or naming.full_name(*parts) == naming.full_name(
            *naming.main_parts(spec)
        ):
            yield origin.error("bad-value", f"The check {check.name} compares the table with itself.", *at, "against")
        elif len(parts) == 1 and parts[0].lower() in LAYERS:
            message = f"This entry has no {parts[0].lower()} table. Name the table to compare with."
            yield origin.error("bad-value", message, *at, "against")
        if not (check.keys or check.aggregate):
            message = f"The check {check.name} needs keys, since this table has none, or an aggregate."
            yield origin.error("missing-key", message, *at)
            continue
        try:
            check.comparison(cdc_settings(spec))
        except SdpMetaError as error:
            yield origin.error("conflicting-keys", f"The check {check.name}: {error}", *at)


CHECKS = (SpecCheck(_checks, CHANGE_FIELDS),)
