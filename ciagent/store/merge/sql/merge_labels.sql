-- A rater's latest label replaces the stored one. The arriving rows have the columns of
-- data.labels, and `rates_current_text`. The same label imported again does not end staleness.
CREATE OR REPLACE TEMP TABLE {changes} AS
WITH compared AS (
    SELECT a.*, s.rowid AS stored_row, s.answer_hash AS stored_hash,
           a.labelled_at < s.labelled_at AS is_older,
           rates_current_text OR a.labelled_at > s.labelled_at AS is_new_rating,
           coalesce(a.score = s.score, a.category = s.category, a.label = s.label) AS same_value,
           (a.label, a.score, a.category, a.scale)
               IS DISTINCT FROM (s.label, s.score, s.category, s.scale)
           OR (a.reason IS NOT NULL AND a.reason IS DISTINCT FROM s.reason) AS differs
    FROM {arriving} a LEFT JOIN data.labels s
      ON s.trace_id = a.trace_id AND s.name = a.name AND s.span_id IS NOT DISTINCT FROM a.span_id
     AND s.rater IS NOT DISTINCT FROM a.rater AND s.criterion IS NOT DISTINCT FROM a.criterion
)
SELECT * EXCLUDE (stored_hash, is_older, is_new_rating, same_value, differs, rates_current_text)
         REPLACE (if(same_value AND is_new_rating IS NOT true, stored_hash, answer_hash)
                  AS answer_hash),
       CASE WHEN stored_row IS NULL THEN 'new'
            WHEN is_older THEN 'already_stored'
            WHEN differs OR (is_new_rating AND stored_hash <> '') THEN 'updated'
            ELSE 'already_stored' END AS change
FROM compared;

DELETE FROM data.labels
WHERE rowid IN (SELECT stored_row FROM {changes} WHERE change = 'updated');

INSERT INTO data.labels BY NAME
SELECT * EXCLUDE (stored_row, change) FROM {changes} WHERE change <> 'already_stored';
