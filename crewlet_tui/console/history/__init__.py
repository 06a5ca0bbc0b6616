"""The screens that look back: runs, a diff, a timeline and costs."""
