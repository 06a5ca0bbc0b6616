"""The screens of the office: a seat, threads, the board, pages and schedules."""
