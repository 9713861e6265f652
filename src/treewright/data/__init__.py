"""From files and frames to one encoded table, and the schema that says how."""
