-- Runs before new spans can change a stored answer. Each judgment, label and check outcome on such
-- an answer gets the hash of today's text, so that the views can tell when it has become stale.

CREATE OR REPLACE TEMP TABLE changing_answers AS
SELECT trace_id, md5(answer) AS hash FROM data.traces
SEMI JOIN (FROM span_changes WHERE change <> 'already_stored') USING (trace_id)
WHERE answer IS NOT NULL;

UPDATE data.judgments t SET answer_hash = hash FROM changing_answers a
WHERE t.trace_id = a.trace_id AND answer_hash IS NULL;

UPDATE data.labels t SET answer_hash = hash FROM changing_answers a
WHERE t.trace_id = a.trace_id AND answer_hash IS NULL;

UPDATE data.outcomes t SET answer_hash = hash FROM changing_answers a
WHERE t.trace_id = a.trace_id AND answer_hash IS NULL;
