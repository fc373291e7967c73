CREATE TABLE data.runs (
    run_id VARCHAR NOT NULL,
    command VARCHAR NOT NULL,
    name VARCHAR NOT NULL,  -- the agent, or an imported dataset
    mock BOOLEAN NOT NULL,
    started_at TIMESTAMP NOT NULL,
    ended_at TIMESTAMP,  -- NULL for a run that was interrupted
    runs INTEGER,  -- how often the suite was to be run
    gate JSON,
    rescored_from VARCHAR,
    notes VARCHAR[]
);

CREATE TABLE data.cases (
    run_id VARCHAR NOT NULL,
    case_id VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    title VARCHAR NOT NULL,
    tags VARCHAR[],
    definition JSON,  -- the query or scenario as it was run
    xfail BOOLEAN,  -- it holds a known bug, so its failure does not fail the run
    verdict VARCHAR,  -- what the gate made of its attempts
    flip_source VARCHAR,
    flip_reason VARCHAR,
    flip_confirmed BOOLEAN
);

CREATE TABLE data.attempts (
    run_id VARCHAR NOT NULL,
    case_id VARCHAR NOT NULL,
    run VARCHAR NOT NULL,  -- which repetition of the suite
    trace_ids VARCHAR[] NOT NULL,  -- one for each turn
    status VARCHAR,  -- NULL until it is graded
    ended_by VARCHAR,
    fault_kind VARCHAR,
    fault VARCHAR,
    fault_provider VARCHAR
);
