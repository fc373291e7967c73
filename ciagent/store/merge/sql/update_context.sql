-- Gives stored traces their context, history and release, and changes nothing else in them.
UPDATE data.traces
SET context = found.context, document_marks = found.document_marks, history = found.history,
    release = found.release
FROM (
    FROM trace_contexts JOIN rebuilt USING (trace) JOIN (
        SELECT trace, arg_min(release, in_order(kind <> 'trace', depth, step)) AS release
        FROM tree GROUP BY trace
    ) USING (trace)
) found
WHERE traces.trace_id = found.trace_id;
