-- Defines `trace_contexts`: each trace's context, with the places of its documents, and its
-- history. Follows choose_texts.sql. Long texts are read only by that last view.

-- The results to use: the context that the source gives for the whole trace; otherwise what tools
-- and retrievers returned; otherwise what the last call was told that they had returned.
CREATE OR REPLACE TEMP TABLE result_nodes AS
WITH ranked AS MATERIALIZED (
    SELECT trace, node, step, context_length,
           CASE kind WHEN 'trace' THEN 'given' WHEN 'retriever' THEN 'retriever' ELSE 'tool' END
               AS origin,
           CASE WHEN kind = 'trace' THEN in_order(0, 0, -step)
                WHEN step < first_step OR NOT in_totals THEN NULL
                WHEN is_tool OR kind = 'retriever' THEN in_order(1, 0, 0)
                WHEN kind = 'llm' THEN in_order(2, 0, -finish) END AS rank
    FROM tree JOIN chosen USING (trace) WHERE context_length IS NOT NULL
      -- A retriever around another one passes on its documents, or the best of them.
      AND node NOT IN (
          SELECT lineage.node FROM lineage JOIN tree above ON above.node = ancestor
          JOIN tree own ON own.node = lineage.node
          WHERE ancestor_kind = 'retriever' AND own.kind = 'retriever' AND above.context_length > 0)
)
SELECT trace, node, step, origin, context_length
FROM ranked SEMI JOIN (SELECT trace, min(rank) AS rank FROM ranked GROUP BY 1) USING (trace, rank);

-- The prompts to take documents from: those of the last few calls that led to the answer, each
-- distinct prompt once. The input of an agent or a root is used only if no call has documents.
CREATE OR REPLACE TEMP TABLE prompt_nodes AS
WITH answering AS (
    -- A later call, such as one that writes a title for the chat, did not lead to the answer.
    SELECT c.trace, max(c.step) AS last_step
    FROM chosen JOIN tree a ON a.node = answer_node
    JOIN tree c ON c.trace = chosen.trace AND c.answer_hash = a.answer_hash
    WHERE c.kind = 'llm' GROUP BY ALL
), prompts AS MATERIALIZED (
    SELECT trace, min(node) AS node, max(step) AS step, kind IN ('llm', 'message') AS is_prompt
    FROM tree JOIN chosen USING (trace) LEFT JOIN answering USING (trace)
    WHERE prompt_hash IS NOT NULL AND faces_user AND step >= first_step
      AND (step <= last_step OR kind <> 'llm') IS NOT false
      AND trace NOT IN (SELECT trace FROM result_nodes WHERE origin = 'given')
    GROUP BY trace, prompt_hash, is_prompt
)
SELECT trace, node, step FROM prompts
WHERE is_prompt OR trace NOT IN (SELECT trace FROM prompts WHERE is_prompt)
QUALIFY row_number() OVER (PARTITION BY trace ORDER BY step DESC) <= 5;

-- The spans whose user message is not the trace's question, but may be a template around it.
CREATE OR REPLACE TEMP TABLE rephrased AS
SELECT t.trace, t.node, t.step, t.kind, t.has_history, question_node
FROM chosen JOIN tree q ON q.node = question_node JOIN tree t ON t.trace = chosen.trace
WHERE t.question_hash <> q.question_hash AND t.faces_user AND t.step >= first_step
  AND (t.kind = 'llm' OR t.has_history);

CREATE OR REPLACE TEMP TABLE templates AS
WITH questions AS MATERIALIZED (
    SELECT rowid AS node, question, history FROM data.spans
    WHERE rowid IN (SELECT unnest([node, question_node]) FROM rephrased)
)
SELECT trace, rephrased.node, step, kind,
       has_history AND NOT contains(own.history, trim(to_json(asked.question), '"')) AS has_history,
       trim(replace(own.question, trim(asked.question, e' \n'), ''), e' \n') AS rest
FROM rephrased JOIN questions own USING (node) JOIN questions asked ON asked.node = question_node
WHERE contains(own.question, trim(asked.question, e' \n'));

-- The history comes from the first span that was asked the trace's question. A later call may
-- show the agent's own steps as turns.
CREATE OR REPLACE TEMP TABLE history_nodes AS
SELECT trace, arg_min(node, in_order(kind <> 'trace', 0, step)) AS node FROM (
    SELECT t.trace, t.node, t.kind, t.step
    FROM chosen JOIN tree t USING (trace) LEFT JOIN tree q ON q.node = question_node
    WHERE t.has_history AND t.faces_user AND t.step >= first_step
      AND (t.kind = 'trace' OR t.question_hash = q.question_hash)
    UNION ALL SELECT trace, node, kind, step FROM templates WHERE has_history
) GROUP BY trace;

-- Whether text that is left after removing documents or the question holds more than labels and
-- a short instruction.
CREATE OR REPLACE TEMP MACRO may_hold_facts(text, min_length) AS
    length(text) >= min_length
    OR regexp_matches(regexp_replace(text, '(?m)\[[^\]\n]*\]|^\W*(\w+ )?\d+\W*$', '', 'g'), '\d');

