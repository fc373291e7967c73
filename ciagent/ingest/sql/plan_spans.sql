-- Decides what each staged span changes, from keys alone, and inserts those that stand alone.

CREATE TEMP TABLE conflicts (file VARCHAR, line BIGINT, record BIGINT, cause VARCHAR, hint VARCHAR);

-- Where ids are not unique, the first document keeps the id and the others get a suffix.
CREATE TEMP TABLE renamed AS
WITH documents AS (
    SELECT trace_id, document_key, min(seq) AS seq FROM spans_parts
    WHERE document_key IS NOT NULL GROUP BY ALL
), owners AS (
    SELECT trace_id, arg_min(document_key, seq) AS owner FROM (
        SELECT DISTINCT trace_id, document_key, -1 AS seq FROM data.spans
        WHERE document_key IS NOT NULL AND trace_id IN (SELECT trace_id FROM documents)
        UNION ALL FROM documents
    ) GROUP BY ALL
)
SELECT trace_id, document_key, trace_id || '~' || left(document_key, 12) AS new_id
FROM documents JOIN owners USING (trace_id) WHERE document_key <> owner;

-- A span that names only its parent takes the trace of its nearest ancestor that names one.
CREATE TEMP TABLE adopted AS
WITH RECURSIVE strays AS MATERIALIZED (
    SELECT DISTINCT span_id, parent_id FROM spans_parts WHERE trace_by_parent
), up AS (
    SELECT span_id, parent_id AS ancestor, 1 AS distance FROM strays
    UNION ALL
    SELECT up.span_id, parent_id, distance + 1 FROM up JOIN strays ON strays.span_id = ancestor
    WHERE distance < 200
), tops AS (
    SELECT span_id, arg_max(ancestor, distance) AS top FROM up GROUP BY span_id
), homes AS (
    SELECT span_id AS top, trace_id FROM spans_parts WHERE span_id IN (SELECT top FROM tops)
    UNION SELECT span_id, trace_id FROM data.spans WHERE span_id IN (SELECT top FROM tops)
)
SELECT span_id, true AS trace_by_parent, coalesce(min(trace_id), min(top)) AS home
FROM tops LEFT JOIN homes USING (top) GROUP BY span_id;

CREATE OR REPLACE TEMP VIEW staged_spans AS
SELECT s.* EXCLUDE (trace_by_parent, file, line, record)
       REPLACE (coalesce(new_id, home, s.trace_id) AS trace_id, coalesce(position, seq) AS position),
       [digest] AS digests
FROM spans_parts s LEFT JOIN renamed USING (trace_id, document_key)
LEFT JOIN adopted USING (span_id, trace_by_parent);

CREATE TEMP TABLE versions AS
SELECT trace_id, span_id, digest, min(seq) AS seq FROM staged_spans GROUP BY ALL;

CREATE TEMP TABLE stored AS
SELECT trace_id, span_id, digests FROM data.spans SEMI JOIN versions USING (trace_id, span_id);

-- Verdicts belong to an answer's text, so a table's id may not come to mean another answer.
CREATE TEMP TABLE usurpers AS
WITH rivals AS (
    SELECT trace_id, span_id FROM versions LEFT JOIN stored USING (trace_id, span_id)
    GROUP BY ALL
    HAVING count(*) > 1 OR NOT bool_and(digests IS NULL OR list_contains(digests, digest))
), texts AS (
    SELECT trace_id, digest, seq, md5_number(question) AS question, md5_number(answer) AS answer
    FROM staged_spans SEMI JOIN rivals USING (trace_id, span_id) WHERE source = 'table'
    UNION ALL
    SELECT trace_id, NULL, -1, md5_number(question), md5_number(answer)
    FROM data.spans SEMI JOIN rivals USING (trace_id, span_id) WHERE source = 'table'
)
SELECT trace_id, digest, seq FROM texts
QUALIFY answer <> arg_min(answer, seq) OVER (PARTITION BY trace_id)
     OR question <> arg_min(question, seq) OVER (PARTITION BY trace_id);

INSERT INTO conflicts
SELECT file, line, record, 'the id belongs to another question or answer in this dataset',
       'Give each answer its own id (--column id=A+B joins columns), or name another --dataset.'
FROM spans_parts SEMI JOIN usurpers USING (seq);

DELETE FROM versions WHERE seq IN (SELECT seq FROM usurpers);

CREATE OR REPLACE TEMP TABLE span_changes AS
SELECT trace_id, span_id,
       list(seq) FILTER (digests IS NULL OR NOT list_contains(digests, digest)) AS fresh,
       CASE WHEN count(digests) = 0 THEN 'new'
            WHEN fresh IS NULL THEN 'already_stored' ELSE 'updated' END AS change,
       change = 'updated' OR len(fresh) > 1 AS contested
FROM versions LEFT JOIN stored USING (trace_id, span_id) GROUP BY trace_id, span_id;

CREATE OR REPLACE TEMP TABLE trace_changes AS
SELECT trace_id,
       CASE WHEN trace_id NOT IN (SELECT trace_id FROM data.traces) THEN 'new'
            WHEN bool_and(change = 'already_stored') THEN 'already_stored'
            ELSE 'updated' END AS change
FROM span_changes GROUP BY trace_id;

INSERT INTO data.spans BY NAME
SELECT * EXCLUDE (digest, seq) FROM staged_spans
WHERE seq IN (SELECT fresh[1] FROM span_changes WHERE change = 'new' AND NOT contested);
