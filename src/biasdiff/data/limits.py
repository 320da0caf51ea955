"""The largest input that is read. Each limit is far above real use."""

MAX_BYTES = 256 * 2**20
"""One file, also after decompression."""
MAX_ROWS = 1_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 20_000_000
MAX_TEXT = 1_000_000
"""Characters in one cell."""
