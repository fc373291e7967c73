-- Without ids, a span's parent is the shortest span around it. Calls that run side by side may
-- enclose each other too, so a call only encloses another record of the same call.
UPDATE data.spans SET parent_id = enclosed.parent_id FROM (
    WITH timed AS (
        SELECT trace_id, span_id, kind, name, started_at, ended_at, input_tokens, output_tokens,
               (ended_at - started_at, position) AS size
        FROM data.spans SEMI JOIN rebuilt USING (trace_id) WHERE parent_by_time
    )
    SELECT c.trace_id, c.span_id, arg_min(p.span_id, p.size) AS parent_id
    FROM timed c JOIN timed p ON p.trace_id = c.trace_id AND p.size > c.size
         AND p.started_at <= c.started_at AND p.ended_at >= c.ended_at
    WHERE p.kind IS NULL OR p.kind IS DISTINCT FROM c.kind OR p.kind IN ('agent', 'chain')
       OR (p.kind = 'llm' AND p.name <> c.name
           AND (p.input_tokens = c.input_tokens AND p.output_tokens = c.output_tokens) IS NOT false)
    GROUP BY ALL
) enclosed
WHERE spans.trace_id = enclosed.trace_id AND spans.span_id = enclosed.span_id;
