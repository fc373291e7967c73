CREATE OR REPLACE VIEW judges AS SELECT judge_id, name AS judge, identity FROM data.judges;

CREATE OR REPLACE VIEW failed_calls AS
SELECT trace_id, judge_id, repeat, arg_max(reason, failed_at) AS reason,
       max(failed_at) AS failed_at, count(*) AS attempts, span_id, swapped
FROM data.failed_calls f ANTI JOIN data.judgments j
  ON f.trace_id = j.trace_id AND f.judge_id = j.judge_id AND f.repeat = j.repeat
 AND f.span_id IS NOT DISTINCT FROM j.span_id AND f.swapped IS NOT DISTINCT FROM j.swapped
GROUP BY trace_id, judge_id, repeat, span_id, swapped;

CREATE OR REPLACE VIEW probes AS
SELECT trace_id, kind, original_id, question, answer FROM data.probes;

CREATE OR REPLACE VIEW draws AS SELECT draw_id, trace_id, stratum, drawn, drawn_at FROM data.draws;

CREATE OR REPLACE VIEW audits AS
SELECT audit_id, audited_at, judge, verdict, source, answers, judges, scope, report::JSON AS report
FROM data.audits;
