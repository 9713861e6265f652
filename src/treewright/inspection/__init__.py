"""Why a model answers as it does, and how well."""
