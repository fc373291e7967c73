-- A dataset's attempts form one run.

CREATE TEMP VIEW arriving_attempt_rows AS
SELECT *, 'import:' || dataset AS run_id FROM attempts_parts ANTI JOIN conflicts USING (file, record);

-- An attempt without a run keeps the number that it was stored with, or gets the next free one.
CREATE TEMP TABLE numbered_attempts AS
WITH stored AS (
    SELECT run_id, case_id, trace_ids[1] AS trace_id, run AS stored_run FROM data.attempts
    WHERE run_id IN (SELECT run_id FROM arriving_attempt_rows WHERE run IS NULL)
), taken AS (
    SELECT run_id, case_id, max(try_cast(stored_run AS INTEGER)) AS last_run FROM stored GROUP BY ALL
)
SELECT * EXCLUDE (stored_run, last_run) REPLACE (coalesce(run, stored_run, (coalesce(last_run, 0)
           + dense_rank() OVER (PARTITION BY run_id, case_id, stored_run ORDER BY trace_id)
       )::VARCHAR) AS run)
FROM arriving_attempt_rows LEFT JOIN stored USING (run_id, case_id, trace_id)
LEFT JOIN taken USING (run_id, case_id);

CREATE TEMP TABLE attempt_plan AS
SELECT n.*, CASE WHEN n.status <> coalesce(s.status, first(n.status) OVER tries) THEN 'conflict'
                 WHEN seq <> first(seq) OVER tries THEN 'repeated'
                 WHEN s.status IS NULL THEN 'new' ELSE 'already_stored' END AS change
FROM numbered_attempts n
LEFT JOIN data.attempts s USING (run_id, case_id, run)
WINDOW tries AS (PARTITION BY run_id, case_id, run ORDER BY seq);

CREATE TEMP VIEW attempt_changes AS
SELECT change FROM attempt_plan WHERE change IN ('new', 'already_stored');

CREATE TEMP TABLE run_changes AS
SELECT CASE WHEN run_id NOT IN (SELECT run_id FROM data.runs) THEN 'new'
            WHEN bool_or(change = 'new') THEN 'updated' ELSE 'already_stored' END AS change
FROM attempt_plan GROUP BY run_id;

INSERT INTO conflicts
SELECT file, line, record, 'this case already has another result in this run',
       'Tell the attempts apart (--column run=A+B joins columns), or name another --dataset.'
FROM attempt_plan WHERE change = 'conflict';

INSERT INTO data.attempts BY NAME
SELECT run_id, case_id, run, [trace_id] AS trace_ids, status FROM attempt_plan WHERE change = 'new';

INSERT INTO data.cases BY NAME
SELECT run_id, case_id, case_id AS title,
       (SELECT count(*) FROM data.cases) + row_number() OVER (ORDER BY min(seq)) AS position
FROM attempt_plan ANTI JOIN data.cases USING (run_id, case_id) WHERE change = 'new'
GROUP BY run_id, case_id;

INSERT INTO data.runs (run_id, command, name, mock, started_at, ended_at)
SELECT DISTINCT run_id, 'import', dataset, false, make_timestamp(epoch_us(now())) AS moment, moment
FROM attempt_plan
WHERE run_id NOT IN (SELECT run_id FROM data.runs);
