"""Applicants who give the same answers on the same path, and so can share one walk."""

from loantree.tree.compiled import CompiledTree, SplitNode
from loantree.tree.rules import union


class Routes:
    """Neighbouring cells form a run if neither a rule nor the way to a leaf tells them apart.

    Most cuts are on the way to other leaves, so there are far fewer routes than sets of cells.
    """

    def __init__(self, compiled: CompiledTree) -> None:
        self._root, self._unknown = compiled.root, compiled.grid.unknown
        sheet, axes = compiled.sheet, compiled.grid.axes.values()
        rules = (*compiled.knockouts, *compiled.referrals, *sheet.tiers, *sheet.adjustments)
        conditions = (one for rule in rules for one in rule.conditions)
        told_apart = _edges(compiled.held_back, sheet.unpriced) | union(
            _edges(one.holds, one.refer_mask) for one in conditions
        )
        # A path names a code or a blank itself, but only the side of a number or a category.
        plain = [axis.numbers or axis.all & ~axis.blank & ~axis.unseen for axis in axes]
        joined = union(cells & cells >> 1 for cells in plain) & ~told_apart
        joined &= ~union(_edges(axis.far) for axis in axes)
        self._joined = {
            leaf: joined & ~_edges(leaf.excluded, leaf.refer_mask) for leaf in compiled.regions
        }

    def stand_in(self, applicant: int) -> int:
        """The applicant in the last cell of each run. It has the same path and `Ending`."""
        if applicant & self._unknown:  # what a blank holds up depends on other leaves too
            return applicant
        at = self._root
        while isinstance(at, SplitNode):
            if applicant & at.left_cells:
                at = at.left
            elif applicant & at.right_cells:
                at = at.right
            else:
                return applicant
        joined = self._joined[at]
        return applicant + joined & ~joined  # each bit is carried to the end of its run


def _edges(*sets: int) -> int:
    """The cells that some set tells apart from the next."""
    return union(cells ^ cells >> 1 for cells in sets)
