"""The tree as text that a person edits. Nothing here needs rows."""

from loantree.outline.comments import with_comments_of
from loantree.outline.directions import check_directions, with_spared_placed, written_directions
from loantree.outline.lines import Outline, read_outline, text_of_line
from loantree.outline.parsing import parse_tree
from loantree.outline.printing import footer, to_outline, without_footer
from loantree.outline.reach import spared_levels
from loantree.outline.shaping import Shaping, asking, leaf, level_words, path_to
from loantree.outline.written import Written
from loantree.tree.nodes import Question

__all__ = [
    "Outline",
    "Question",
    "Shaping",
    "Written",
    "asking",
    "check_directions",
    "footer",
    "leaf",
    "level_words",
    "parse_tree",
    "path_to",
    "read_outline",
    "spared_levels",
    "text_of_line",
    "to_outline",
    "with_comments_of",
    "with_spared_placed",
    "without_footer",
    "written_directions",
]
