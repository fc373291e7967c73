-- One row for each answer that has been screened. Its outcomes are in data.outcomes.
CREATE TABLE data.screened (
    trace_id VARCHAR NOT NULL,
    answer_hash VARCHAR NOT NULL,  -- md5 of the answer that was screened
    -- A hash of all that the result depends on. The answer is screened again when it differs.
    inputs_hash UBIGINT NOT NULL,
    result VARCHAR NOT NULL,  -- contradicted, unsupported, supported or unchecked
    signals DOUBLE[],  -- the fields of RiskSignals; NULL if there was no source to compare with
    risk DOUBLE
);
