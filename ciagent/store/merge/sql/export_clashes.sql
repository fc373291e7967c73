-- Verdicts belong to an answer's text. If an id means one answer in the export and another in
-- the store, all the export's rows with that id are left out.

CREATE OR REPLACE TEMP TABLE known AS
SELECT trace_id FROM exported_traces SEMI JOIN data.traces USING (trace_id);

CREATE OR REPLACE TEMP TABLE exported_answers AS
SELECT trace_id, if(a.answer IS NULL, '', md5(a.answer)) AS hash
FROM exported_traces a JOIN data.traces s USING (trace_id) WHERE a.answer IS DISTINCT FROM s.answer;

CREATE OR REPLACE TEMP TABLE clashes AS
SELECT trace_id FROM exported_traces a JOIN data.traces s USING (trace_id)
WHERE a.source = 'table' AND s.source = 'table'
  AND (a.question <> s.question OR a.answer <> s.answer)
UNION
SELECT trace_id FROM (
    SELECT trace_id, document_key FROM exported_spans SEMI JOIN known USING (trace_id)
    UNION ALL
    SELECT trace_id, document_key FROM data.spans SEMI JOIN known USING (trace_id)
) GROUP BY trace_id HAVING min(document_key) <> max(document_key);

CREATE OR REPLACE TEMP TABLE disputes AS
SELECT 'the id belongs to another question or answer in the store' AS cause,
       'In each shard, import the files under a --dataset or ids of their own.' AS hint,
       trace_id AS example
FROM clashes;
