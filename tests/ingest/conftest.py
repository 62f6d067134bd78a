import pytest

from tests.ingest.source import SourceTopic


@pytest.fixture
def source(pipeline, tmp_path):
    return SourceTopic(pipeline, tmp_path)
