"""Measure how a forest's trees differ. On the forest's training rows, only out-of-bag votes are counted."""

from treewright._runtime.lazy import lazy_names

__all__, __getattr__, __dir__ = lazy_names(
    __name__,
    {
        "diversity.structure": ["tree_distances", "structural_diversity", "tree_matching_diversity"],
        "diversity.behaviour": ["behavioural_diversity", "kuncheva_whitaker", "ambiguity", "kappa_error"],
        "diversity.multi_information": ["information_diversity", "decompose_information"],
    },
)
