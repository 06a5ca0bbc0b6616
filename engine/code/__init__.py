"""Source code: its definitions, the parts that a job needs, and merging a rewritten part."""
