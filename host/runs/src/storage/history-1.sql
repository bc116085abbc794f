CREATE TABLE history (
    id TEXT PRIMARY KEY,
    -- Milliseconds since the epoch.
    started_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    -- running, waiting, completed, failed, cancelled, expired or interrupted
    status TEXT NOT NULL,
    -- After this, a run that was running or waiting no longer is.
    alive_until BIGINT NOT NULL,
    calls BIGINT NOT NULL,
    bytes BIGINT NOT NULL,
    -- JSON: the title, the client and the run that this one retries.
    about TEXT NOT NULL,
    catalog TEXT NOT NULL,
    -- In lower case.
    words TEXT NOT NULL
);
CREATE INDEX history_by_time ON history (started_at, id, bytes);
CREATE INDEX history_by_catalog ON history (catalog);

CREATE TABLE history_parts (
    run TEXT NOT NULL,
    -- head, entries (a line of JSON each, from this position), picture (of this request) or ending
    kind TEXT NOT NULL,
    position BIGINT NOT NULL,
    content TEXT NOT NULL,
    PRIMARY KEY (run, kind, position)
);

CREATE TABLE history_catalogs (
    digest TEXT PRIMARY KEY,
    bytes BIGINT NOT NULL,
    manifest TEXT NOT NULL
);
