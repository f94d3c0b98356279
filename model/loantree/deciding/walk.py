"""The one walk that gives a decision, its path and its reasons."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from loantree.deciding.blanks import blanks_that_matter, inputs_to_supply
from loantree.deciding.reasons import Reasoner
from loantree.deciding.regions import Box, Fork, Regions
from loantree.deciding.steps import Answer, explanation, fork_answer, gate_answer
from loantree.decision import Leaf, Reason, Referral, Verdict

REMEMBERED = 20_000
"""Sets of cells whose answers are kept."""


class Ending(NamedTuple):
    """How a walk came out. `at` is None after a knock-out."""

    decision: Verdict
    at: Fork | Box | None = None
    missing: Sequence[str] = ()
    referral: Referral | None = None


class Finding(NamedTuple):
    """All of a decision that is the same for every applicant in the same cells."""

    decision: Verdict
    probability: float | None
    explanation: str
    path: Sequence[Answer]
    leaf: Leaf | None
    reasons: Sequence[Reason]
    missing: Sequence[str]
    referral: Referral | None


class Walker:
    def __init__(self, regions: Regions) -> None:
        self.regions = regions
        self._reasoner = Reasoner(regions)
        self.find = lru_cache(maxsize=REMEMBERED)(self._find)
        self._fork_answer = lru_cache(maxsize=REMEMBERED)(fork_answer)
        self._gate_answer = lru_cache(maxsize=REMEMBERED)(gate_answer)

    def ending(self, applicant: int) -> Ending:
        """The outcome alone, without the cost of words and reasons."""
        return self._walk(applicant, [])

    def _find(self, applicant: int) -> Finding:
        regions = self.regions
        forks: list[Fork] = []
        decision, at, missing, referral = self._walk(applicant, forks)
        path = [self._gate_answer(gate, applicant & gate.axis.all) for gate in regions.gates]
        path += [self._fork_answer(fork, applicant & fork.axis.all) for fork in forks]
        explained = decision == "declined" or referral == "grey_band"
        return Finding(
            decision,
            at.node.probability if at else None,
            explanation([answer.text for answer in path], decision),
            path,
            at.leaf if isinstance(at, Box) else None,
            self._reasoner.reasons(applicant) if explained else (),
            missing,
            referral,
        )

    def _walk(self, applicant: int, forks: list[Fork]) -> Ending:
        """Each question asked is added to `forks`."""
        regions, grid = self.regions, self.regions.grid
        if applicant & regions.fires:
            return Ending("declined")
        at, doubt = regions.root, regions.gate_doubt
        while isinstance(at, Fork):
            forks.append(at)
            doubt |= at.doubt
            if not applicant & (at.left_cells | at.right_cells):
                break
            at = at.left if applicant & at.left_cells else at.right

        if doubt := applicant & doubt:
            far = doubt & grid.owner(doubt).far
            return Ending("referred", at, referral="out_of_range" if far else "unseen_category")
        if applicant & grid.unknown and (held := blanks_that_matter(regions, applicant, at)):
            missing, can_supply = inputs_to_supply(grid, applicant, held)
            if can_supply:
                return Ending("incomplete", at, missing)
            return Ending("referred", at, missing, "missing")
        assert isinstance(at, Box)
        return Ending(at.verdict, at, referral="grey_band" if at.verdict == "referred" else None)
