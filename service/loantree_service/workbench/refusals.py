"""A fault in an outline, told by the branch that has it and not by the number of its line."""

import re
from collections.abc import Callable

from loantree import OutlineError
from loantree.outline import Shaping, text_of_line

LONGEST_QUOTE = 120


def in_plain_terms(
    error: OutlineError, text: str, shaping: Callable[[], Shaping] | None
) -> OutlineError:
    """`shaping` reads the outline, for a fault that is found only after reading."""
    if isinstance(error, RefusedTreeError):
        return error
    fields = error.findings[0].fields
    tree = shaping() if shaping and "kind" in fields else None

    def quoted(line: int) -> str:
        return f"“{text_of_line(text, line)[:LONGEST_QUOTE]}”"

    def leaf(line: int) -> str:
        place = tree.leaves_by_line().get(line) if tree else None
        return f"“{'; '.join(tree.conditions(place))}”" if tree and place else quoted(line)

    if tree and fields["kind"] == "direction":
        (worse, low), (better, high) = fields["worse"], fields["better"]
        label = tree.features[fields["input"]].label
        remedy = " To send only approvals to a person, add a referral rule under Policy."
        return RefusedTreeError(
            f"improving “{label}” alone would then worsen a decision.\n"
            f"{worse.capitalize()}, though worse: {leaf(low)}\n"
            f"{better.capitalize()}, though better: {leaf(high)}\n"
            "Change the other branch first, or set the decision higher up the tree."
            + remedy
            * ("referred" in (worse, better))
        )
    if fields.get("kind") == "no_rows":
        return RefusedTreeError(
            f"no row of the file would get to {leaf(fields['line'])}, so the cutoff would have "
            "nothing to go by there. Choose a question that has rows on both sides, or first "
            "prune the questions below it"
        )
    why = re.sub(r"\bline (\d+)", lambda found: quoted(int(found[1])), fields["why"])
    where = text_of_line(text, fields["line"])
    return RefusedTreeError(f"at {quoted(fields['line'])}: {why}" if where else why)


class RefusedTreeError(OutlineError):
    """The draft's tree cannot stand as it is, though its policy and rows may be sound."""
