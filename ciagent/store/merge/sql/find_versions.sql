-- Lists the keys of each distinct record of a span, and of the stored spans of those traces.

CREATE TEMP TABLE versions AS
SELECT trace_id, span_id, digest, min(seq) AS seq FROM staged_spans GROUP BY ALL;

-- This comes first, so that an import of new traces never reads the store's spans.
CREATE OR REPLACE TEMP TABLE known AS
SELECT trace_id FROM data.traces SEMI JOIN versions USING (trace_id);

CREATE TEMP TABLE stored AS
SELECT trace_id, span_id, digests FROM data.spans SEMI JOIN known USING (trace_id);
