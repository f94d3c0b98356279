"""Pictures of a model, as SVG that needs no style sheet, script or font file."""

from loantree.drawing.plane import Point, plane_inputs, regions_svg
from loantree.drawing.tree import tree_pages, tree_svg

__all__ = ["Point", "plane_inputs", "regions_svg", "tree_pages", "tree_svg"]
