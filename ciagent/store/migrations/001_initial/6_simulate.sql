-- What a run of conversations adds to `runs`: its models, its spending and the like.
CREATE TABLE data.simulations (
    run_id VARCHAR NOT NULL,
    details JSON NOT NULL
);

CREATE TABLE data.ratings (
    run_id VARCHAR NOT NULL,
    case_id VARCHAR NOT NULL,
    run VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    turn INTEGER,  -- from 1; NULL for the whole conversation
    metric VARCHAR NOT NULL,
    state VARCHAR NOT NULL,  -- scored, skipped or error
    value DOUBLE,
    label VARCHAR,
    reason VARCHAR,
    metadata JSON
);
