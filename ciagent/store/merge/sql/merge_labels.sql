-- A rater's latest word stands. The arriving rows have the columns of data.labels.
CREATE OR REPLACE TEMP TABLE {changes} AS
SELECT a.*, s.rowid AS stored_row,
       CASE WHEN s.rowid IS NULL THEN 'new'
            WHEN (a.label, a.score) IS NOT DISTINCT FROM (s.label, s.score)
                 OR a.labelled_at < s.labelled_at THEN 'already_stored'
            ELSE 'updated' END AS change
FROM {arriving} a LEFT JOIN data.labels s
  ON s.trace_id = a.trace_id AND s.name = a.name AND s.span_id IS NOT DISTINCT FROM a.span_id
 AND s.rater IS NOT DISTINCT FROM a.rater;

DELETE FROM data.labels
WHERE rowid IN (SELECT stored_row FROM {changes} WHERE change = 'updated');

INSERT INTO data.labels BY NAME
SELECT * EXCLUDE (stored_row, change) FROM {changes} WHERE change <> 'already_stored';
