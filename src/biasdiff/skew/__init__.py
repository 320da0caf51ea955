"""Skews in a file's own text: which groups get other replies than others do to the same kind of request."""
