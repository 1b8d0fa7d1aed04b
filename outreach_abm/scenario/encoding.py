"""Which encoding a user's text file is in."""

from charset_normalizer import from_bytes

# Left to choose among all code pages, the detector reads a lone "Peña" as Polish.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def encoding_of(data: bytes) -> str | None:
    """None if the bytes are not text."""
    # These files are not prose, so looking untidy rules no encoding out.
    found = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1e9, preemptive_behaviour=False)
    name = min((match.encoding for match in found), key=_ENCODINGS.index, default=None)
    return "utf_8_sig" if name == "utf_8" else name
