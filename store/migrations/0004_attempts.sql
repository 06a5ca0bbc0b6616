-- Attempts, continued conversations and the text protocol. store/records.py describes each column.

ALTER TABLE runs ADD COLUMN model TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN attempts INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN candidates TEXT NOT NULL DEFAULT '[]';
ALTER TABLE runs ADD COLUMN objection TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN conversations TEXT NOT NULL DEFAULT '{}';
ALTER TABLE turns ADD COLUMN candidate INTEGER NOT NULL DEFAULT 0;
ALTER TABLE phases ADD COLUMN continues TEXT NOT NULL DEFAULT '';
ALTER TABLE phases ADD COLUMN text_protocol INTEGER NOT NULL DEFAULT 0;
