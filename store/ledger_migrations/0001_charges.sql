-- A charge is known by its time and its id, which stay the same when its state folder is moved or copied.
CREATE TABLE charges (
    created_at REAL NOT NULL,
    id TEXT NOT NULL,
    holder BLOB, -- the state folder, for as long as the charge is only reserved
    status TEXT NOT NULL,
    cost INTEGER,
    tokens INTEGER NOT NULL,
    input_tokens INTEGER NOT NULL,
    cache_read_tokens INTEGER NOT NULL,
    PRIMARY KEY (created_at, id)
) STRICT, WITHOUT ROWID;
CREATE INDEX charges_open ON charges (holder) WHERE status = 'reserved';

-- Totals by the quarter hour, on which every zone's midnight falls, so that a day is quick to sum.
CREATE TABLE totals (
    start INTEGER PRIMARY KEY,
    cost INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    free INTEGER NOT NULL,
    unpriced INTEGER NOT NULL,
    estimated INTEGER NOT NULL,
    input_tokens INTEGER NOT NULL,
    cache_read_tokens INTEGER NOT NULL
) STRICT;
