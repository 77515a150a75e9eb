"""Puts the report together."""

from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader

from livesvm._files import replacing
from livesvm.report.charts import charts
from livesvm.report.words import BASELINES, score_rows, verdict
from livesvm.table.replay import TableReplay, TargetReplay


def write_report(result: TableReplay, source: str, path: Path) -> None:
    model = result.model
    fitted = model.fitted_targets()
    sections = [
        {
            "name": name,
            "verdict": verdict(target, model.level),
            "is_beaten": target.winner != "model",
            "settings": model.settings_[name].describe(bool(target.classes)),
            "scores": score_rows(target.scores),
            "confusion": _confusion(target) if target.classes else None,
            "charts": list(charts(target, fitted[name].estimator, model.level)),
        }
        for name, target in result.targets.items()
    ]
    template = Environment(loader=PackageLoader("livesvm.report", ""), autoescape=True).get_template("report.html")
    page = template.render(source=source, result=result, sections=sections, baselines=BASELINES, model=model)
    with replacing(path) as file:
        file.write(page.encode())


def _confusion(target: TargetReplay) -> list[list[object]]:
    counts = pd.crosstab(target.actual.astype(int), target.predictions["model"].astype(int))
    header = ["actual ↓ predicted →", *(target.classes[number] for number in counts.columns)]
    return [header, *([target.classes[number], *row] for number, row in counts.iterrows())]
