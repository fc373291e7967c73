-- Merges one batch of the spans that have several records: a post and its patch, a span and its
-- log records, an export made while the span was open and one made later.

CREATE OR REPLACE TEMP TABLE share AS
SELECT trace_id, span_id FROM span_changes
WHERE contested AND hash(trace_id) % {shares} = {share};

CREATE OR REPLACE TEMP TABLE merged AS
WITH records AS (
    SELECT *, -1 AS seq FROM data.spans SEMI JOIN share USING (trace_id, span_id)
    UNION ALL BY NAME
    FROM staged_spans WHERE seq IN (SELECT seq FROM fresh SEMI JOIN share USING (trace_id, span_id))
), grouped AS (
    SELECT trace_id, span_id, {latest}, min(position) AS position,
           list(attributes ORDER BY rank) FILTER (attributes IS NOT NULL) AS attributes,
           flatten(list(events ORDER BY rank)) AS events,
           flatten(list(digests ORDER BY seq)) AS digests
    FROM (SELECT *, seq + if(ended_at IS NULL, 0, 1::BIGINT << 62) AS rank FROM records)
    GROUP BY trace_id, span_id
)
SELECT * REPLACE (
    list_reduce(attributes, lambda older, newer: json_merge_patch(older, newer)::VARCHAR)
        AS attributes,
    nullif(list_filter(events, lambda event, place: list_position(events, event) = place), [])
        AS events,
    list_filter(digests, lambda digest, place: list_position(digests, digest) = place) AS digests
) FROM grouped;

DELETE FROM data.spans USING share
WHERE spans.trace_id = share.trace_id AND spans.span_id = share.span_id;

INSERT INTO data.spans BY NAME FROM merged;
