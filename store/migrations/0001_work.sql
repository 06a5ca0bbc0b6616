-- The record of work. store/records.py describes each column.

CREATE TABLE runs (
    id TEXT NOT NULL PRIMARY KEY,
    brief TEXT NOT NULL,
    pipeline TEXT NOT NULL,
    status TEXT NOT NULL,
    paused_for TEXT NOT NULL,
    outcome TEXT NOT NULL,
    error TEXT NOT NULL,
    workspace TEXT NOT NULL,
    base TEXT NOT NULL,
    head TEXT NOT NULL,
    "limit" INTEGER NOT NULL,
    reopened INTEGER NOT NULL,
    soft_passed INTEGER NOT NULL,
    verify TEXT NOT NULL,
    verify_by TEXT NOT NULL,
    setup TEXT NOT NULL,
    setup_by TEXT NOT NULL,
    share TEXT NOT NULL,
    verify_network INTEGER NOT NULL,
    verification TEXT NOT NULL,
    verdict TEXT NOT NULL,
    tags TEXT NOT NULL,
    workstreams TEXT NOT NULL,
    authors TEXT NOT NULL,
    attachments TEXT NOT NULL,
    until TEXT NOT NULL,
    notes TEXT NOT NULL,
    forked_from TEXT NOT NULL,
    origin TEXT NOT NULL,
    job_of TEXT NOT NULL,
    item TEXT NOT NULL,
    applied TEXT NOT NULL,
    branch TEXT NOT NULL,
    created_at REAL NOT NULL,
    ended_at REAL NOT NULL
) STRICT;
CREATE INDEX runs_open ON runs (status) WHERE status IN ('running', 'paused');

CREATE TABLE stages (
    id TEXT NOT NULL PRIMARY KEY,
    run_id TEXT NOT NULL,
    position INTEGER NOT NULL,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    mode TEXT NOT NULL,
    seats TEXT NOT NULL,
    spec TEXT NOT NULL,
    status TEXT NOT NULL,
    summary TEXT NOT NULL,
    error TEXT NOT NULL,
    attempt INTEGER NOT NULL,
    base TEXT NOT NULL,
    "commit" TEXT NOT NULL,
    "before" TEXT NOT NULL,
    started_at REAL NOT NULL,
    ended_at REAL NOT NULL
) STRICT;
CREATE INDEX stages_by_run ON stages (run_id);

CREATE TABLE artifacts (
    id TEXT NOT NULL PRIMARY KEY,
    run_id TEXT NOT NULL,
    stage_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    title TEXT NOT NULL,
    body TEXT NOT NULL,
    path TEXT NOT NULL,
    edited INTEGER NOT NULL,
    created_at REAL NOT NULL
) STRICT;
CREATE INDEX artifacts_by_run ON artifacts (run_id);

CREATE TABLE checks (
    id TEXT NOT NULL PRIMARY KEY,
    run_id TEXT NOT NULL,
    stage_id TEXT NOT NULL,
    purpose TEXT NOT NULL,
    command TEXT NOT NULL,
    chosen_by TEXT NOT NULL,
    "commit" TEXT NOT NULL,
    tree TEXT NOT NULL,
    status TEXT NOT NULL,
    exit_code INTEGER,
    output TEXT NOT NULL,
    started_at REAL NOT NULL,
    seconds REAL NOT NULL
) STRICT;
CREATE INDEX checks_by_run ON checks (run_id);

CREATE TABLE turns (
    id TEXT NOT NULL PRIMARY KEY,
    "key" TEXT NOT NULL,
    seat TEXT NOT NULL,
    "trigger" TEXT NOT NULL,
    title TEXT NOT NULL,
    task TEXT NOT NULL,
    reply TEXT NOT NULL,
    surface TEXT NOT NULL,
    run_id TEXT NOT NULL,
    stage_id TEXT NOT NULL,
    sender TEXT NOT NULL,
    thread TEXT NOT NULL,
    depth INTEGER NOT NULL,
    chain TEXT NOT NULL,
    audience TEXT NOT NULL,
    item TEXT NOT NULL,
    item_basis TEXT NOT NULL,
    status TEXT NOT NULL,
    parked_for TEXT NOT NULL,
    error_kind TEXT NOT NULL,
    error TEXT NOT NULL,
    outcome TEXT NOT NULL,
    summary TEXT NOT NULL,
    artifact TEXT NOT NULL,
    submission TEXT NOT NULL,
    route TEXT NOT NULL,
    skills TEXT NOT NULL,
    first_iteration INTEGER NOT NULL,
    base TEXT NOT NULL,
    "commit" TEXT NOT NULL,
    wrote TEXT NOT NULL,
    worked_seconds REAL NOT NULL,
    created_at REAL NOT NULL,
    started_at REAL NOT NULL,
    ended_at REAL NOT NULL
) STRICT;
CREATE UNIQUE INDEX turns_by_key ON turns ("key");
CREATE INDEX turns_by_run ON turns (run_id);
CREATE INDEX turns_by_seat ON turns (seat, thread);
CREATE INDEX turns_open ON turns (status) WHERE status IN ('queued', 'running', 'parked');

