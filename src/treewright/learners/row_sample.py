"""A bounded sample of a table's evidence, for learners whose work grows quickly with the rows."""

from treewright.data.evidence import Evidence, evidence_of
from treewright.data.resampling import Sampler
from treewright.data.table import Table


def sampled_evidence(table: Table, evidence: Evidence, most_units: int, n_jobs: int | None) -> Evidence:
    """The table's own `evidence` or, past `most_units` observations, that of a stratified sample of so many."""
    if evidence.n_units <= most_units:
        return evidence
    return evidence_of(table.part(Sampler(table).sample(most_units / evidence.n_units)), n_jobs)
