-- Chooses the spans that hold each trace's question and answer. Follows build_tree.sql.

-- One number that sorts as the tuple would, in a fraction of the time. A depth is at most 200.
CREATE OR REPLACE TEMP MACRO in_order(rank, depth, step) AS
    (rank::BIGINT * 256 + depth) * (1::BIGINT << 40) + step;

-- The first and the last model call of each trace, and the spans around them.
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

-- The question is looked for around the first model call, and the answer around the last: first
-- in what the source says of the whole trace, then in the outermost span that has one.
CREATE OR REPLACE TEMP VIEW ranked_steps AS
SELECT *,
       kind = 'trace' OR (parent_id IS NULL AND kind IN ('agent', 'chain', 'other')
                          AND name IS NOT NULL) AS is_root,
       CASE WHEN kind = 'trace' THEN 0
            WHEN around_first OR (is_root AND NOT has_calls) THEN 1
            WHEN is_root THEN 2 ELSE 3 END AS question_rank,
       CASE WHEN kind = 'trace' THEN 0
            WHEN around_last OR (is_root AND NOT has_calls) THEN 1
            WHEN is_root THEN 2 ELSE 3 END AS answer_rank,
       CASE WHEN kind = 'trace' THEN 0 WHEN is_root THEN 8 ELSE 12 END AS outer_rank
FROM tree LEFT JOIN around USING (node);

-- Aggregates skip NULL. That is used here in place of FILTER, which is much slower.
CREATE OR REPLACE TEMP TABLE chosen AS
SELECT
    trace,
    -- A root that is not around the call was cut off from it by a span missing from the export.
    arg_min(if(faces_user OR question_rank < 3, node, NULL),
            in_order(32 * question_is_raw::INT + 16 * (question_rank = 3)::INT + outer_rank
                     + question_rank, depth, step)) AS question_node,
    coalesce(
        arg_min(if(answer_rank < 3, node, NULL),
                in_order(16 * answer_is_raw::INT + outer_rank + answer_rank, depth, -finish)),
        -- Otherwise an inner step's answer is used, unless the last call failed or asked for a tool.
        if(bool_or(around_last AND (requested_tools IS NOT NULL OR error IS NOT NULL)), NULL,
           arg_min(if(answer_is_raw IS NOT NULL AND faces_user AND kind <> 'llm', node, NULL),
                   in_order(0, depth, -finish)))) AS answer_node,
    0::BIGINT AS first_step  -- find_runs.sql raises it to leave earlier runs out
FROM ranked_steps GROUP BY trace;
