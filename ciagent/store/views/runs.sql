CREATE OR REPLACE VIEW runs AS SELECT run_id, command, name, started_at, ended_at FROM data.runs;

CREATE OR REPLACE VIEW attempts AS
SELECT run_id, case_id, run, trace_id, status FROM data.attempts;
