"""What an evaluation was run on and with, and how that differs between two."""

from cvtrack.provenance.collecting import Provenance, collect
from cvtrack.provenance.comparing import changes

__all__ = ["Provenance", "changes", "collect"]
