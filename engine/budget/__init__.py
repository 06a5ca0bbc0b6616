"""The meter: reserve, settle, windows and the soft gate."""
