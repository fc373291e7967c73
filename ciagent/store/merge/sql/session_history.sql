-- A trace that shows no earlier turns gets those of the ten traces before it in its session.
-- `changed_sessions` lists the sessions to look at. Only rows that change are written.
UPDATE data.traces SET session_history = earlier.turns FROM (
    SELECT trace_id, nullif(to_json(list_filter(flatten(list([
               {'role': 'user', 'content': question}, {'role': 'assistant', 'content': answer}
           ]) OVER (PARTITION BY session_id ORDER BY started_at, trace_id
                    ROWS BETWEEN 10 PRECEDING AND 1 PRECEDING)),
           lambda turn: turn.content IS NOT NULL))::VARCHAR, '[]') AS turns
    FROM data.traces SEMI JOIN changed_sessions USING (session_id)
    -- Without times the order is unknown. Sub-agents' trajectories share an ATIF session id.
    WHERE started_at IS NOT NULL AND source <> 'atif'
) earlier
WHERE traces.trace_id = earlier.trace_id AND history IS NULL
  AND session_history IS DISTINCT FROM earlier.turns;
