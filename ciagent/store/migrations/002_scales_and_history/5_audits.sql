-- One row for each time that `judge-audit` ran.
CREATE TABLE data.audits (
    audit_id VARCHAR NOT NULL,
    audited_at TIMESTAMP NOT NULL,
    judge VARCHAR NOT NULL,  -- the worst, if there were several
    verdict VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    answers BIGINT NOT NULL,
    judges JSON NOT NULL,  -- each judge's name, criterion, level, verdict and identity
    scope JSON NOT NULL,  -- which answers and labels were used
    report VARCHAR NOT NULL USING COMPRESSION zstd  -- what `--format json` printed
);
