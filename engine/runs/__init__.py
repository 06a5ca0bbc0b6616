"""A brief walked through a pipeline: casting, stage modes, merge and verify."""
