-- Rebuilds the tree of every trace in `rebuilt`, and marks what counts: each model call once.
-- Texts stay out of these tables, which must fit in memory for millions of spans.

CREATE OR REPLACE TEMP TABLE nodes AS
WITH spans AS MATERIALIZED (
    SELECT s.rowid AS node, trace, span_id, parent_id, source, coalesce(kind, 'other') AS kind,
           coalesce(tool_name, name) AS name, started_at, ended_at, position, session_id, tags,
           error, scope, call_id, model, llm_calls, input_tokens, output_tokens, cache_read_tokens,
           cache_write_tokens, cost_usd, in_totals, has_children, requested_tools, dataset, cluster,
           release, is_damaged, question_is_raw, answer_is_raw, length(context) AS context_length,
           if(question IS NULL, NULL, hash(question)) AS question_hash,
           if(answer IS NULL, NULL, hash(answer)) AS answer_hash,
           if(prompt_documents IS NULL, NULL, hash(prompt_documents)) AS prompt_hash,
           history IS NOT NULL AS has_history,
           reference IS NOT NULL AS has_reference,
           coalesce(input_tokens, output_tokens) IS NOT NULL AS has_usage,
           started_at IS NULL AND kind IS DISTINCT FROM 'trace' AND s.name IS NOT NULL AS untimed
    FROM data.spans s JOIN members m ON m.node = s.rowid
), places AS (
    -- Start order. Times order a trace only if all its steps have one.
    SELECT node,
           row_number() OVER (PARTITION BY trace ORDER BY if(timed, started_at, NULL), position,
                              span_id) AS step,
           row_number() OVER (PARTITION BY trace ORDER BY
                              if(timed, coalesce(ended_at, started_at), NULL),
                              if(timed, started_at, NULL), position, span_id) AS finish
    FROM (SELECT *, trace NOT IN (SELECT trace FROM spans WHERE untimed) AS timed FROM spans)
)
FROM spans JOIN places USING (node);

-- Every span with each of its ancestors. `nested` is true when a tool or an agent lies between
-- them, so that the span is separate work and not a second record of its ancestor.
CREATE OR REPLACE TEMP TABLE lineage AS
WITH RECURSIVE edges AS MATERIALIZED (
    SELECT c.node, p.node AS parent, c.kind, p.kind AS parent_kind
    FROM nodes c JOIN nodes p ON p.trace = c.trace AND p.span_id = c.parent_id
    WHERE c.node <> p.node
), up AS (
    SELECT node, parent AS ancestor, parent_kind AS ancestor_kind, 1 AS distance, false AS nested
    FROM edges
    UNION ALL
    SELECT up.node, parent, parent_kind, distance + 1, nested OR edges.kind IN ('tool', 'agent')
    FROM up JOIN edges ON edges.node = up.ancestor
    WHERE distance < 200 AND parent <> up.node  -- broken ids can form a loop
)
FROM up;

