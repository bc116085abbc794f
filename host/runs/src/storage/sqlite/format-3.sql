-- JSON: who decided, why, and the answer to a question. Entries may now be `task`, `asked` and `settled`.
ALTER TABLE verdicts ADD COLUMN details TEXT;
-- For lists, which read no journal. `about` is JSON with the title and the client.
ALTER TABLE runs ADD COLUMN about TEXT NOT NULL DEFAULT '{}';
ALTER TABLE runs ADD COLUMN calls INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN awaits_a_person INTEGER NOT NULL DEFAULT 1;
CREATE INDEX waiting_runs ON runs (created_at, id) WHERE state = 'waiting';
CREATE INDEX runs_awaiting_a_person ON runs (created_at, id) WHERE state = 'waiting' AND awaits_a_person = 1;
