"""The most that the harness takes in, so that bad input is refused before it fills the memory.

docs/limits.md states each.
"""

MB = 10**6

# One line of TREC or CSV, or one length-prefixed message.
LINE_BYTES = 128 * MB
# One line of JSON, or one record of traces, once it is unzipped.
RECORD_BYTES = 1_000 * MB
# What is read whole may unzip to one record's size, or else to this many times its own.
EXPANSION, PARQUET_EXPANSION = 100, 1_000
# From A1 to the last row and column in use. Each takes memory, even if it is blank.
SHEET_CELLS = 50_000_000
COLUMNS = 20_000
# Each is looked up in every record.
RECORD_KEYS = 1_000

# Lists and mappings inside each other, where a library would not stop by itself.
NESTING = 100
SPAN_DEPTH = 1_000
YAML_BYTES = 1 * MB
# Keys and values, with each alias written out.
YAML_VALUES = 100_000

K = 1_000_000
# Each metric at each cutoff adds columns to every table.
MEASURES = 1_000
