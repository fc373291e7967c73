import os

import pytest

from tests.ingest.exports import write


@pytest.fixture
def imported(ciagent, sql):
    """Imports documents, which must all be read, and gives the store's traces."""

    def run(*documents, args=()):
        done = ciagent("import", write("export.jsonl", *documents), *args)
        assert done.code == 0, done.text
        return sql(
            "SELECT * FROM traces JOIN (SELECT trace_id, context, retrieval_empty, model, tags "
            "FROM answers) USING (trace_id) ORDER BY trace_id"
        )

    return run


@pytest.fixture(scope="module")
def s3():
    import s3fs
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY"):
            patch.setenv(f"AWS_{name}", "fake")
        for name in ("CONFIG_FILE", "SHARED_CREDENTIALS_FILE"):
            patch.setenv(f"AWS_{name}", os.devnull)
        patch.setenv("AWS_DEFAULT_REGION", "eu-west-1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("no_proxy", "127.0.0.1")
        server.start()
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
        s3fs.S3FileSystem.clear_instance_cache()
        files = s3fs.S3FileSystem(use_listings_cache=False)
        files.mkdir("evals", region_name="eu-west-1")
        yield files
        files.rm("evals", recursive=True)  # moto keeps its buckets for as long as the process runs
        s3fs.S3FileSystem.clear_instance_cache()
        server.stop()
