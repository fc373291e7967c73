-- One row for each run of `judge-align`.
CREATE TABLE data.alignments (
    alignment_id VARCHAR NOT NULL,
    aligned_at TIMESTAMP NOT NULL,
    judge VARCHAR NOT NULL,
    label_name VARCHAR,
    -- The hashes of the held-out clusters on which a candidate was scored. Empty if none was.
    held_out VARCHAR[] NOT NULL,
    result JSON NOT NULL  -- as `judge-align --format json` prints it
);
