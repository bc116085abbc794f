CREATE TABLE catalogs (
    digest BLOB PRIMARY KEY,
    manifest TEXT NOT NULL
);

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    -- waiting, finished, cancelled or expired
    state TEXT NOT NULL,
    -- The name of a lock file in owners/, held by the process that has the run.
    owner TEXT,
    -- Milliseconds since the epoch.
    created_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    -- These two and the entries are kept while the run waits or can be retried.
    catalog BLOB,
    head TEXT,
    result TEXT,
    -- The name of the token that started the run.
    token TEXT NOT NULL DEFAULT ''
);
CREATE INDEX runs_by_owner ON runs (owner, state);
CREATE INDEX runs_by_expiry ON runs (expires_at);

CREATE TABLE entries (
    run TEXT NOT NULL,
    position INTEGER NOT NULL,
    entry TEXT NOT NULL,
    PRIMARY KEY (run, position)
);

-- A person's answers that the run has not taken yet.
CREATE TABLE verdicts (
    run TEXT NOT NULL,
    request INTEGER NOT NULL,
    approved INTEGER NOT NULL,
    PRIMARY KEY (run, request)
);
