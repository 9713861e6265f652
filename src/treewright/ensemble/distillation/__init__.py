"""Growing a few small trees that together answer as a large forest does."""
