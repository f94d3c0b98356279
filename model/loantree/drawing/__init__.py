"""Pictures of a model, as SVG that needs no style sheet, script or font file."""

from loantree.drawing.charts import Scale, bins_svg, calibration_svg, cutoffs_svg, profit_svg
from loantree.drawing.diagram import tree_pages, tree_svg
from loantree.drawing.plane import Point, plane_inputs, regions_svg
from loantree.drawing.rows import Row, tree_rows
from loantree.drawing.vintages import vintages_svg

__all__ = [
    "Point",
    "Row",
    "Scale",
    "bins_svg",
    "calibration_svg",
    "cutoffs_svg",
    "plane_inputs",
    "profit_svg",
    "regions_svg",
    "tree_pages",
    "tree_rows",
    "tree_svg",
    "vintages_svg",
]
