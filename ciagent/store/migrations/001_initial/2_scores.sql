-- A judge is everything that can change a verdict, so an edited judge never looks flaky.
CREATE TABLE data.judges (
    judge_id VARCHAR NOT NULL,  -- an imported judge's name, or a hash of `identity`
    name VARCHAR NOT NULL,
    identity JSON  -- rubric, prompt, model and settings; NULL for an imported judge
);

-- Append-only, one row per (trace_id, span_id, judge_id, repeat).
CREATE TABLE data.judgments (
    trace_id VARCHAR NOT NULL,
    span_id VARCHAR,  -- the step that was scored, where the source names one
    judge_id VARCHAR NOT NULL,
    repeat INTEGER NOT NULL,  -- from 1
    verdict VARCHAR,  -- pass, fail or error; NULL when `score` is held against a cut-off
    score DOUBLE,
    reason VARCHAR,
    judged_at TIMESTAMP,
    score_id VARCHAR,  -- the source's own id
    attributes JSON,
    reply VARCHAR,  -- the judge's own words
    content_hash VARCHAR,  -- of what the judge was shown, to avoid paying twice
    input_tokens BIGINT,
    output_tokens BIGINT,
    cost_usd DOUBLE
);

-- One row per (trace_id, span_id, name, rater); a rater who changes their mind replaces it.
CREATE TABLE data.labels (
    trace_id VARCHAR NOT NULL,
    span_id VARCHAR,
    name VARCHAR NOT NULL,  -- what was rated: 'label', or the source's score name
    rater VARCHAR,
    label VARCHAR,  -- pass or fail; NULL when `score` is held against a cut-off
    score DOUBLE,
    reason VARCHAR,
    labelled_at TIMESTAMP,
    score_id VARCHAR,
    attributes JSON
);

-- Kept apart from the scores, so that a wrong cut-off can be mended without rewriting them.
CREATE TABLE data.cutoffs (
    name VARCHAR NOT NULL,
    pass_at DOUBLE NOT NULL,
    lower_is_better BOOLEAN NOT NULL,
    assumed BOOLEAN NOT NULL  -- false when the user gave it
);
