-- How each case of a run went, and the class that this gives its failures.
CREATE OR REPLACE VIEW data.triage AS
SELECT run_id, case_id, flip_source, flip_reason, verdicts,
       CASE WHEN flip_source = 'infra-error' THEN 'held-infra'
            WHEN flip_source IN ('agent-variance', 'retrieval-variance') THEN 'flaky-agent'
            WHEN flip_source IS NOT NULL THEN 'held'
            WHEN failures > 1 THEN 'consistent'
            ELSE 'unverified' END AS classification
FROM data.cases JOIN (
    SELECT run_id, case_id, count(*) FILTER (status = 'fail') AS failures,
           list(CASE WHEN status IN ('pass', 'warn') THEN true WHEN status = 'fail' THEN false END
                ORDER BY len(run), run) AS verdicts
    FROM data.attempts GROUP BY run_id, case_id
) USING (run_id, case_id);

-- Every failing live attempt, and every error that made its case flip.
CREATE OR REPLACE VIEW data.failures AS
WITH named AS (
    SELECT *, [coalesce(nullif(trim(regexp_replace(lower(text), '[^a-z0-9]+', '-', 'g')[:40], '-'),
                               ''), 'unnamed') FOR text IN [name, title]] AS slugs
    FROM data.attempts JOIN data.cases USING (run_id, case_id) JOIN data.runs USING (run_id)
    WHERE command IN ('test', 'simulate') AND NOT mock AND rescored_from IS NULL
      AND len(trace_ids) > 0 AND (status = 'fail' OR (status = 'error' AND flip_source IS NOT NULL))
), reasons AS (
    SELECT run_id, case_id, run, status, arg_min(reason, position) AS reason
    FROM data.outcomes WHERE status IN ('fail', 'error') GROUP BY ALL
)
SELECT concat(slugs[1], '/', slugs[2], '/', strftime(started_at, '%Y%m%dT%H%M%S'), '-',
              md5(concat_ws(chr(0), run_id, case_id, run))[:8]) AS stage_id,
       name AS agent, slugs[2] AS scenario_id, title, command AS source, started_at AS staged_at,
       run_id, case_id, run, status, coalesce(reason, fault) AS failure_summary, trace_ids
FROM named LEFT JOIN reasons USING (run_id, case_id, run, status);

-- The failures that wait to be promoted or dropped.
CREATE OR REPLACE VIEW staged AS
SELECT f.*, t.classification, t.verdicts, t.flip_source, t.flip_reason
FROM data.failures f
LEFT JOIN (
    SELECT stage_id, arg_max(verified_by, marked_at) AS verified_by, bool_or(mark <> 'verified') AS gone
    FROM data.stage_marks GROUP BY stage_id
) USING (stage_id)
JOIN data.triage t ON t.case_id = f.case_id AND t.run_id = coalesce(verified_by, f.run_id)
WHERE gone IS NOT TRUE;
