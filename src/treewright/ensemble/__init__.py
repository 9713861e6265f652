"""Growing forests, selecting their members and shrinking them."""
