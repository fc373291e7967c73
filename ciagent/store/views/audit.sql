CREATE OR REPLACE VIEW judges AS SELECT judge_id, name AS judge, identity FROM data.judges;

CREATE OR REPLACE VIEW failed_calls AS
SELECT trace_id, judge_id, repeat, arg_max(reason, failed_at) AS reason,
       max(failed_at) AS failed_at, count(*) AS attempts
FROM data.failed_calls ANTI JOIN data.judgments USING (trace_id, judge_id, repeat)
GROUP BY trace_id, judge_id, repeat;

CREATE OR REPLACE VIEW probes AS
SELECT trace_id, kind, original_id, question, answer FROM data.probes;

CREATE OR REPLACE VIEW draws AS SELECT draw_id, trace_id, stratum, drawn, drawn_at FROM data.draws;
