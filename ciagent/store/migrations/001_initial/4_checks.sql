-- The columns after `origin` follow ciagent.outcome.Outcome.
CREATE TABLE data.outcomes (
    trace_id VARCHAR NOT NULL,
    run_id VARCHAR,
    case_id VARCHAR,
    run VARCHAR,
    position INTEGER,  -- among the outcomes of its attempt
    origin VARCHAR NOT NULL,  -- 'spec' for a query's checks, 'screen' for `mine-checks --traces`
    check_name VARCHAR NOT NULL,
    status VARCHAR NOT NULL,
    reason VARCHAR NOT NULL,
    cause VARCHAR,
    expected VARCHAR,
    found VARCHAR,
    source VARCHAR,
    layer VARCHAR NOT NULL,
    by_judge BOOLEAN NOT NULL
);

CREATE TABLE data.facts (
    kb VARCHAR NOT NULL,
    path VARCHAR NOT NULL,
    line INTEGER NOT NULL,
    kind VARCHAR NOT NULL,
    value VARCHAR NOT NULL,
    about VARCHAR,
    passage VARCHAR NOT NULL
);
