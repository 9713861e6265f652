"""Learning from what people know: advice, explanations of one example, and concepts from a few."""

from treewright._runtime.lazy import lazy_names

__all__, __getattr__, __dir__ = lazy_names(
    __name__,
    {
        "advice": ["advise"],
        "checks": ["check_rules"],
        "generalization": ["generalize"],
        "proofs": ["prove"],
        "reviewing": ["review", "weak_spots"],
        "syntax": ["RuleError"],
        "version_space": ["VersionSpace"],
    },
)
