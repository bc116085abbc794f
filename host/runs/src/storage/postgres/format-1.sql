-- A migration only adds, so that older hosts go on beside it. One that cannot do so raises `oldest_reader`.
CREATE TABLE format (version BIGINT NOT NULL, oldest_reader BIGINT NOT NULL);
INSERT INTO format VALUES (0, 1);

-- Milliseconds since the epoch, by the database's clock. Absent text is empty in all tables.
CREATE FUNCTION now_ms() RETURNS BIGINT LANGUAGE sql AS 'SELECT (extract(epoch FROM clock_timestamp()) * 1000)::BIGINT';

-- A host's claims last as long as its lease.
CREATE TABLE hosts (name TEXT PRIMARY KEY, lease_until BIGINT NOT NULL);
-- After a restart of the database, hosts get a moment to renew.
CREATE FUNCTION is_alive(host TEXT) RETURNS BOOLEAN LANGUAGE sql STABLE AS $$
    SELECT EXISTS (SELECT 1 FROM hosts WHERE name = host
        AND (lease_until > now_ms() OR now() < pg_postmaster_start_time() + interval '3 seconds'))
$$;

CREATE TABLE catalogs (digest TEXT PRIMARY KEY, manifest TEXT NOT NULL, used_at BIGINT NOT NULL);

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    -- waiting, finished, cancelled or expired
    state TEXT NOT NULL,
    owner TEXT NOT NULL,
    -- Rises whenever the run changes hands. A write names the epoch of its claim, and fails under any other.
    epoch BIGINT NOT NULL,
    -- That of the run database in SQLite whose entries the journal may hold.
    format BIGINT NOT NULL,
    token TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL DEFAULT 0,
    catalog TEXT NOT NULL,
    bindings TEXT NOT NULL,
    head TEXT NOT NULL,
    about TEXT NOT NULL,
    result TEXT NOT NULL DEFAULT '',
    retried_by TEXT NOT NULL DEFAULT '',
    calls BIGINT NOT NULL DEFAULT 0,
    awaits_a_person BIGINT NOT NULL DEFAULT 0,
    is_abandoned BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX runs_by_expiry ON runs (expires_at);
CREATE INDEX cancelled_runs ON runs (owner) WHERE state = 'cancelled';
CREATE INDEX waiting_runs ON runs (created_at, id) WHERE state = 'waiting';
CREATE INDEX runs_awaiting_a_person ON runs (created_at, id) WHERE state = 'waiting' AND awaits_a_person = 1;

CREATE TABLE entries (
    run TEXT REFERENCES runs ON DELETE CASCADE,
    position BIGINT,
    entry TEXT NOT NULL,
    PRIMARY KEY (run, position)
);

-- A person's answers that the run has not taken yet.
CREATE TABLE verdicts (
    run TEXT REFERENCES runs ON DELETE CASCADE,
    request BIGINT,
    approved BIGINT NOT NULL,
    details TEXT NOT NULL,
    PRIMARY KEY (run, request)
);

-- A token's sessionless client. `home` is the host that has its tabs, and `version` counts its changes.
CREATE TABLE clients (token TEXT PRIMARY KEY, home TEXT NOT NULL, version BIGINT NOT NULL);
CREATE TABLE client_values (token TEXT, key TEXT, value TEXT NOT NULL, version BIGINT NOT NULL, PRIMARY KEY (token, key));

-- The questions that a client was last sent for a run, and the digest of the request that may answer them.
CREATE TABLE request_states (run TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE, digest TEXT NOT NULL, state TEXT NOT NULL);

-- Calls of exec and wait that one host has passed to another.
CREATE TABLE forwarded (
    id TEXT PRIMARY KEY,
    sender TEXT NOT NULL,
    receiver TEXT NOT NULL,
    request TEXT NOT NULL,
    is_taken BIGINT NOT NULL DEFAULT 0,
    answer TEXT NOT NULL DEFAULT ''
);
