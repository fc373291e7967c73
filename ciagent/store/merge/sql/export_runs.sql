-- What an export's runs and attempts change. store/merge/exports.py adds their rows.

CREATE OR REPLACE TEMP TABLE exported_run_changes AS
SELECT run_id, CASE WHEN s.started_at IS NULL THEN 'new'
                    WHEN s.ended_at IS NULL AND a.ended_at IS NOT NULL THEN 'updated'
                    ELSE 'already_stored' END AS change
FROM arriving_runs a LEFT JOIN data.runs s USING (run_id);

-- A run that the store has as interrupted, and the export as finished, is replaced whole.
CREATE OR REPLACE TEMP VIEW finished_since AS
SELECT run_id FROM exported_run_changes WHERE change = 'updated';

CREATE OR REPLACE TEMP TABLE exported_attempt_changes AS
SELECT case_id, CASE WHEN s.trace_ids IS NULL THEN 'new'
                     WHEN run_id IN (FROM finished_since) THEN 'updated'
                     WHEN a.status <> s.status THEN 'conflict'
                     ELSE 'already_stored' END AS change
FROM arriving_attempts a LEFT JOIN data.attempts s USING (run_id, case_id, run);

INSERT INTO disputes
SELECT 'the store has another result for this case in this run',
       'In each shard, import the attempts under a --dataset or a `run` of their own.', case_id
FROM exported_attempt_changes WHERE change = 'conflict';
