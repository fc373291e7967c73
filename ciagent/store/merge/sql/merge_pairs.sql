-- Verdicts belong to a pair's texts, so an id may not come to mean another pair.
CREATE TEMP TABLE pair_plan AS
SELECT n.*, s.trace_id IS NULL AND seq = first(seq) OVER same_id AS is_new,
       (n.answer_a, n.answer_b) IS DISTINCT FROM
           if(s.trace_id IS NULL, first((n.answer_a, n.answer_b)) OVER same_id,
              (s.answer_a, s.answer_b)) AS is_conflict
FROM (FROM pairs_parts ANTI JOIN conflicts USING (file, record)) n
LEFT JOIN data.pairs s USING (trace_id)
WINDOW same_id AS (PARTITION BY trace_id ORDER BY seq);

INSERT INTO conflicts
SELECT file, line, record, 'the id belongs to another pair of answers in this dataset',
       'Give each pair its own id. In swapped rows, keep answer_a and answer_b in the original order.'
FROM pair_plan WHERE is_conflict;

INSERT INTO data.pairs SELECT trace_id, answer_a, answer_b FROM pair_plan WHERE is_new;
