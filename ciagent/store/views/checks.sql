-- An outcome is stale if the answer has changed since it was checked.
CREATE OR REPLACE VIEW outcomes AS
SELECT o.trace_id, run_id, case_id, run, origin, layer, check_name, by_judge, status, reason, cause,
       expected, found, o.source,
       t.trace_id IS NOT NULL AND data.is_stale(o.answer_hash, t.answer) AS stale
FROM data.outcomes o LEFT JOIN data.traces t USING (trace_id);

CREATE OR REPLACE VIEW facts AS SELECT kb, path, line, kind, value, about, passage FROM data.facts;

-- Ranks screened answers for review. A higher score is more suspect.
CREATE OR REPLACE VIEW risk AS
SELECT trace_id, risk AS score
FROM data.screened s JOIN data.traces t USING (trace_id)
WHERE risk IS NOT NULL AND s.answer_hash = md5(t.answer);
