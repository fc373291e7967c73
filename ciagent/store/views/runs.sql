CREATE OR REPLACE VIEW runs AS
SELECT run_id, command, name, mock, started_at, ended_at, runs, rescored_from FROM data.runs;

CREATE OR REPLACE VIEW cases AS
SELECT run_id, case_id, title, tags, verdict, flip_source, flip_reason, flip_confirmed, definition,
       xfail
FROM data.cases;

CREATE OR REPLACE VIEW attempts AS
SELECT run_id, case_id, run, trace_ids[-1] AS trace_id, status, fault_kind, fault, ended_by,
       trace_ids
FROM data.attempts;
