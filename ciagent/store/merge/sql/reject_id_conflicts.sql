-- Verdicts belong to an answer's text, so a table's id must always mean the same answer.
CREATE TEMP TABLE conflicting_rows AS
WITH repeated_ids AS (
    SELECT trace_id, span_id FROM versions LEFT JOIN stored USING (trace_id, span_id)
    GROUP BY ALL
    HAVING count(*) > 1 OR NOT bool_and(digests IS NULL OR list_contains(digests, digest))
), texts AS (
    SELECT trace_id, digest, seq, md5_number(question) AS question, md5_number(answer) AS answer
    FROM staged_spans SEMI JOIN repeated_ids USING (trace_id, span_id) WHERE source = 'table'
    UNION ALL
    SELECT trace_id, NULL, -1, md5_number(question), md5_number(answer)
    FROM data.spans SEMI JOIN repeated_ids USING (trace_id, span_id) WHERE source = 'table'
)
SELECT trace_id, digest, seq FROM texts
QUALIFY answer <> arg_min(answer, seq) OVER (PARTITION BY trace_id)
     OR question <> arg_min(question, seq) OVER (PARTITION BY trace_id);

INSERT INTO conflicts
SELECT file, line, record, 'the id belongs to another question or answer in this dataset',
       'Give each answer its own id (--column id=A+B joins columns), or name another --dataset.'
FROM spans_parts SEMI JOIN conflicting_rows USING (seq);

DELETE FROM versions WHERE seq IN (SELECT seq FROM conflicting_rows);
