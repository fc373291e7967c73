-- Plans an export's spans as plan_spans.sql does a file's. A span is stored already if all the
-- records that were merged into it are.

CREATE OR REPLACE TEMP VIEW staged_spans AS
SELECT *, (hash(trace_id, span_id) >> 3)::BIGINT AS seq FROM arriving_spans;

CREATE OR REPLACE TEMP TABLE span_changes AS
SELECT trace_id, span_id, seq,
       CASE WHEN s.digests IS NULL THEN 'new'
            WHEN list_has_all(s.digests, a.digests) THEN 'already_stored'
            ELSE 'updated' END AS change,
       change = 'updated' AS contested
FROM staged_spans a
LEFT JOIN (SELECT trace_id, span_id, digests FROM data.spans SEMI JOIN known USING (trace_id)) s
USING (trace_id, span_id);

CREATE OR REPLACE TEMP VIEW fresh AS FROM span_changes;

INSERT INTO data.spans
FROM arriving_spans ANTI JOIN (FROM span_changes WHERE change <> 'new') USING (trace_id, span_id);

INSERT INTO data.traces FROM arriving_traces ANTI JOIN known USING (trace_id);
