"""A blank never decides: find the blanks that could change an outcome."""

from loantree.deciding.cells import Axis, Grid, just_above
from loantree.deciding.regions import Box, Fork, Regions
from loantree.decision import Verdict


def blanks_that_matter(regions: Regions, applicant: int, end: Fork | Box) -> set[Axis]:
    """The features to fill in before an applicant, whose walk ended at `end`, can be decided."""
    blanks = applicant & regions.grid.unknown
    deciding: set[Axis] = set()
    unrouted: set[Axis] = set()

    def verdicts(at: Fork | Box) -> set[Verdict]:
        if isinstance(at, Box):
            return {at.verdict} if at.reachable or at is end else set()
        if applicant & at.doubt:
            return {"referred"}
        if not blanks & at.axis.all:
            return verdicts(at.left if applicant & at.left_cells else at.right)
        if not at.axis.blank & at.axis.routed:
            unrouted.add(at.axis)
        found = verdicts(at.left) | verdicts(at.right)
        if len(found) > 1:
            deciding.add(at.axis)
        return found

    if verdicts(regions.root) != {"declined"}:
        deciding.update(
            gate.axis
            for gate in regions.gates
            if blanks & gate.axis.all and gate.fires & gate.axis.possible
        )
    return deciding | unrouted if deciding or isinstance(end, Fork) else set()


def inputs_to_supply(grid: Grid, applicant: int, features: set[Axis]) -> tuple[list[str], bool]:
    """The inputs behind blank `features`, and whether the applicant can supply them all."""
    lacking = {
        source
        for axis in features
        for source in grid.behind(axis)
        if applicant & blanking(axis, source)
    }
    can_supply = all(applicant & suppliable(source) for source in lacking)
    return sorted(source.name for source in lacking), can_supply


def blanking(axis: Axis, source: Axis) -> int:
    """The cells of `source`, an input behind `axis`, that give it no number."""
    ratio = axis.feature.ratio
    zero = source.below(just_above(0)) if ratio and source.name == ratio.over else 0
    return source.all & ~source.numbers | zero


def suppliable(source: Axis) -> int:
    """What the applicant can fill in. A zero, code or meaningful blank is a whole answer."""
    return source.unknown if source.feature.terms.source in (None, "applicant") else 0
