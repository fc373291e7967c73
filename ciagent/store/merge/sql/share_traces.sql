-- Numbers the traces to rebuild, and finds their spans' rows. `share` is the number of a batch.
-- A batch's traces were imported together, so later steps read only one range of the store.

CREATE OR REPLACE TEMP TABLE all_rebuilt AS
SELECT rowid AS trace, trace_id, change <> 'new' AS was_stored,
       sum(spans) OVER (ORDER BY seq ROWS UNBOUNDED PRECEDING)::BIGINT // {size} AS share
FROM trace_changes WHERE {which};

CREATE OR REPLACE TEMP TABLE all_members AS
SELECT s.rowid AS node, trace, share, parent_by_time
FROM data.spans s JOIN all_rebuilt USING (trace_id);
