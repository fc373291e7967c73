-- Another tool's assertions become check outcomes. They replace those imported for the answer before.
CREATE TEMP TABLE staged_checks AS
FROM checks_parts ANTI JOIN conflicts USING (file, record)
QUALIFY row_number() OVER (PARTITION BY trace_id, position ORDER BY seq) = 1;

CREATE TEMP TABLE check_changes AS
SELECT CASE WHEN s.status IS NULL THEN 'new' WHEN s.status = n.status THEN 'already_stored'
            ELSE 'updated' END AS change
FROM staged_checks n
LEFT JOIN (FROM data.outcomes WHERE origin = 'import') s USING (trace_id, position);

DELETE FROM data.outcomes
WHERE origin = 'import' AND trace_id IN (SELECT trace_id FROM staged_checks);

INSERT INTO data.outcomes BY NAME
SELECT trace_id, position, check_name, status, reason, expected, 'import' AS origin,
       layer, false AS by_judge
FROM staged_checks;
