"""The workbench's pages: the list of drafts, and one module for each step of a draft."""

from loantree_service.console.workbench import columns, data, handover, policy, start, tree, words

__all__ = ["columns", "data", "handover", "policy", "start", "tree", "words"]
