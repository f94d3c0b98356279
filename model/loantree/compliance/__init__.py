"""What the law lets a tree ask about, and what may be given as a reason."""

from loantree.compliance.grounds import objection_to, objection_to_asking
from loantree.compliance.permits import may_be_kept
from loantree.compliance.standard_reasons import STANDARD_REASONS

__all__ = ["STANDARD_REASONS", "may_be_kept", "objection_to", "objection_to_asking"]
