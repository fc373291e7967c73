-- The staged spans, under the trace ids that rename_documents.sql and adopt_strays.sql choose.

CREATE TEMP TABLE conflicts (file VARCHAR, line BIGINT, record BIGINT, cause VARCHAR, hint VARCHAR);
CREATE TEMP TABLE renamed (trace_id VARCHAR, document_key VARCHAR, new_id VARCHAR);
CREATE TEMP TABLE adopted (span_id VARCHAR, trace_by_parent BOOLEAN, home VARCHAR);

CREATE OR REPLACE TEMP VIEW staged_spans AS
SELECT s.* EXCLUDE (trace_by_parent, file, line, record)
       REPLACE (coalesce(new_id, home, s.trace_id) AS trace_id, coalesce(position, seq) AS position),
       [digest] AS digests
FROM spans_parts s LEFT JOIN renamed USING (trace_id, document_key)
LEFT JOIN adopted USING (span_id, trace_by_parent);