CREATE OR REPLACE TEMP TABLE tree AS
WITH above AS (
    SELECT node, max(distance) AS depth,
           bool_or(ancestor_kind IN ('tool', 'retriever')) AS in_tool,
           bool_or(ancestor_kind IN ('evaluator', 'guardrail')) AS in_review
    FROM lineage GROUP BY node
), below AS (
    SELECT ancestor AS node,
           bool_or(kind = 'llm' AND NOT nested) AS wraps_call,
           bool_or(kind = 'llm' AND NOT nested AND requested_tools IS NOT NULL) AS wraps_requests,
           bool_or(has_usage AND kind IN ('llm', 'agent', 'other', 'chain')
                   AND NOT (nested AND ancestor_kind = 'llm')) AS wraps_usage,
           bool_or(cost_usd IS NOT NULL AND NOT (nested AND ancestor_kind = 'llm')) AS wraps_cost
    FROM lineage JOIN nodes USING (node) GROUP BY ancestor
), whole AS (
    SELECT trace, bool_or(kind = 'llm') AS has_calls,
           bool_or(has_usage AND kind = 'llm') AS calls_have_usage,
           bool_or(has_usage AND kind NOT IN ('trace', 'embedding')) AS steps_have_usage,
           bool_or(cost_usd IS NOT NULL AND kind <> 'trace') AS steps_have_cost
    FROM nodes WHERE in_totals GROUP BY trace
), steps AS (
    SELECT *, kind = 'llm' AND wraps_call IS NOT true AS is_leaf_call
    FROM nodes LEFT JOIN below USING (node)
), calls AS MATERIALIZED (
    SELECT node, trace, span_id, parent_id, kind, scope, call_id, step, started_at, ended_at,
           has_usage, if(kind = 'tool', name, concat(input_tokens, '/', output_tokens)) AS signature,
           question_is_raw IS NULL AND answer_is_raw IS NULL AS has_no_text
    FROM steps WHERE kind = 'tool' OR is_leaf_call
), alike AS (
    SELECT *, (has_no_text, scope, step) AS preference,
           row_number() OVER (PARTITION BY trace, scope, kind, signature ORDER BY step) AS nth
    FROM calls SEMI JOIN (
        SELECT trace, kind, signature FROM calls GROUP BY ALL HAVING count(*) > 1
    ) USING (trace, kind, signature)
), duplicates AS (
    -- Two instrumentations can each record one tool or call: one inside the other, or on separate
    -- branches at the same time. Calls that merely run side by side are paired off one to one.
    SELECT b.node FROM alike a JOIN alike b
      ON b.trace = a.trace AND b.parent_id = a.span_id AND b.signature = a.signature
    WHERE a.kind = 'tool' AND b.kind = 'tool'
    UNION ALL
    SELECT b.node FROM alike a JOIN alike b USING (trace, kind, signature)
    WHERE a.preference < b.preference AND b.started_at < a.ended_at AND a.started_at < b.ended_at
      AND a.parent_id IS DISTINCT FROM b.span_id
      AND coalesce(a.call_id = b.call_id, a.scope <> b.scope AND (a.has_usage OR kind = 'tool'))
    QUALIFY a.call_id = b.call_id OR a.nth = b.nth
         OR count(*) OVER (PARTITION BY a.node, b.scope) = 1
), metered AS MATERIALIZED (
    SELECT node, trace, kind, call_id, finish, started_at, ended_at, input_tokens, output_tokens
    FROM steps WHERE in_totals AND has_usage AND wraps_usage IS NOT true
      AND kind IN ('llm', 'agent') AND node NOT IN (FROM duplicates)
), sums AS (
    -- Some frameworks put the span that sums up their calls beside them, and not around them. It
    -- spans the calls in time, and repeats their total, or the last one's usage, or a response id.
    SELECT a.node FROM metered a JOIN metered c
      ON c.trace = a.trace AND c.started_at >= a.started_at AND c.ended_at <= a.ended_at
    WHERE a.kind = 'agent' AND c.kind = 'llm'
    GROUP BY a.node, a.input_tokens, a.output_tokens
    HAVING bool_or(a.call_id = c.call_id) OR [a.input_tokens, a.output_tokens] IN (
        [sum(c.input_tokens), sum(c.output_tokens)],
        arg_max([c.input_tokens, c.output_tokens], c.finish))
    UNION ALL
    -- The exact total of all other spans is enough for an agent, whose times may be slightly off.
    -- A span marked as a call must also last as long as all the others together.
    SELECT node FROM metered JOIN (
        SELECT trace, sum(input_tokens) AS all_input, sum(output_tokens) AS all_output,
               count(*) AS spans, count_if(kind = 'agent') AS agents, min(started_at) AS first_start,
               max(ended_at) AS last_end, sum(epoch_us(ended_at) - epoch_us(started_at)) AS all_us
        FROM metered GROUP BY trace
    ) USING (trace)
    WHERE 2 * input_tokens = all_input AND 2 * output_tokens = all_output AND if(
        kind = 'agent', agents = 1,
        spans > 2 AND started_at = first_start AND ended_at = last_end AND all_us > 0
        AND 2 * (epoch_us(ended_at) - epoch_us(started_at)) >= all_us)
), counted AS (
    SELECT *, in_totals AND node NOT IN (FROM duplicates UNION ALL FROM sums) AS counts FROM steps
)
SELECT counted.*, coalesce(depth, 0) AS depth, in_tool IS true AS in_tool,
       in_review IS true AS in_review, has_calls IS true AS has_calls,
       in_totals AND in_tool IS NOT true AND in_review IS NOT true AS faces_user,
       counts AND is_leaf_call AS is_call,
       counts AND kind = 'tool' AS is_tool,
       counts AND kind = 'llm' AND wraps_requests IS NOT true AS has_own_requests,
       counts AND has_usage AND wraps_usage IS NOT true AND CASE kind
           WHEN 'llm' THEN true WHEN 'agent' THEN true WHEN 'embedding' THEN false
           WHEN 'trace' THEN NOT steps_have_usage ELSE NOT calls_have_usage END AS usage_counts,
       counts AND cost_usd IS NOT NULL AND wraps_cost IS NOT true
           AND NOT (kind = 'trace' AND steps_have_cost) AS cost_counts
FROM counted LEFT JOIN above USING (node) LEFT JOIN whole USING (trace);

-- Calls whose usage, or whose cost, is recorded on a span around them.
CREATE OR REPLACE TEMP TABLE covered AS
SELECT lineage.node, bool_or(a.usage_counts AND NOT (nested AND kind = 'llm')) AS usage_above,
       bool_or(a.cost_counts AND NOT (nested AND kind = 'llm')) AS cost_above
FROM lineage JOIN tree a ON a.node = ancestor
WHERE a.usage_counts OR a.cost_counts GROUP BY ALL;

-- Usage that the source put no price on. Rates change with the size of long prompts only.
CREATE OR REPLACE TEMP TABLE priced AS
SELECT node, model, started_at::DATE AS day,
       if(input_tokens > 100000, (input_tokens + 999) // 1000 * 1000, 0) AS size
FROM tree LEFT JOIN covered USING (node)
WHERE usage_counts AND cost_usd IS NULL AND cost_above IS NOT true
  AND trace NOT IN (SELECT trace FROM tree WHERE kind = 'trace' AND cost_counts);

CREATE OR REPLACE TEMP TABLE rates (
    model VARCHAR, day DATE, size BIGINT,
    input DOUBLE, output DOUBLE, cache_read DOUBLE, cache_write DOUBLE
);
