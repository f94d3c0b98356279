"""What a policy says about the lender and its letters."""

from loantree.policy.section import Section, Text


class Lender(Section, frozen=True):
    name: Text | None = None


class Letters(Section, frozen=True):
    thresholds: bool = False
    would_approve_if: bool = False
