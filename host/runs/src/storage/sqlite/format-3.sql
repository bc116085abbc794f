-- JSON: who decided, why, and the answer to a question. Entries may now be `task`, `asked` and `settled`.
ALTER TABLE verdicts ADD COLUMN details TEXT;