-- Retrieved passages are often pasted into the prompt. They are kept where they were retrieved,
-- which has their sources. A short result, such as "3", is not looked for.
CREATE OR REPLACE TEMP MACRO without_results(text, results) AS list_reduce(
    results, lambda rest, result: if(strlen(result) < 20, rest, replace(rest, result, '')), text);

-- Where documents start when they follow each other, with a blank line after each.
CREATE OR REPLACE TEMP MACRO start_of(lengths, place) AS
    coalesce(list_sum(lengths[:place - 1]), 0)::BIGINT + 2 * (place - 1);

CREATE OR REPLACE TEMP VIEW trace_contexts AS
WITH placed AS (
    SELECT *, sum(if(context_length > 0, context_length + 2, 0)) OVER (
                  PARTITION BY trace ORDER BY step
                  ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)::BIGINT AS before
    FROM result_nodes
), results AS (
    SELECT trace, list_sort(list({
               'step': step, 'text': context, 'before': coalesce(before, 0),
               'marks': [{'start': coalesce(before, 0) + mark.start, 'length': mark.length,
                          'source': mark.source, 'origin': origin} FOR mark IN CASE
                   WHEN context_marks <> '' THEN from_json(
                       context_marks, '[{"start": "BIGINT", "length": "BIGINT", "source": "VARCHAR"}]')
                   ELSE [{'start': 0, 'length': context_length, 'source': NULL}] END]
           }) FILTER (context_length > 0)) AS parts
    FROM placed JOIN data.spans ON spans.rowid = node GROUP BY trace
), prompts AS (
    SELECT trace, flatten([entry.documents FOR entry IN list_sort(list({
               'step': step,
               'documents': from_json(prompt_documents,
                                      '[{"text": "VARCHAR", "source": "VARCHAR", "origin": "VARCHAR"}]')
           }))]) AS documents
    FROM prompt_nodes JOIN data.spans ON spans.rowid = node GROUP BY trace
), template_rests AS (
    SELECT trace, arg_max(rest, in_order(0, 0, strlen(rest))) AS rest FROM templates
    WHERE kind = 'llm' AND may_hold_facts(rest, if(ends_with(rest, ':'), 200, 40))
      AND trace NOT IN (SELECT trace FROM result_nodes WHERE origin = 'given')
    GROUP BY trace
), gathered AS (
    SELECT trace, results.trace IS NOT NULL AS has_results, parts,
           array_to_string([part.text FOR part IN parts], e'\n\n') AS result_text,
           coalesce(flatten([part.marks FOR part IN parts]), []) AS result_marks,
           list_concat(documents, if(
               rest IS NULL OR list_contains([d.origin FOR d IN documents], 'user'), [],
               [{'text': rest, 'source': NULL, 'origin': 'user'}])) AS documents
    FROM chosen LEFT JOIN results USING (trace) LEFT JOIN prompts USING (trace)
    LEFT JOIN template_rests USING (trace)
), compared AS (
    SELECT * EXCLUDE (documents), [
        {'text': without_results(d.text, result_texts), 'whole': strlen(d.text),
         'source': d.source, 'origin': d.origin}
        FOR d, place IN documents
        IF list_position(documents, d) = place AND NOT (d.origin = 'tool' AND has_results)
    ] AS documents
    FROM (SELECT * EXCLUDE (parts), if(len(documents) = 0 OR parts IS NULL, [], flatten([
              [substr(part.text, mark.start - part.before + 1, mark.length) FOR mark IN part.marks]
              FOR part IN parts
          ])) AS result_texts FROM gathered)
), kept AS (
    SELECT * EXCLUDE (documents), [
        {'text': if(strlen(d.text) = d.whole, d.text, trim(d.text, e' \n')), 'source': d.source,
         'origin': d.origin}
        FOR d IN documents
        IF CASE WHEN strlen(d.text) = d.whole THEN true  -- unlike OR, this skips the slow test
                ELSE may_hold_facts(trim(d.text, e' \n'), 200) END
    ] AS documents
    FROM compared
), measured AS (
    SELECT *, [length(d.text) FOR d IN documents] AS lengths FROM kept
)
SELECT trace,
       CASE WHEN len(documents) > 0 THEN concat_ws(
                e'\n\n', array_to_string([d.text FOR d IN documents], e'\n\n'), result_text)
            WHEN has_results THEN coalesce(result_text, '') END AS context,
       nullif(list_concat(
           [{'start': start_of(lengths, place), 'length': lengths[place], 'source': d.source,
             'origin': d.origin} FOR d, place IN documents],
           [{'start': start_of(lengths, len(lengths) + 1) + mark.start, 'length': mark.length,
             'source': mark.source, 'origin': mark.origin} FOR mark IN result_marks]
       ), []) AS document_marks,
       history
FROM measured LEFT JOIN (
    SELECT trace, history FROM history_nodes JOIN data.spans ON spans.rowid = node
) USING (trace);
