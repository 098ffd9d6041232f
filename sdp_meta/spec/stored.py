"""Specs as versioned JSON, for storing them and getting the same plan back."""

import json

from pydantic import ValidationError

from sdp_meta.errors import SdpMetaError
from sdp_meta.spec.layer_spec import LayerSpec
from sdp_meta.spec.model_errors import explain

SPEC_FORMAT = 1


def spec_to_json(spec: LayerSpec) -> str:
    return json.dumps({"format": SPEC_FORMAT, "spec": spec.model_dump(mode="json", exclude_defaults=True)})


def spec_from_json(text: str) -> LayerSpec:
    try:
        stored = json.loads(text)
        if stored["format"] > SPEC_FORMAT:
            raise SdpMetaError(
                f"This spec was stored in format {stored['format']}, and this sdp-meta reads up to {SPEC_FORMAT}. "
                "Upgrade it."
            )
        return LayerSpec.model_validate(stored["spec"])
    except ValidationError as error:
        problems = (
            explain(problem, str(problem["loc"][0]) if problem["loc"] else "spec") for problem in error.errors()
        )
        raise SdpMetaError(f"A stored spec is not valid: {' '.join(message for _, message in problems)}") from None
    except (ValueError, LookupError, TypeError) as error:
        raise SdpMetaError(f"A stored spec cannot be read: {error!r}") from None
