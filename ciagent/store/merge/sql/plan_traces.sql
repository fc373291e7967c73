-- Decides for each trace whether it is new, updated or already stored.
CREATE OR REPLACE TEMP TABLE trace_changes AS
SELECT trace_id, count(*) AS spans,
       CASE WHEN trace_id NOT IN (FROM known) THEN 'new'
            WHEN bool_and(change = 'already_stored') THEN 'already_stored'
            ELSE 'updated' END AS change,
       min(seq) AS seq
FROM span_changes GROUP BY trace_id;

INSERT INTO imported_traces SELECT trace_id FROM trace_changes;
