-- One row for each trace that changed, from the tree that build_tree.sql marked.

-- Orders as the tuple would, in a fraction of the time. A depth is at most 200.
CREATE OR REPLACE TEMP MACRO in_order(rank, depth, step) AS
    (rank::BIGINT * 256 + depth) * (1::BIGINT << 40) + step;

-- The question is sought around the first model call and the answer around the last: in what
-- the source says of the whole trace, then in the outermost span that has one.
CREATE OR REPLACE TEMP TABLE around AS
WITH anchors AS (
    SELECT trace, arg_min(node, in_order(2 * in_review::INT + in_tool::INT, 0, step)) AS first_call,
           arg_min(node, in_order(2 * in_review::INT + in_tool::INT, 0, -finish)) AS last_call
    FROM tree WHERE is_call GROUP BY trace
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
           CASE WHEN kind = 'trace' THEN 0 WHEN is_root THEN 8 ELSE 12 END AS outerness,
           in_totals AND NOT in_tool AND NOT in_review AS speaks,
           -- A call that failed used nothing; any other without usage makes the total unknown.
           is_call AND NOT has_usage AND usage_above IS NOT true AND error IS NULL AS lacks_usage
    FROM tree LEFT JOIN around USING (node) LEFT JOIN covered USING (node)
    LEFT JOIN costs USING (node)
    JOIN (SELECT trace, bool_or(is_call) AS has_calls FROM tree GROUP BY 1) USING (trace)
)
-- Aggregates pass over NULL. That serves here in place of FILTER, which costs far more.
SELECT
    trace,
    arg_min(source, in_order(source = 'table', depth, step)) AS source,
    arg_min(session_id, in_order(kind <> 'trace', depth, step)) AS session_id,
    min(started_at) AS started_at,
    (epoch_us(max(ended_at)) - epoch_us(min(started_at))) / 1000 AS duration_ms,

    -- A root that is not around the call was cut off from it by a span missing from the export.
    arg_min(if(speaks OR question_rank < 3, node, NULL),
            in_order(32 * question_is_raw::INT + 16 * (question_rank = 3)::INT + outerness
                     + question_rank, depth, step)) AS question_node,
    arg_min(if(answer_rank < 3, node, NULL),
            in_order(16 * answer_is_raw::INT + outerness + answer_rank, depth, -finish))
        AS outer_answer_node,
    -- With no such answer, an inner step's serves unless the last call failed or asked for a tool.
    arg_min(if(answer_is_raw IS NOT NULL AND speaks AND kind <> 'llm', node, NULL),
            in_order(0, depth, -finish)) AS inner_answer_node,
    bool_or(around_last AND (requested_tools IS NOT NULL OR error IS NOT NULL)) AS ends_early,
    coalesce(outer_answer_node, if(ends_early, NULL, inner_answer_node)) AS answer_node,
    list_sort(list(span_id) FILTER (answer_rank < 3 OR kind = 'evaluator')) AS answer_span_ids,

    bool_and(kind = 'trace') OR (count(*) = 1 AND bool_or(has_children)) AS steps_unknown,

    -- No recorded call means none was made only in a trace that shows no sign of a model.
    coalesce(
        sum(if(is_call, coalesce(llm_calls, 1), NULL)),
        if(steps_unknown OR bool_or(kind = 'agent' OR kind = 'tool' OR has_usage
                                    OR answer_is_raw IS NOT NULL), NULL, 0)) AS llm_calls,
    bool_or(lacks_usage) AND NOT bool_or(kind = 'trace' AND usage_counts) AS usage_unknown,
    if(usage_unknown OR bool_or(usage_counts AND input_tokens IS NULL), NULL,
       sum(if(usage_counts, input_tokens, NULL))) AS input_tokens,
    if(usage_unknown OR bool_or(usage_counts AND output_tokens IS NULL), NULL,
       sum(if(usage_counts, output_tokens, NULL))) AS output_tokens,
    if((bool_or(lacks_usage AND NOT cost_counts AND cost_above IS NOT true)
        OR bool_or(needs_price AND list_price IS NULL))
       AND NOT bool_or(kind = 'trace' AND cost_counts), NULL,
       -- Decimals, so that the sum does not depend on the order of adding.
       sum(try_cast(if(cost_counts, cost_usd, list_price) AS DECIMAL(24, 12)))) AS cost_usd,

    -- A step that failed is the run's error only if the run did not get past it.
    coalesce(arg_min(if(answer_rank < 3, error, NULL), in_order(0, depth, step)),
             if(answer_node IS NULL,
                arg_max(if(kind <> 'other' AND in_totals, error, NULL), finish), NULL)) AS error,

    arg_min(dataset, in_order(kind <> 'trace', 0, step)) AS dataset,
    arg_min(cluster, step) AS cluster,
    arg_min(release, in_order(kind <> 'trace', depth, step)) AS release,
    arg_min(if(kind <> 'embedding', model, NULL),
            in_order(CASE WHEN is_call AND around_last THEN 0 WHEN is_call THEN 1 ELSE 2 END,
                     0, -finish)) AS model,
    list_sort(list_distinct(flatten(list(tags) FILTER (tags IS NOT NULL AND answer_rank < 3))))
        AS tags,
    bool_and(if(kind = 'trace' OR kind = 'retriever' OR (is_tool AND regexp_matches(
        name, 'search|retriev|knowledge|(^|[^a-z])(kb|rag|docs?|faq)([^a-z]|$)', 'i')),
        found_nothing, NULL)) AS retrieval_empty
