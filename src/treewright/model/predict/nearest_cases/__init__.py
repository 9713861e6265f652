"""Finding remembered cases: exact repeats through a hash table, and the nearest by Gower distance or shared leaves.

A search returns the `k` nearest cases and every case tied with the last of them, so the order of the cases never
changes an answer.
"""
