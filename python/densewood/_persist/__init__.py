"""The JSON metadata that a saved file holds beside the model."""

from densewood._persist.metadata import Metadata, read_metadata, write_metadata

__all__ = ["Metadata", "read_metadata", "write_metadata"]
