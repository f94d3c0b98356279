"""The validation report, as a page. Its figures come from `loantree.evaluation`."""
