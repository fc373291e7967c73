-- A failed call has the same key as the judgment that it was meant to give.
ALTER TABLE data.failed_calls ADD COLUMN span_id VARCHAR;
ALTER TABLE data.failed_calls ADD COLUMN swapped BOOLEAN;

-- A judge that rates style says so in its identity, and an audit then does not hold it against fact
-- checks. Version 1 stored these judges, a simulation's metrics, without the mark.
UPDATE data.judges SET identity = json_merge_patch(identity, '{"rates_style": true}')
WHERE identity IS NOT NULL AND split_part(name, '/', 1)
      IN ('helpfulness', 'coherence', 'relevance', 'verbosity', 'goal_completion');
