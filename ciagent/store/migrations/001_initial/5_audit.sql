-- Calls that brought no reply. Each counts as an error until a judgment with its key arrives.
CREATE TABLE data.failed_calls (
    trace_id VARCHAR NOT NULL,
    judge_id VARCHAR NOT NULL,
    repeat INTEGER NOT NULL,
    reason VARCHAR NOT NULL,
    failed_at TIMESTAMP NOT NULL
);

-- Answers that no agent gave, made to test a judge. Their verdicts are in `judgments`.
CREATE TABLE data.probes (
    trace_id VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,  -- 'reference', or what was done to the original
    original_id VARCHAR,
    question VARCHAR,
    answer VARCHAR NOT NULL
);

-- For each sheet of answers to label, the stratum of every answer that could have been drawn.
CREATE TABLE data.draws (
    draw_id VARCHAR NOT NULL,
    trace_id VARCHAR NOT NULL,
    stratum VARCHAR NOT NULL,
    drawn BOOLEAN NOT NULL,
    drawn_at TIMESTAMP NOT NULL
);
