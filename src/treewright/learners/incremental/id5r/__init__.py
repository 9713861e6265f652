"""ID5R: the tree that ID3 would grow from all the rows, kept by regrowing only where a split has changed."""
