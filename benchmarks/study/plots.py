"""The study's two plots, as SVG that reads on a light or a dark page."""

from xml.sax.saxutils import escape

INK, BLUE, RED = "#24292f", "#0b63b6", "#c2410c"


def _svg(width, height, title, shapes):
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13" role="img">',
            f'<title>{escape(title)}</title><rect width="100%" height="100%" fill="#fff"/>',
            _text(12, 24, title, 'font-weight="bold"'),
            *shapes,
            "</svg>\n",
        ]
    )


def _text(x, y, text, more=""):
    return f'<text x="{x:.0f}" y="{y:.0f}" fill="{INK}" {more}>{escape(text)}</text>'


def _line(x1, y1, x2, y2, more):
    return f'<line x1="{x1:.0f}" y1="{y1}" x2="{x2:.0f}" y2="{y2}" {more}/>'


def intervals(title, rates):
    """`rates` has a name for each pair of rates."""
    left, width, top, step = 240, 480, 58, 34
    bottom = top + step * len(rates) - 10
    shapes = []
    for percent in range(0, 101, 25):
        x = left + width * percent / 100
        shapes += [_line(x, top - 14, x, bottom, 'stroke="#d8dee4"')]
        shapes += [_text(x, bottom + 18, f"{percent}%", 'text-anchor="middle"')]
    for row, (name, pair) in enumerate(rates.items()):
        shapes.append(_text(12, top + step * row + 4, name))
        for rate, shift, colour, fill in zip(
            pair, (-5, 5), (BLUE, RED), (BLUE, "#fff"), strict=True
        ):
            y = top + step * row + shift
            low, x, high = (left + width * v for v in sorted([*rate["interval"], rate["value"]]))
            shapes += [
                _line(low, y, high, y, f'stroke="{colour}" stroke-width="2"'),
                f'<circle cx="{x:.0f}" cy="{y}" r="4" fill="{fill}" stroke="{colour}"/>',
            ]
    return _svg(left + width + 30, bottom + 32, title, shapes)


def grids(title, suites):
    """A column for each case and a row for each run, beside that run's score."""
    size, y, shapes = 11, 52, []
    for name, runs in suites.items():
        shapes.append(_text(12, y, name))
        for run, score in enumerate(runs["per_run_scores"]):
            row_y = y + 8 + run * (size + 3)
            shapes.append(_text(12, row_y + 10, f"{score:.0%}"))
            for case, history in enumerate(runs["histories"]):
                colour = RED if len(set(history)) > 1 else BLUE
                fill = colour if history[run] == "1" else "#fff"
                shapes.append(
                    f'<rect x="{54 + case * size}" y="{row_y}" width="{size - 3}" '
                    f'height="{size}" fill="{fill}" stroke="{colour}"/>'
                )
        y += 42 + len(runs["per_run_scores"]) * (size + 3)
    shapes.append(_text(12, y - 6, "Filled: passed. Orange, in the middle: cases that flipped."))
    return _svg(750, y + 8, title, shapes)
