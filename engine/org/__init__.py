"""The org file: schema, loading and chart."""
