-- One row for each trace that changed, from the tree that build_tree.sql marked.

-- The question is sought around the first model call and the answer around the last: in what
-- the source says of the whole trace, then in the outermost span that has one.
CREATE OR REPLACE TEMP TABLE around AS
WITH anchors AS (
    SELECT trace_id, arg_min(node, (in_review, in_tool, step)) AS first_call,
           arg_max(node, (NOT in_review, NOT in_tool, finish)) AS last_call
    FROM tree WHERE is_call GROUP BY trace_id
), ends AS (
    SELECT first_call AS node, true AS first, false AS last FROM anchors
    UNION ALL SELECT last_call, false, true FROM anchors
)
SELECT node, bool_or(first) AS around_first, bool_or(last) AS around_last FROM (
    FROM ends UNION ALL SELECT ancestor, first, last FROM ends JOIN lineage USING (node)
) GROUP BY node;

CREATE OR REPLACE TEMP TABLE summaries AS
WITH costs AS (
    SELECT node,
           (input_tokens - least(input_tokens, coalesce(cache_read_tokens, 0)
                                               + coalesce(cache_write_tokens, 0))) * rates.input
           + coalesce(cache_read_tokens, 0) * cache_read
           + coalesce(cache_write_tokens, 0) * cache_write
           + output_tokens * rates.output AS list_price,
           true AS needs_price
    FROM priced JOIN nodes USING (node)
    LEFT JOIN rates ON rates.model = priced.model AND rates.size = priced.size
                   AND rates.day IS NOT DISTINCT FROM priced.day
), steps AS (
    SELECT *,
           kind = 'trace' OR (parent_id IS NULL AND kind IN ('agent', 'chain', 'other')
                              AND name IS NOT NULL) AS is_root,
           CASE WHEN kind = 'trace' THEN 0
                WHEN around_first OR (is_root AND NOT has_calls) THEN 1
                WHEN is_root THEN 2 ELSE 3 END AS question_rank,
           CASE WHEN kind = 'trace' THEN 0
                WHEN around_last OR (is_root AND NOT has_calls) THEN 1
                WHEN is_root THEN 2 ELSE 3 END AS answer_rank,
           in_totals AND NOT in_tool AND NOT in_review AS speaks,
           -- A call that failed used nothing; any other without usage makes the total unknown.
           is_call AND NOT has_usage AND usage_above IS NOT true AND error IS NULL AS lacks_usage
    FROM tree LEFT JOIN around USING (node) LEFT JOIN covered USING (node)
    LEFT JOIN costs USING (node)
    JOIN (SELECT trace_id, bool_or(is_call) AS has_calls FROM tree GROUP BY 1) USING (trace_id)
)
SELECT
    trace_id,
    arg_min(source, (source = 'table', depth, step)) AS source,
    arg_min(session_id, (kind <> 'trace', depth, step)) AS session_id,
    min(started_at) AS started_at,
    (epoch_us(max(ended_at)) - epoch_us(min(started_at))) / 1000 AS duration_ms,

    -- A root that is not around the call was cut off from it by a span missing from the export.
    arg_min(node, (question_is_raw, question_rank = 3, kind <> 'trace', NOT is_root,
                   question_rank, depth, step))
        FILTER (question_is_raw IS NOT NULL AND (speaks OR question_rank < 3)) AS question_node,
    arg_min(node, (answer_is_raw, kind <> 'trace', NOT is_root, answer_rank, depth, -finish))
        FILTER (answer_is_raw IS NOT NULL AND answer_rank < 3) AS outer_answer_node,
    -- With no such answer, an inner step's serves unless the last call failed or asked for a tool.
    arg_min(node, (depth, -finish))
        FILTER (answer_is_raw IS NOT NULL AND speaks AND kind <> 'llm') AS inner_answer_node,
    bool_or(around_last AND (requested_tools IS NOT NULL OR error IS NOT NULL)) AS ends_early,
    coalesce(outer_answer_node, if(ends_early, NULL, inner_answer_node)) AS answer_node,
    list(span_id) FILTER (answer_rank < 3 OR kind = 'evaluator') AS answer_span_ids,

    bool_and(kind = 'trace') OR (count(*) = 1 AND bool_or(has_children)) AS steps_unknown,
    list({'step': step, 'names': [name], 'span_id': span_id}) FILTER (is_tool) AS executed,
    list({'step': step, 'names': requested_tools, 'span_id': span_id})
        FILTER (has_own_requests AND requested_tools IS NOT NULL) AS requested,
    if(steps_unknown, NULL,
       flatten([entry.names FOR entry IN list_sort(coalesce(executed, requested, []))])) AS tools,
    [entry.span_id FOR entry IN list_sort(coalesce(executed, requested))] AS tool_span_ids,

    -- No recorded call means none was made only in a trace that shows no sign of a model.
    coalesce(
        sum(coalesce(llm_calls, 1)) FILTER (is_call),
        if(steps_unknown OR bool_or(kind IN ('agent', 'tool') OR has_usage
                                    OR answer_is_raw IS NOT NULL), NULL, 0)) AS llm_calls,
    bool_or(lacks_usage) AND NOT bool_or(kind = 'trace' AND usage_counts) AS usage_unknown,
    if(usage_unknown OR bool_or(usage_counts AND input_tokens IS NULL), NULL,
       sum(input_tokens) FILTER (usage_counts)) AS input_tokens,
    if(usage_unknown OR bool_or(usage_counts AND output_tokens IS NULL), NULL,
       sum(output_tokens) FILTER (usage_counts)) AS output_tokens,
    if((bool_or(lacks_usage AND NOT cost_counts AND cost_above IS NOT true)
        OR bool_or(needs_price AND list_price IS NULL))
       AND NOT bool_or(kind = 'trace' AND cost_counts), NULL,
       -- Decimals, so that the sum does not depend on the order of adding.
       sum(try_cast(if(cost_counts, cost_usd, list_price) AS DECIMAL(24, 12)))) AS cost_usd,

    -- A step that failed is the run's error only if the run did not get past it.
    coalesce(arg_min(error, (depth, step)) FILTER (answer_rank < 3),
             if(answer_node IS NULL,
                arg_max(error, finish) FILTER (kind <> 'other' AND in_totals), NULL)) AS error,

    arg_min(dataset, (kind <> 'trace', step)) AS dataset,
    arg_min(cluster, step) AS cluster,
    arg_min(model, (NOT (is_call AND around_last IS true), NOT is_call, -finish))
        FILTER (kind <> 'embedding') AS model,
    list_sort(list_distinct(flatten(list(tags) FILTER (tags IS NOT NULL AND answer_rank < 3))))
        AS tags,
    -- What tools returned, or failing that what the last call was told they had returned.
    coalesce(
        list(node) FILTER (kind = 'trace' AND found_nothing IS NOT NULL),
        list(node) FILTER ((is_tool OR kind = 'retriever') AND found_nothing IS NOT NULL
                           AND in_totals),
        [arg_max(node, finish) FILTER (kind = 'llm' AND found_nothing IS NOT NULL AND in_totals)]
    ) AS context_nodes,
    bool_and(found_nothing) FILTER (
        kind IN ('trace', 'retriever')
        OR (is_tool AND regexp_matches(name, 'search|retriev|knowledge|(^|[^a-z])(kb|rag|docs?|faq)([^a-z]|$)', 'i'))
    ) AS retrieval_empty
