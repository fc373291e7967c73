-- Where ids are not unique, the first document keeps the id and the others get a suffix.
INSERT INTO renamed
WITH documents AS (
    SELECT trace_id, document_key, min(seq) AS seq FROM spans_parts
    WHERE document_key IS NOT NULL GROUP BY ALL
), owners AS (
    SELECT trace_id, arg_min(document_key, seq) AS owner FROM (
        SELECT DISTINCT trace_id, document_key, -1 AS seq FROM data.spans
        WHERE document_key IS NOT NULL AND trace_id IN (SELECT trace_id FROM documents)
        UNION ALL FROM documents
    ) GROUP BY ALL
)
SELECT trace_id, document_key, trace_id || '~' || left(document_key, 12) AS new_id
FROM documents JOIN owners USING (trace_id) WHERE document_key <> owner;
