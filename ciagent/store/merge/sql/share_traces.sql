-- Numbers the traces to rebuild, and finds their spans' rows. A share's traces came in together,
-- so its rows lie together, and the later steps read only that stretch of the store.

CREATE OR REPLACE TEMP TABLE all_rebuilt AS
SELECT rowid AS trace, trace_id, change <> 'new' AS was_stored,
       sum(spans) OVER (ORDER BY seq ROWS UNBOUNDED PRECEDING)::BIGINT // {size} AS share
FROM trace_changes WHERE {which};

CREATE OR REPLACE TEMP TABLE all_members AS
SELECT s.rowid AS node, trace, share, parent_by_time
FROM data.spans s JOIN all_rebuilt USING (trace_id);
