"""Where models meet benchmarks: running, comparing, and what is read from stored rows."""
