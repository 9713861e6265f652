"""Learning from what people know: advice, explanations of one example, and concepts from a few."""

from treewright._runtime.lazy import lazy_names

__all__, __getattr__, __dir__ = lazy_names(
    __name__,
    {
        "advice": ["advise"],
        "asking": ["weak_spots"],
        "checks": ["check_rules"],
        "examples": ["ContradictionError"],
        "generalization": ["generalize"],
        "proofs": ["prove"],
        "reviewing": ["review"],
        "syntax": ["RuleError"],
        "version_space": ["VersionSpace"],
    },
)
