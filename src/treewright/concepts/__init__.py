"""Check hand-written rules, and learn concepts from a few examples or from a domain theory."""

from treewright._runtime.lazy import lazy_names

__all__, __getattr__, __dir__ = lazy_names(
    __name__,
    {
        "advice.advise": ["advise"],
        "advice.weak_spots": ["weak_spots"],
        "advice.checks": ["check_rules"],
        "concepts.examples": ["ContradictionError"],
        "concepts.generalization": ["generalize"],
        "concepts.explanation_based": ["prove"],
        "concepts.relational.bindings": ["SearchLimitError"],
        "concepts.relational.theory": ["Theory"],
        "advice.review": ["review"],
        "advice.syntax": ["RuleError"],
        "concepts.version_space": ["VersionSpace"],
    },
)
