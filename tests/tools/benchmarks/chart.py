"""The ratios as an SVG chart: how far each is beyond its goal, or short of it."""

import math
from html import escape

WIDTH, LEFT, GOAL, STEP = 860, 400, 560, 26


def chart(rows):
    rows = [row for row in rows if row.goal and row.against != "100,000"]
    height = STEP * (len(rows) + 2)
    shapes = [f'<rect width="{WIDTH}" height="{height}" rx="6" fill="#fff"/>']
    for place, row in enumerate(rows, 2):
        margin = row.goal / row.ratio if row.at_most else row.ratio / row.goal
        length = max(-150, min(150, 110 * math.log2(margin)))
        y, colour = STEP * place, "#1a7f37" if row.met else "#cf222e"
        label = escape(f"{row.work} / {row.against}")
        shapes += [
            f'<text x="{LEFT}" y="{y}" text-anchor="end">{label}</text>',
            f'<rect x="{GOAL + min(length, 0):.0f}" y="{y - 13}" width="{max(abs(length), 2):.0f}" '
            f'height="17" fill="{colour}"/>',
            f'<text x="{GOAL + max(length, 0) + 8:.0f}" y="{y}">{row.ratio:.2f} '
            f"(goal {'≤' if row.at_most else '≥'} {row.goal:g})</text>",
        ]
    shapes += [
        f'<path d="M{GOAL} {STEP + 6}V{height - 14}" stroke="#1f2328"/>',
        f'<text x="{GOAL}" y="{STEP - 2}" text-anchor="middle">← short | beyond →</text>',
        f'<text x="{LEFT}" y="{STEP - 2}" text-anchor="end" font-weight="bold">'
        "Each ratio against its goal, on a log scale</text>",
    ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" role="img" '
        f'font-family="sans-serif" font-size="13" fill="#1f2328">\n'
        + "\n".join(shapes)
        + "\n</svg>\n"
    )
