"""What wakes a seat outside a run: messages, schedules, tracker, pages and memory."""
