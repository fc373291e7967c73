"""STUDY.md and its plots, from the figures."""

import json
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from benchmarks.study import plots

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
RECORDINGS = ROOT / "fixtures" / "study"
FIGURES = HERE / "figures.json"


def rounded(figures):
    """As JSON data, without the last digits, which differ between machines."""
    return json.loads(json.dumps(figures), parse_float=lambda text: round(float(text), 5))


def _percent(rate):
    low, high = rate["interval"]
    return f"{rate['value']:.0%} ({low * 100:.0f}–{high * 100:.0f})"


def _kappa(estimate):
    return "{:.2f} ({:.2f} to {:.2f})".format(estimate["value"], *estimate["interval"])


def _screen_table():
    """The first table under the screen's heading "Accuracy", so that it is kept in one place."""
    page = (ROOT / "docs" / "reference" / "screen.md").read_text(encoding="utf-8")
    return next(part for part in page.split("## Accuracy")[1].split("\n\n") if part[:1] == "|")


def pages(figures):
    jinja = Environment(undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    jinja.filters |= {
        "percent": _percent,
        "kappa": _kappa,
        "of": lambda rate: f"{rate['count']} of {rate['total']}",
        "rate": lambda rate: f"{rate['count']} of {rate['total']}, {_percent(rate)}",
        "scores": lambda runs: ", ".join(f"{score:.0%}" for score in runs["per_run_scores"]),
    }
    text = jinja.from_string((HERE / "STUDY.md.jinja").read_text(encoding="utf-8"))
    own, public = figures["own"], figures["public"]
    graders = {
        "NQ301: GPT-4": public["nq301"]["GPT-4"],
        "NQ301: text-davinci-003": public["nq301"]["text-davinci-003"],
        "Ours: SmolLM2-360M": own["graders"]["SmolLM2-360M"],
        "Ours: SmolLM2-1.7B": own["graders"]["SmolLM2-1.7B"],
        "Ours: checks, where there is one": own["graders"]["checks"],
    }
    return {
        "STUDY.md": text.render(own=own, public=public, screen_table=_screen_table()),
        "docs/images/study-errors.svg": plots.intervals(
            "Wrong answers passed (●) and right answers failed (○), with 95% intervals",
            {name: (g["wrong_passed"], g["right_failed"]) for name, g in graders.items()},
        ),
        "docs/images/study-flips.svg": plots.grids(
            "Each run's score, and the cases beneath it",
            {"tau-bench airline, GPT-4o": public["tau"], "Our agent, by its labels": own["runs"]},
        ),
    }
