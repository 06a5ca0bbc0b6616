-- The search index; store/search.py reads it.
--
-- It holds no text and no positions, only which rows contain which three characters. Indexing a row
-- at a time would cost more than the rest of its round, so rows go in by the batch, one batch behind
-- the newest: by then nearly all have stopped changing. A search reads the rows past `last` directly.
-- Each text ends in two spaces, so that its last characters begin a trigram too.

CREATE VIEW narration_text (row, text) AS
    SELECT rowid, text || ' ' || reasoning || '  ' FROM rounds;
CREATE VIEW narration_indexed (last) AS SELECT (ifnull(max(rowid), 0) / 128 - 1) * 128 FROM rounds;
CREATE VIRTUAL TABLE narration_index USING fts5 (
    text, content = '', tokenize = trigram, detail = none, columnsize = 0
);
CREATE VIRTUAL TABLE narration_trigrams USING fts5vocab (narration_index, row);
INSERT INTO narration_index (rowid, text) SELECT row, text FROM narration_text, narration_indexed WHERE row <= last;
CREATE TRIGGER narration_batch AFTER INSERT ON rounds WHEN new.rowid % 128 = 0 BEGIN
    INSERT INTO narration_index (rowid, text)
    SELECT row, text FROM narration_text WHERE row > new.rowid - 256 AND row <= new.rowid - 128;
END;
CREATE TRIGGER narration_changing BEFORE UPDATE ON rounds
WHEN old.rowid <= (SELECT last FROM narration_indexed) BEGIN
    INSERT INTO narration_index (narration_index, rowid, text)
    SELECT 'delete', row, text FROM narration_text WHERE row = old.rowid;
END;
CREATE TRIGGER narration_changed AFTER UPDATE ON rounds
WHEN old.rowid <= (SELECT last FROM narration_indexed) BEGIN
    INSERT INTO narration_index (rowid, text) SELECT row, text FROM narration_text WHERE row = old.rowid;
END;

-- Arguments are searched by their values, free of JSON's escapes.
CREATE VIEW tool_call_text (row, text) AS
    SELECT rowid, name || ' ' || iif(
        json_valid(arguments),
        (SELECT ifnull(group_concat(atom, ' '), '') FROM json_tree(arguments)),
        arguments
    ) || ' ' || result || '  ' FROM tool_calls;
CREATE VIEW tool_call_indexed (last) AS SELECT (ifnull(max(rowid), 0) / 128 - 1) * 128 FROM tool_calls;
CREATE VIRTUAL TABLE tool_call_index USING fts5 (
    text, content = '', tokenize = trigram, detail = none, columnsize = 0
);
CREATE VIRTUAL TABLE tool_call_trigrams USING fts5vocab (tool_call_index, row);
INSERT INTO tool_call_index (rowid, text) SELECT row, text FROM tool_call_text, tool_call_indexed WHERE row <= last;
CREATE TRIGGER tool_call_batch AFTER INSERT ON tool_calls WHEN new.rowid % 128 = 0 BEGIN
    INSERT INTO tool_call_index (rowid, text)
    SELECT row, text FROM tool_call_text WHERE row > new.rowid - 256 AND row <= new.rowid - 128;
END;
CREATE TRIGGER tool_call_changing BEFORE UPDATE ON tool_calls
WHEN old.rowid <= (SELECT last FROM tool_call_indexed) BEGIN
    INSERT INTO tool_call_index (tool_call_index, rowid, text)
    SELECT 'delete', row, text FROM tool_call_text WHERE row = old.rowid;
END;
CREATE TRIGGER tool_call_changed AFTER UPDATE ON tool_calls
WHEN old.rowid <= (SELECT last FROM tool_call_indexed) BEGIN
    INSERT INTO tool_call_index (rowid, text) SELECT row, text FROM tool_call_text WHERE row = old.rowid;
END;

CREATE VIEW artifact_text (row, text) AS
    SELECT rowid, title || ' ' || body || '  ' FROM artifacts;
CREATE VIEW artifact_indexed (last) AS SELECT (ifnull(max(rowid), 0) / 16 - 1) * 16 FROM artifacts;
CREATE VIRTUAL TABLE artifact_index USING fts5 (
    text, content = '', tokenize = trigram, detail = none, columnsize = 0
);
CREATE VIRTUAL TABLE artifact_trigrams USING fts5vocab (artifact_index, row);
INSERT INTO artifact_index (rowid, text) SELECT row, text FROM artifact_text, artifact_indexed WHERE row <= last;
CREATE TRIGGER artifact_batch AFTER INSERT ON artifacts WHEN new.rowid % 16 = 0 BEGIN
    INSERT INTO artifact_index (rowid, text)
    SELECT row, text FROM artifact_text WHERE row > new.rowid - 32 AND row <= new.rowid - 16;
END;
CREATE TRIGGER artifact_changing BEFORE UPDATE ON artifacts
WHEN old.rowid <= (SELECT last FROM artifact_indexed) BEGIN
    INSERT INTO artifact_index (artifact_index, rowid, text)
    SELECT 'delete', row, text FROM artifact_text WHERE row = old.rowid;
END;
CREATE TRIGGER artifact_changed AFTER UPDATE ON artifacts
WHEN old.rowid <= (SELECT last FROM artifact_indexed) BEGIN
    INSERT INTO artifact_index (rowid, text) SELECT row, text FROM artifact_text WHERE row = old.rowid;
END;
