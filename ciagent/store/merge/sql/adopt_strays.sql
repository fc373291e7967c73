-- A span that names only its parent takes the trace of its nearest ancestor that names one.
INSERT INTO adopted
WITH RECURSIVE strays AS MATERIALIZED (
    SELECT DISTINCT span_id, parent_id FROM spans_parts WHERE trace_by_parent
), up AS (
    SELECT span_id, parent_id AS ancestor, 1 AS distance FROM strays
    UNION ALL
    SELECT up.span_id, parent_id, distance + 1 FROM up JOIN strays ON strays.span_id = ancestor
    WHERE distance < 200
), tops AS (
    SELECT span_id, arg_max(ancestor, distance) AS top FROM up GROUP BY span_id
), homes AS (
    SELECT span_id AS top, trace_id FROM spans_parts WHERE span_id IN (SELECT top FROM tops)
    UNION SELECT span_id, trace_id FROM data.spans WHERE span_id IN (SELECT top FROM tops)
)
SELECT span_id, true AS trace_by_parent, coalesce(min(trace_id), min(top)) AS home
FROM tops LEFT JOIN homes USING (top) GROUP BY span_id;
