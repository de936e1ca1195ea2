"""Source verification: the proof that the rows about to be scored are the ones published."""

from pytest_paperlab.toolcalls.source.verification import VerifiedSource, verify_source

__all__ = ["VerifiedSource", "verify_source"]
