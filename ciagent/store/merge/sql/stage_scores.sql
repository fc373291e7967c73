-- The arriving scores, each with the trace that it belongs to.

CREATE TEMP TABLE rejected_records AS SELECT file, record FROM conflicts;

CREATE TEMP VIEW scores_with_steps AS
WITH calls AS (
    SELECT call_id, min({'trace_id': trace_id, 'span_id': span_id}) AS call FROM data.spans
    WHERE call_id IN (SELECT call_id FROM scores_parts) GROUP BY call_id
    -- A label from a sheet names its answer by the id that `sheet_id` in Python gives it.
    UNION ALL
    SELECT DISTINCT 'answer-' || left(sha256(trace_id), 12), {'trace_id': trace_id, 'span_id': NULL}
    FROM data.draws SEMI JOIN data.traces USING (trace_id) WHERE drawn
)
SELECT s.* REPLACE (coalesce(call.trace_id, trace_id) AS trace_id,
                    coalesce(call.span_id, span_id) AS span_id)
FROM scores_parts s LEFT JOIN calls USING (call_id);

INSERT INTO conflicts
SELECT file, line, record,
       if(is_from_sheet, 'the row is from a sheet, and no answer of this store was drawn for it',
          'the score is about a model call or trace that is not in the store'),
       if(is_from_sheet, 'Import it into the store that it was drawn from, or pass it to --labels.',
          'Import the spans first, and then this file again.')
FROM (SELECT *, human AND starts_with(call_id, 'answer-') AS is_from_sheet FROM scores_with_steps)
WHERE coalesce(trace_id, span_id, session_id) IS NULL;

-- A score that names only a step belongs to that step's trace. A step that is not stored yet is
-- assumed to be a root, whose id is also its trace's id.
CREATE TEMP TABLE staged_scores AS
WITH owners AS (
    SELECT span_id, min(trace_id) AS owner FROM data.spans
    WHERE span_id IN (SELECT span_id FROM scores_parts WHERE trace_id IS NULL) GROUP BY 1
), placed AS (
    SELECT s.* REPLACE (coalesce('session:' || session_id, trace_id, owner, span_id) AS trace_id,
                        nullif(span_id, coalesce(trace_id, owner, span_id)) AS span_id,
                        from_json(scale, '{"kind": "VARCHAR", "low": "DOUBLE", "high": "DOUBLE",
                            "pass_at": "DOUBLE", "lower_is_better": "BOOLEAN",
                            "pass_values": "VARCHAR[]", "assumed": "BOOLEAN"}') AS scale)
    FROM scores_with_steps s LEFT JOIN owners USING (span_id)
    ANTI JOIN rejected_records USING (file, record)
    WHERE coalesce(trace_id, span_id, session_id) IS NOT NULL
)
SELECT placed.*, repeat IS NOT NULL AS repeat_given,
       t.trace_id IS NULL AND placed.session_id IS NULL AS lacks_trace,
       if(placed.session_id IS NULL AND t.answer IS NULL AND t.source IS DISTINCT FROM 'table',
          '', NULL) AS answer_hash
FROM placed LEFT JOIN data.traces t USING (trace_id);

-- A table's row that holds the answer's text shows which text its verdict and label belong to.
CREATE TEMP VIEW rows_with_answers AS
SELECT DISTINCT file, record FROM spans_parts WHERE source = 'table' AND answer IS NOT NULL;
