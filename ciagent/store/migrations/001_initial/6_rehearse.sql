CREATE TABLE data.rehearsals (
    run_id VARCHAR NOT NULL,
    record JSON NOT NULL  -- what was asked for, what each change touched, the live checksums
);
