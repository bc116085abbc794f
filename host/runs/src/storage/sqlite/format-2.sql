-- Rises whenever the run changes hands. A write names the epoch of its claim, and fails under any other.
ALTER TABLE runs ADD COLUMN epoch INTEGER NOT NULL DEFAULT 0;
-- The retry that went on from this run, and knows all that this one did.
ALTER TABLE runs ADD COLUMN retried_by TEXT;
-- The row of catalogs that holds the server and tool behind each callable name.
ALTER TABLE runs ADD COLUMN bindings BLOB;