FROM steps GROUP BY trace;

-- The tools that ran, or failing that those that were asked for.
CREATE OR REPLACE TEMP TABLE tool_lists AS
WITH uses AS (
    SELECT trace, list_sort(list({'step': step, 'span_id': span_id,
                                  'names': if(is_tool, [name], requested_tools)})) AS entries
    FROM tree
    WHERE is_tool OR (has_own_requests AND requested_tools IS NOT NULL
                      AND trace NOT IN (SELECT trace FROM tree WHERE is_tool))
    GROUP BY trace
)
SELECT trace, flatten([entry.names FOR entry IN entries]) AS tools,
       [entry.span_id FOR entry IN entries] AS tool_span_ids
FROM uses;

-- What the source says was retrieved; else what tools returned; else what the last call was told
-- they had returned.
CREATE OR REPLACE TEMP TABLE context_nodes AS
WITH ranked AS MATERIALIZED (
    SELECT trace, node, step,
           CASE WHEN kind = 'trace' THEN in_order(0, 0, 0)
                WHEN in_totals AND (is_tool OR kind = 'retriever') THEN in_order(1, 0, 0)
                WHEN in_totals AND kind = 'llm' THEN in_order(2, 0, -finish) END AS rank
    FROM tree WHERE found_nothing IS NOT NULL
)
SELECT trace, node, step
FROM ranked SEMI JOIN (SELECT trace, min(rank) AS rank FROM ranked GROUP BY 1) USING (trace, rank);

DELETE FROM data.traces WHERE trace_id IN (SELECT trace_id FROM rebuilt WHERE was_stored);

-- Texts are fetched only for the spans that were chosen.
INSERT INTO data.traces BY NAME
WITH texts AS NOT MATERIALIZED (
    SELECT rowid AS node, question, answer, context, reference FROM data.spans
), contexts AS (
    SELECT trace, coalesce(string_agg(nullif(context, ''), e'\n\n' ORDER BY step), '') AS context
    FROM texts JOIN context_nodes USING (node) GROUP BY trace
), known_good AS (
    SELECT trace, min(reference) AS reference
    FROM texts JOIN (FROM nodes WHERE has_reference) USING (node) GROUP BY trace
)
SELECT trace_id, source, session_id, started_at, duration_ms, q.question, a.answer,
       if(steps_unknown, NULL, coalesce(tools, [])) AS tools, llm_calls, input_tokens, output_tokens, cost_usd, error, dataset, contexts.context,
       retrieval_empty, known_good.reference, cluster, model, tags, answer_span_ids, tool_span_ids, release
FROM summaries JOIN rebuilt USING (trace) LEFT JOIN tool_lists USING (trace)
LEFT JOIN (SELECT node, question FROM texts SEMI JOIN summaries ON node = question_node) q
       ON q.node = question_node
LEFT JOIN (SELECT node, answer FROM texts SEMI JOIN summaries ON node = answer_node) a
       ON a.node = answer_node
LEFT JOIN contexts USING (trace) LEFT JOIN known_good USING (trace);