CREATE TABLE phases (
    id TEXT NOT NULL PRIMARY KEY,
    turn_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    iteration INTEGER NOT NULL,
    title TEXT NOT NULL,
    host TEXT NOT NULL,
    status TEXT NOT NULL,
    system TEXT NOT NULL,
    outline TEXT NOT NULL,
    size TEXT NOT NULL,
    activated TEXT NOT NULL,
    loaded_skills TEXT NOT NULL,
    cap INTEGER NOT NULL,
    ceiling INTEGER NOT NULL,
    first_round INTEGER NOT NULL,
    grace INTEGER NOT NULL,
    ending TEXT NOT NULL,
    submission TEXT NOT NULL,
    decision TEXT NOT NULL,
    notes TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    error_kind TEXT NOT NULL,
    error TEXT NOT NULL,
    worked_seconds REAL NOT NULL,
    started_at REAL NOT NULL,
    ended_at REAL NOT NULL
) STRICT;
CREATE INDEX phases_by_turn ON phases (turn_id);

CREATE TABLE messages (
    id TEXT NOT NULL PRIMARY KEY,
    turn_id TEXT NOT NULL,
    phase_id TEXT NOT NULL,
    before_round INTEGER NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    outline TEXT NOT NULL,
    images TEXT NOT NULL,
    created_at REAL NOT NULL
) STRICT;
CREATE INDEX messages_by_turn ON messages (turn_id, phase_id);

CREATE TABLE rounds (
    id TEXT NOT NULL PRIMARY KEY,
    turn_id TEXT NOT NULL,
    phase_id TEXT NOT NULL,
    number INTEGER NOT NULL,
    text TEXT NOT NULL,
    reasoning TEXT NOT NULL,
    raw TEXT NOT NULL,
    wire TEXT NOT NULL,
    binding TEXT NOT NULL,
    provider TEXT NOT NULL,
    model TEXT NOT NULL,
    stop TEXT NOT NULL,
    discarded INTEGER NOT NULL,
    attempts TEXT NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cache_read_tokens INTEGER NOT NULL,
    cache_write_tokens INTEGER NOT NULL,
    cost INTEGER,
    estimated INTEGER NOT NULL,
    started_at REAL NOT NULL,
    seconds REAL NOT NULL
) STRICT;
CREATE INDEX rounds_by_turn ON rounds (turn_id, phase_id);

CREATE TABLE tool_calls (
    id TEXT NOT NULL PRIMARY KEY,
    turn_id TEXT NOT NULL,
    phase_id TEXT NOT NULL,
    round INTEGER NOT NULL,
    call_id TEXT NOT NULL,
    name TEXT NOT NULL,
    arguments TEXT NOT NULL,
    status TEXT NOT NULL,
    effect TEXT NOT NULL,
    origin TEXT NOT NULL,
    surface TEXT NOT NULL,
    result TEXT NOT NULL,
    shown TEXT NOT NULL,
    images TEXT NOT NULL,
    diff TEXT NOT NULL,
    started_at REAL NOT NULL,
    seconds REAL NOT NULL
) STRICT;
CREATE INDEX tool_calls_by_turn ON tool_calls (turn_id, phase_id);

CREATE TABLE notes (
    id TEXT NOT NULL PRIMARY KEY,
    turn_id TEXT NOT NULL,
    run_id TEXT NOT NULL,
    seat TEXT NOT NULL,
    text TEXT NOT NULL,
    status TEXT NOT NULL,
    phase_id TEXT NOT NULL,
    round INTEGER NOT NULL,
    created_at REAL NOT NULL
) STRICT;
CREATE INDEX notes_by_turn ON notes (turn_id);
CREATE INDEX notes_by_run ON notes (run_id);

CREATE TABLE approvals (
    id TEXT NOT NULL PRIMARY KEY,
    "key" TEXT NOT NULL,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    reason TEXT NOT NULL,
    "like" TEXT NOT NULL,
    seat TEXT NOT NULL,
    run_id TEXT NOT NULL,
    turn_id TEXT NOT NULL,
    status TEXT NOT NULL,
    standing INTEGER NOT NULL,
    answer TEXT NOT NULL,
    created_at REAL NOT NULL,
    answered_at REAL NOT NULL
) STRICT;
CREATE INDEX approvals_by_key ON approvals ("key");
CREATE INDEX approvals_by_run ON approvals (run_id);
CREATE INDEX approvals_open ON approvals (status) WHERE status = 'open';

CREATE TABLE charges (
    id TEXT NOT NULL PRIMARY KEY,
    seat TEXT NOT NULL,
    run_id TEXT NOT NULL,
    turn_id TEXT NOT NULL,
    purpose TEXT NOT NULL,
    slice TEXT NOT NULL,
    provider TEXT NOT NULL,
    model TEXT NOT NULL,
    status TEXT NOT NULL,
    cost INTEGER,
    tokens INTEGER NOT NULL,
    input_tokens INTEGER NOT NULL,
    cache_read_tokens INTEGER NOT NULL,
    created_at REAL NOT NULL
) STRICT;
CREATE INDEX charges_by_run ON charges (run_id, turn_id);
CREATE INDEX charges_by_time ON charges (created_at);
CREATE INDEX charges_open ON charges (status) WHERE status = 'reserved';

CREATE TABLE settings (
    id TEXT NOT NULL PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;
