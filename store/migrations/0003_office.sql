-- The office. store/office.py describes each column.

CREATE TABLE mails (
    id TEXT NOT NULL PRIMARY KEY,
    seat TEXT NOT NULL,
    sender TEXT NOT NULL,
    "trigger" TEXT NOT NULL,
    thread TEXT NOT NULL,
    text TEXT NOT NULL,
    reply TEXT NOT NULL,
    surface TEXT NOT NULL,
    depth INTEGER NOT NULL,
    chain TEXT NOT NULL,
    item TEXT NOT NULL,
    from_turn TEXT NOT NULL,
    timeout REAL NOT NULL,
    status TEXT NOT NULL,
    turn_id TEXT NOT NULL,
    approval_id TEXT NOT NULL,
    retries INTEGER NOT NULL,
    retry_at REAL NOT NULL,
    created_at REAL NOT NULL
) STRICT;
CREATE INDEX mails_by_thread ON mails (seat, thread);
CREATE INDEX mails_by_sender ON mails (from_turn);
CREATE INDEX mails_open ON mails (seat) WHERE status != 'done';

CREATE TABLE items (
    id TEXT NOT NULL PRIMARY KEY,
    project TEXT NOT NULL,
    number INTEGER NOT NULL,
    title TEXT NOT NULL,
    body TEXT NOT NULL,
    status TEXT NOT NULL,
    priority TEXT NOT NULL,
    assignee TEXT NOT NULL,
    parent TEXT NOT NULL,
    author TEXT NOT NULL,
    created_at REAL NOT NULL,
    updated_at REAL NOT NULL
) STRICT;
CREATE UNIQUE INDEX items_by_number ON items (project, number);

CREATE TABLE comments (
    id TEXT NOT NULL PRIMARY KEY,
    subject TEXT NOT NULL,
    kind TEXT NOT NULL,
    author TEXT NOT NULL,
    body TEXT NOT NULL,
    turn_id TEXT NOT NULL,
    created_at REAL NOT NULL
) STRICT;
CREATE INDEX comments_by_subject ON comments (subject);
CREATE INDEX comments_by_turn ON comments (turn_id);

CREATE TABLE pages (
    id TEXT NOT NULL PRIMARY KEY,
    title TEXT NOT NULL,
    body TEXT NOT NULL,
    author TEXT NOT NULL,
    version INTEGER NOT NULL,
    earlier TEXT NOT NULL,
    units TEXT NOT NULL,
    path TEXT NOT NULL,
    stamp TEXT NOT NULL,
    gone INTEGER NOT NULL,
    updated_at REAL NOT NULL
) STRICT;

CREATE VIRTUAL TABLE pages_text USING fts5(title, body, content = pages, tokenize = 'porter unicode61');
CREATE TRIGGER page_added AFTER INSERT ON pages BEGIN
    INSERT INTO pages_text (rowid, title, body) VALUES (new.rowid, new.title, new.body);
END;
CREATE TRIGGER page_changed AFTER UPDATE OF title, body ON pages BEGIN
    INSERT INTO pages_text (pages_text, rowid, title, body) VALUES ('delete', old.rowid, old.title, old.body);
    INSERT INTO pages_text (rowid, title, body) VALUES (new.rowid, new.title, new.body);
END;

CREATE TABLE memos (
    id TEXT NOT NULL PRIMARY KEY,
    seat TEXT NOT NULL,
    kind TEXT NOT NULL,
    title TEXT NOT NULL,
    body TEXT NOT NULL,
    turn_id TEXT NOT NULL,
    run_id TEXT NOT NULL,
    edited INTEGER NOT NULL,
    gone INTEGER NOT NULL,
    created_at REAL NOT NULL
) STRICT;
CREATE INDEX memos_by_seat ON memos (seat, kind);

CREATE VIRTUAL TABLE memos_text USING fts5(title, body, content = memos, tokenize = 'porter unicode61');
CREATE TRIGGER memo_added AFTER INSERT ON memos BEGIN
    INSERT INTO memos_text (rowid, title, body) VALUES (new.rowid, new.title, new.body);
END;
CREATE TRIGGER memo_changed AFTER UPDATE OF title, body ON memos BEGIN
    INSERT INTO memos_text (memos_text, rowid, title, body) VALUES ('delete', old.rowid, old.title, old.body);
    INSERT INTO memos_text (rowid, title, body) VALUES (new.rowid, new.title, new.body);
END;
