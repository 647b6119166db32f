-- Who made a call, from where, inside which other call, and who let it through.
ALTER TABLE audit_rows ADD COLUMN person      TEXT;
ALTER TABLE audit_rows ADD COLUMN credential  TEXT;
ALTER TABLE audit_rows ADD COLUMN address     TEXT;
ALTER TABLE audit_rows ADD COLUMN parent      INTEGER;
ALTER TABLE audit_rows ADD COLUMN approved_by TEXT;
ALTER TABLE audit_rows ADD COLUMN question_us INTEGER NOT NULL DEFAULT 0;

-- Rises in the order in which rows end, and is 0 until then. Older rows have their id in its place.
ALTER TABLE audit_rows ADD COLUMN cursor INTEGER;
UPDATE audit_rows SET cursor = 0
WHERE series IN (SELECT id FROM audit_series WHERE outcome = 'running');

DROP VIEW audit;
CREATE VIEW audit AS
SELECT r.id, time_ms, kind, agent, door, via, method, server, tool, outcome,
       coalesce(reason, '') AS reason, coalesce(rule, '') AS rule,
       coalesce(arguments, '') AS arguments, coalesce(error, '') AS error,
       result_bytes, duration_us, queue_us, approval_us, question_us,
       coalesce(person, '') AS person, coalesce(credential, '') AS credential,
       coalesce(address, '') AS address, coalesce(approved_by, '') AS approved_by, parent,
       nullif(coalesce(cursor, r.id), 0) AS cursor
FROM audit_rows r CROSS JOIN audit_series s ON s.id = r.series;

-- For each stretch of some thousand ids, bounds on its rows' times and cursors. Bounds that
-- nothing has widened yet are the wrong way round, and so match no query.
CREATE TABLE audit_spans (
    first_id     INTEGER PRIMARY KEY,
    last_id      INTEGER NOT NULL DEFAULT 9223372036854775807,
    row_count    INTEGER NOT NULL DEFAULT 0,
    first_ms     INTEGER NOT NULL DEFAULT 9223372036854775807,
    last_ms      INTEGER NOT NULL DEFAULT -9223372036854775807,
    first_cursor INTEGER NOT NULL DEFAULT 9223372036854775807,
    last_cursor  INTEGER NOT NULL DEFAULT -9223372036854775807
);
WITH RECURSIVE stretches (first_id, next_id) AS (
    SELECT 0, (SELECT id FROM audit_rows ORDER BY id LIMIT 1 OFFSET 2048)
    UNION ALL
    SELECT next_id, (SELECT id FROM audit_rows WHERE id >= next_id ORDER BY id LIMIT 1 OFFSET 2048)
    FROM stretches WHERE next_id IS NOT NULL
)
INSERT INTO audit_spans (first_id, last_id)
SELECT first_id, coalesce(next_id - 1, 9223372036854775807) FROM stretches;
UPDATE audit_spans SET (row_count, first_ms, last_ms, first_cursor, last_cursor) = (
    SELECT count(*), min(time_ms), max(time_ms), min(id), max(id)
    FROM audit_rows WHERE id BETWEEN first_id AND last_id
) WHERE EXISTS (SELECT 1 FROM audit_rows);

-- The highest id and cursor outlive their rows, so that neither is ever given twice.
ALTER TABLE audit_progress ADD COLUMN last_id     INTEGER NOT NULL DEFAULT 0;
ALTER TABLE audit_progress ADD COLUMN last_cursor INTEGER NOT NULL DEFAULT 0;
UPDATE audit_progress SET
    (last_id, last_cursor) = (SELECT coalesce(max(id), 0), coalesce(max(id), 0) FROM audit_rows),
    row_bytes = row_bytes + 24 * (SELECT sum(row_count) FROM audit_spans);

-- The time that retention goes by, how far the system's clock is ahead of it, and for how long the
-- hub has seen it so.
CREATE TABLE audit_clock (
    believed_ms INTEGER NOT NULL,
    lead_ms     INTEGER NOT NULL,
    waited_ms   INTEGER NOT NULL
);
INSERT INTO audit_clock (believed_ms, lead_ms, waited_ms)
SELECT coalesce((SELECT time_ms FROM audit_rows ORDER BY id DESC LIMIT 1), unixepoch() * 1000), 0, 0;

-- What each of the home's files said when it was last seen, with no secret in it.
CREATE TABLE outlines (
    file    TEXT PRIMARY KEY,
    outline TEXT NOT NULL
);
