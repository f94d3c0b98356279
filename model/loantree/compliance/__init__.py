"""What the law lets a tree ask about, and what may be given as a reason."""

from loantree.compliance.grounds import objection_to, objection_to_asking
from loantree.compliance.permits import may_be_kept
from loantree.compliance.standard_reasons import STANDARD_REASONS, is_perverse, suggested_reason
from loantree.compliance.wording import objection_to_wording

__all__ = [
    "STANDARD_REASONS",
    "is_perverse",
    "may_be_kept",
    "objection_to",
    "objection_to_asking",
    "objection_to_wording",
    "suggested_reason",
]
