-- Harbor keeps a trial's reward in TRIAL/result.json and its steps in TRIAL/agent/trajectory.json.
-- Only the folder connects the two, so the trial takes the id of the trajectory beside it.
CREATE TEMP TABLE trial_links AS
WITH files AS (
    SELECT DISTINCT source, replace(file, '\', '/') AS path, trace_id FROM spans_parts
    WHERE source IN ('harbor', 'atif')
), trajectories AS (
    -- An id that several trajectories share does not identify one of them.
    SELECT trace_id FROM files WHERE source = 'atif'
    GROUP BY trace_id HAVING count(*) FILTER (path LIKE '%agent/trajectory.json') = 1
), trials AS (
    SELECT trace_id, regexp_replace(path, 'result\.json$', 'agent/trajectory.json') AS path
    FROM files WHERE source = 'harbor'
)
SELECT trials.trace_id, min(files.trace_id) AS trajectory_id
FROM trials JOIN files USING (path)
WHERE files.source = 'atif' AND files.trace_id IN (SELECT trace_id FROM trajectories)
GROUP BY trials.trace_id;
