-- Decides what each staged span changes, and inserts the new spans that have only one record.

CREATE OR REPLACE TEMP VIEW fresh AS
SELECT trace_id, span_id, seq FROM versions LEFT JOIN stored USING (trace_id, span_id)
WHERE list_contains(digests, digest) IS NOT true;

CREATE OR REPLACE TEMP TABLE span_changes AS
SELECT trace_id, span_id, min(seq) AS seq,
       CASE WHEN count(digests) = 0 THEN 'new'
            WHEN bool_and(list_contains(digests, digest)) THEN 'already_stored'
            ELSE 'updated' END AS change,
       change = 'updated' OR (change = 'new' AND count(*) > 1) AS contested
FROM versions LEFT JOIN stored USING (trace_id, span_id) GROUP BY trace_id, span_id;

INSERT INTO data.spans BY NAME
SELECT * EXCLUDE (digest, seq) FROM staged_spans
WHERE seq IN (SELECT seq FROM span_changes WHERE change = 'new' AND NOT contested);
