"""The simple genetic algorithm over bit strings, with encodings for integers and real numbers."""

from treewright._runtime.lazy import lazy_names

__all__, __getattr__, __dir__ = lazy_names(
    __name__,
    {
        "genetic.evolution": ["Evolution", "evolve"],
        "genetic.fields": ["Genome", "Integer", "Real"],
    },
)
