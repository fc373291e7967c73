import json

import pytest

from benchmarks.study import own, public
from benchmarks.study.pages import FIGURES, RECORDINGS, ROOT, pages, rounded

RERUN = "run `make study`, and read whether the text still follows from the figures"


def stated():
    return json.loads(FIGURES.read_text(encoding="utf-8"))


def test_our_figures_follow_from_the_recordings():
    assert rounded(own.figures(RECORDINGS)) == stated()["own"], RERUN


@pytest.mark.slow
def test_the_public_figures_follow_from_the_publishers_files(corpus):
    assert rounded(public.figures(corpus / "original")) == stated()["public"], RERUN


def test_the_text_and_the_plots_show_those_figures():
    for name, text in pages(stated()).items():
        assert (ROOT / name).read_text(encoding="utf-8") == text, RERUN
