"""Recomputes the study, and rewrites STUDY.md and its plots: `make study`.

    python -m benchmarks.study [CLONES]

CLONES is a folder with clones of OpenQA-eval, LLMBar and tau-bench. Without it, the figures on
public data stay as figures.json has them.
"""

import json
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from benchmarks.study import own, public
from benchmarks.study.pages import FIGURES, RECORDINGS, ROOT, pages, rounded

figures = json.loads(FIGURES.read_text(encoding="utf-8")) if FIGURES.exists() else {}
clones = Path(sys.argv[1]).resolve() if sys.argv[1:] else None
if clones and (missing := [n for n in public.REPOSITORIES if not (clones / n).is_dir()]):
    sys.exit(f"{clones} has no clone of {', '.join(missing)}. STUDY.md says where they are.")
with tempfile.TemporaryDirectory() as folder, chdir(folder):
    figures["own"] = rounded(own.figures(RECORDINGS))
    if clones:
        figures["public"] = rounded(public.figures(clones))
    else:
        print("The figures on public data were NOT recomputed: give CLONES=DIR.", file=sys.stderr)
FIGURES.write_text(json.dumps(figures, indent=1) + "\n", encoding="utf-8")
for name, text in pages(figures).items():
    (ROOT / name).write_text(text, encoding="utf-8")
