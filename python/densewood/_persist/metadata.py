"""The metadata document: the estimator's type tag, its parameters and its fitted attributes."""

import json
from typing import Any, NamedTuple

from densewood._persist.migrations import METADATA_VERSION, migrate_document
from densewood._persist.values import decode_fields, encode_fields, encode_value

#: Rust can store any text as metadata. This prefix identifies a document that Python wrote.
_DOCUMENT_PREFIX = '{"estimator":'


class Metadata(NamedTuple):
    """What Python needs, besides the model, to restore an estimator."""

    estimator_tag: str
    params: dict[str, Any]
    fitted_attributes: dict[str, Any]


def write_metadata(metadata: Metadata) -> str:
    """Return `metadata` as JSON. Raises a `TypeError` if a fitted attribute cannot be encoded."""
    document = {
        "estimator": metadata.estimator_tag,
        "version": METADATA_VERSION,
        "params": encode_fields(metadata.params),
        "fitted": {
            name: encode_value(value, fitted_attribute=name)
            for name, value in metadata.fitted_attributes.items()
        },
    }
    return json.dumps(document, separators=(",", ":"), allow_nan=False)


def read_metadata(text: str) -> Metadata | None:
    """Return the metadata in `text`, of any version, or `None` if Python did not write it."""
    if not text.startswith(_DOCUMENT_PREFIX):
        return None
    document = migrate_document(json.loads(text))
    return Metadata(
        document["estimator"], decode_fields(document["params"]), decode_fields(document["fitted"])
    )