FROM steps GROUP BY trace_id;

DELETE FROM data.traces WHERE trace_id IN (SELECT trace_id FROM summaries);

-- Texts are fetched only for the spans that were chosen.
INSERT INTO data.traces BY NAME
WITH texts AS NOT MATERIALIZED (
    SELECT node, question, answer, context, reference, trace_id FROM changed_spans
), contexts AS (
    SELECT chosen.trace_id,
           coalesce(string_agg(nullif(context, ''), e'\n\n' ORDER BY step), '') AS context
    FROM (SELECT trace_id, unnest(context_nodes) AS node FROM summaries) chosen
    JOIN nodes USING (node) JOIN texts USING (node) GROUP BY ALL
), known_good AS (
    SELECT trace_id, min(reference) AS reference FROM texts WHERE reference IS NOT NULL GROUP BY 1
)
SELECT s.trace_id, source, session_id, started_at, duration_ms, q.question, a.answer, tools,
       llm_calls, input_tokens, output_tokens, cost_usd, error, dataset, contexts.context,
       retrieval_empty, known_good.reference, cluster, model, tags, answer_span_ids, tool_span_ids
FROM summaries s
LEFT JOIN (SELECT node, question FROM texts SEMI JOIN summaries ON node = question_node) q
       ON q.node = question_node
LEFT JOIN (SELECT node, answer FROM texts SEMI JOIN summaries ON node = answer_node) a
       ON a.node = answer_node
LEFT JOIN contexts USING (trace_id) LEFT JOIN known_good USING (trace_id);
