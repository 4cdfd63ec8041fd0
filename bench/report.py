"""The table that the benchmarks print, and the targets that hold for it as a whole."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

NAMES = {"torch": "PyTorch", "numpy": "NumPy"}
MEAN_TARGET, WORST_TARGET = 2, 0.9


class Limit(NamedTuple):
    seconds: float  # that the hardware needs for a row
    kind: str  # "memory" or "FMA"


class Row(NamedTuple):
    name: str
    tocha: str
    torch: str = ""
    numpy: str = ""
    other: str = ""
    share: str = ""
    target: str = ""
    verdict: str = ""


HEADING = Row("Work", "tocha", "× PyTorch", "× NumPy", "× other", "Of the limit", "Target")


def duration(seconds: float) -> str:
    for unit, scale in ("s", 1), ("ms", 1e3), ("µs", 1e6):
        if seconds * scale >= 0.9995:
            return f"{seconds * scale:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def ratio_text(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 10 else 1}f}"


def target_text(target: dict[str, float]) -> str:
    if len(set(target.values())) == 1 and "limit" not in target:
        return f"{max(target.values()):g}"
    return ", ".join(f"{value:.0%} of the limit" if key == "limit" else f"{value:g}" for key, value in target.items())


class Report:
    def __init__(self, on_cpu: bool) -> None:
        self.on_cpu = on_cpu
        self.rows: list[Row] = []
        self.ratios: dict[str, float] = {}  # to each row's fastest peer
        self.lapack: set[str] = set()

    def show(self, row: Row) -> None:
        figures = f"{row.tocha:>10}{row.torch:>11}{row.numpy:>9}{row.other:>20}{row.share:>14}"
        print(f"{row.name:<44}{figures}  {row.target:<21}{row.verdict}".rstrip(), flush=True)

    def add(self, row: Row, met: bool | None = None, differing: Sequence[str] = ()) -> None:
        verdict = {True: "met", False: "MISSED", None: ""}[met]
        if differing:
            verdict = f"RESULT DIFFERS from {' and '.join(differing)}"
        self.rows.append(row._replace(verdict=verdict))
        self.show(self.rows[-1])

    def race(
        self,
        name: str,
        times: dict[str, float],
        target: dict[str, float],
        differing: Sequence[str],
        limit: Limit | None = None,
        lapack: bool = False,
    ) -> None:
        """A row of times. `target` says how many times as fast as each peer tocha must be, or its share of the limit."""
        ratios = {peer: times[peer] / times["tocha"] for peer in [*NAMES, *times] if peer in times and peer != "tocha"}
        self.ratios[name] = min(ratios.values())
        if lapack:
            self.lapack.add(name)
        elif self.on_cpu:
            target = target | {peer: max(target.get(peer, 0), WORST_TARGET) for peer in ratios}
        reached = ratios | ({"limit": limit.seconds / times["tocha"]} if limit else {})
        target = {key: target[key] for key in reached if key in target}
        row = Row(
            name,
            duration(times["tocha"]),
            *(ratio_text(ratios[peer]) if peer in ratios else "" for peer in NAMES),
            ", ".join(f"{ratio_text(ratio)} {peer}" for peer, ratio in ratios.items() if peer not in NAMES),
            f"{reached['limit']:.0%} {limit.kind}" if limit else "",
            target_text(target),
        )
        self.add(row, all(reached[key] >= least for key, least in target.items()) if target else None, differing)

    def bounded(self, name: str, value: float, most: float, unit: str) -> None:
        """A row with one figure, which must not pass `most`."""
        self.add(Row(name, f"{value:.{2 if value < 10 else 0}f} {unit}", target=f"≤ {most:g} {unit}"), value <= most)

    def overall(self) -> None:
        if self.on_cpu and len(self.ratios) > 1:
            mean = statistics.geometric_mean(self.ratios.values())
            row = Row(f"geometric mean of {len(self.ratios)} rows", f"{mean:.2f} ×", target=f"{MEAN_TARGET} ×")
            self.add(row, mean >= MEAN_TARGET)
            others = [(ratio, name) for name, ratio in self.ratios.items() if name not in self.lapack]
            if others:
                worst, name = min(others)
                self.add(Row(f"worst row: {name}", f"{worst:.2f} ×", target=f"{WORST_TARGET} ×"), worst >= WORST_TARGET)

    def named(self, verdict: str) -> list[str]:
        return [row.name for row in self.rows if row.verdict.startswith(verdict)]

    def summary(self) -> None:
        print(f"\n{len(self.named('met'))} of {sum(bool(row.verdict) for row in self.rows)} targets met")
        for label, names in ("missed", self.named("MISSED")), ("wrong results", self.named("RESULT")):
            if names:
                print(f"{label}: {'; '.join(names)}")
