-- A trace can hold several separate runs, such as a script that asks three questions under one
-- root span. Its answer is the last run's, so the question and the context must be that run's too.

CREATE OR REPLACE TEMP TABLE last_runs AS
WITH ends AS (
    -- The span that was asked the last question is the answer's own, or one around the last call.
    SELECT trace, question_node AS first_node,
           arg_min(node, in_order(node <> answer_node, depth, step)) AS last_node
    FROM chosen JOIN ranked_steps USING (trace)
    WHERE question_node <> answer_node AND question_is_raw IS NOT NULL
      AND (node = answer_node OR around_last)
    GROUP BY ALL
), apart AS MATERIALIZED (
    SELECT ends.trace, first_node, last_node, a.question_hash AS first_hash,
           b.question_hash AS last_hash, a.kind = 'llm' AS starts_with_call
    FROM ends JOIN tree a ON a.node = first_node JOIN tree b ON b.node = last_node
    WHERE a.question_hash <> b.question_hash AND a.step < b.step AND a.kind <> 'trace'
      AND NOT EXISTS (FROM lineage WHERE node = last_node AND ancestor = first_node)
), finished AS MATERIALIZED (
    SELECT trace, first_node, last_node,
           arg_max(if(question_hash = first_hash AND answer_is_raw IS NOT NULL
                      AND requested_tools IS NULL, node, NULL), step) AS first_answer_node,
           min(if(question_hash = last_hash, step, NULL)) AS last_start,
           -- Some agents ask for tools in plain text, and get each result as a user's message.
           bool_or(starts_with_call AND is_tool)
               AND NOT bool_or(requested_tools IS NOT NULL) AS calls_tools_in_text
    FROM apart JOIN tree USING (trace) WHERE NOT in_review GROUP BY ALL
), texts AS MATERIALIZED (
    SELECT rowid AS node, trim(question) AS question, trim(answer) AS answer
    FROM data.spans
    WHERE rowid IN (SELECT unnest([first_node, last_node, first_answer_node]) FROM finished)
), separate AS (
    -- In a pipeline, the last step repeats the question or an earlier step's output.
    SELECT trace, last_node, first_answer_node, last_start FROM finished
    JOIN texts asked ON asked.node = first_node
    JOIN texts answered ON answered.node = first_answer_node
    JOIN texts latest ON latest.node = last_node
    WHERE NOT calls_tools_in_text AND NOT contains(latest.question, asked.question)
      AND NOT contains(asked.question, latest.question)
      AND NOT contains(latest.question, answered.answer)
)
-- The last run starts after the answer before it, and after the steps that led to that answer.
-- A retrieval between the two runs therefore belongs to the last.
SELECT separate.trace, last_node, max(coalesce(inside.step, t.step)) + 1 AS first_step
FROM separate JOIN tree t USING (trace)
LEFT JOIN lineage ON lineage.ancestor = t.node LEFT JOIN tree inside ON inside.node = lineage.node
WHERE t.answer_is_raw IS NOT NULL AND coalesce(inside.step, t.step) < last_start
  AND NOT EXISTS (FROM lineage up WHERE up.node = last_node AND up.ancestor = t.node)
GROUP BY ALL;

UPDATE chosen SET question_node = last_node, first_step = last_runs.first_step
FROM last_runs WHERE chosen.trace = last_runs.trace;
