CREATE TABLE data.runs (
    run_id VARCHAR NOT NULL,
    command VARCHAR NOT NULL,
    name VARCHAR,
    started_at TIMESTAMP,
    ended_at TIMESTAMP  -- NULL for a run that was interrupted
);

CREATE TABLE data.attempts (
    run_id VARCHAR NOT NULL,
    case_id VARCHAR NOT NULL,
    run VARCHAR NOT NULL,  -- which repetition of the suite
    trace_id VARCHAR,
    status VARCHAR NOT NULL
);
