-- Writes one row for each trace that changed, from its tree and from the spans that were chosen.

-- Traces in which no span has a known kind, though the spans have attributes that are not
-- OpenTelemetry's own. One short attribute is an application's tag, and not a dialect.
CREATE OR REPLACE TEMP TABLE unknown_dialects AS
WITH unknown AS (
    SELECT trace, node FROM tree WHERE trace IN (
        SELECT trace FROM tree GROUP BY trace HAVING bool_and(kind = 'other' AND source = 'otel'))
), own_keys AS (
    SELECT trace, key, split_part(key, '.', 1) AS prefix, strlen(value) > 40 AS is_long
    FROM (SELECT trace, attributes FROM unknown JOIN data.spans ON spans.rowid = node),
         json_each(attributes)
    WHERE prefix NOT IN (
        'asgi', 'aws', 'client', 'cloud', 'code', 'db', 'enduser', 'error', 'exception', 'faas',
        'http', 'internal', 'messaging', 'net', 'network', 'otel', 'peer', 'rpc', 'server',
        'session', 'span', 'thread', 'url', 'user', 'user_agent',
        -- These are understood, and say nothing about a span's kind.
        'gen_ai', 'input', 'output', 'langfuse', 'logfire', 'mlflow', 'openinference', 'traceloop')
)
SELECT trace, array_to_string(list_sort(list(DISTINCT prefix))[:3], ', ') AS unknown_dialect
FROM own_keys GROUP BY trace HAVING count(DISTINCT key) > 1 OR bool_or(is_long);

-- Traces in which a call stopped to use a tool, and did not record which one.
CREATE OR REPLACE TEMP TABLE unnamed_tool_uses AS
WITH calls AS MATERIALIZED (
    SELECT trace, node FROM tree WHERE kind = 'llm' AND answer_is_raw IS NULL
      AND trace NOT IN (SELECT trace FROM tree WHERE is_tool OR requested_tools IS NOT NULL)
), recorded AS MATERIALIZED (
    SELECT rowid AS node, attributes FROM data.spans WHERE rowid IN (SELECT node FROM calls)
)
SELECT DISTINCT trace FROM calls JOIN recorded USING (node)
WHERE regexp_matches(attributes, '(?i)(finish|stop)_?reasons?\\*":[\s\["\\]*(tool|function)');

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
           -- A call that failed used nothing; any other without usage makes the total unknown.
           is_call AND NOT has_usage AND usage_above IS NOT true AND error IS NULL AS lacks_usage
    FROM ranked_steps JOIN chosen USING (trace) LEFT JOIN covered USING (node)
    LEFT JOIN costs USING (node) LEFT JOIN unknown_dialects USING (trace)
)
-- Aggregates skip NULL. That is used here in place of FILTER, which is much slower.
SELECT
    trace, question_node, answer_node, unknown_dialect,
    nullif(first_step > 0, false) AS has_several_runs,
    arg_min(source, in_order(source = 'table', depth, step)) AS source,
    arg_min(session_id, in_order(kind <> 'trace', depth, step)) AS session_id,
    min(started_at) AS started_at,
    (epoch_us(max(ended_at)) - epoch_us(min(started_at))) / 1000 AS duration_ms,

    list_sort(list(span_id) FILTER (
        (answer_rank < 3 AND (step >= first_step OR answer_is_raw IS NULL))
        OR kind = 'evaluator')) AS answer_span_ids,

    bool_and(kind = 'trace') OR (count(*) = 1 AND bool_or(has_children))
        OR unknown_dialect IS NOT NULL AS steps_unknown,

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

    -- What the source gives as the total: the usage of the whole trace, or of its only root.
    arg_min(if(is_root AND in_totals AND has_usage, {'input': input_tokens, 'output': output_tokens},
               NULL), outer_rank) AS stated_tokens,
    max(if(kind = 'trace', cost_usd, NULL)) AS stated_cost,
    count_if(is_root AND in_totals AND kind <> 'trace') <= 1
        OR bool_or(kind = 'trace' AND has_usage) AS has_one_total,
    bool_or(is_damaged AND NOT in_review) AS has_damaged_span,
    bool_or(is_damaged AND NOT in_review AND (kind IN ('tool', 'retriever') OR (
        kind = 'llm' AND question_is_raw IS NULL))) AS lacks_some_context,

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
        context_length = 0, NULL)) AS retrieval_empty
FROM steps GROUP BY trace, question_node, answer_node, unknown_dialect, first_step;

-- The tools that ran, or otherwise those that the model asked for.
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

DELETE FROM data.traces WHERE trace_id IN (SELECT trace_id FROM rebuilt WHERE was_stored);

-- Texts are fetched only for the spans that were chosen.
INSERT INTO data.traces BY NAME
WITH texts AS NOT MATERIALIZED (
    SELECT rowid AS node, question, answer, reference FROM data.spans
), reference_answers AS (
    SELECT trace, min(reference) AS reference
    FROM texts JOIN (FROM ranked_steps WHERE has_reference AND answer_rank < 3) USING (node) GROUP BY trace
)
SELECT trace_id, source, session_id, started_at, duration_ms, q.question, a.answer,
       if(steps_unknown OR trace IN (FROM unnamed_tool_uses), NULL, coalesce(tools, [])) AS tools,
       llm_calls, input_tokens, output_tokens, cost_usd, error, dataset, context, document_marks,
       history, retrieval_empty, reference_answers.reference, cluster, model, tags, release,
       answer_span_ids, tool_span_ids, unknown_dialect, has_several_runs,
       nullif(lacks_some_context
              OR (has_damaged_span AND (q.question IS NULL OR a.answer IS NULL)), false) AS is_damaged,
       CASE WHEN has_one_total AND (stated_tokens.input <> input_tokens
                                    OR stated_tokens.output <> output_tokens)
            THEN format('the source says {:,} input and {:,} output tokens, and the calls add up to '
                        || '{:,} and {:,}', coalesce(stated_tokens.input, 0),
                        coalesce(stated_tokens.output, 0), coalesce(input_tokens, 0)::BIGINT,
                        coalesce(output_tokens, 0)::BIGINT)
            WHEN abs(stated_cost - cost_usd) > 0.02 * stated_cost
            THEN format('the source says ${:.4g}, and the calls add up to ${:.4g}', stated_cost,
                        cost_usd::DOUBLE) END AS total_mismatch
FROM summaries JOIN rebuilt USING (trace) JOIN trace_contexts USING (trace)
LEFT JOIN tool_lists USING (trace) LEFT JOIN reference_answers USING (trace)
LEFT JOIN (SELECT node, question FROM texts SEMI JOIN summaries ON node = question_node) q
       ON q.node = question_node
LEFT JOIN (SELECT node, answer FROM texts SEMI JOIN summaries ON node = answer_node) a
       ON a.node = answer_node;
