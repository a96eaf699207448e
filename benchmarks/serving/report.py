"""The race's results as a table, with each target and whether it is met."""

from benchmarks.serving.contestants import PEERS, Jurybox, Limit
from benchmarks.serving.race import Results
from benchmarks.serving.work import Work
from benchmarks.table import markdown
from benchmarks.wrk import Sample

CAPTION = """Requests a second (99th percentile in ms), as medians of the rounds. A peer at under a
third of the fastest peer's rate in the first round is timed only once."""


def report(results: Results) -> str:
    ran = {name for samples in results.values() for name in samples}
    names = [name for name in (Jurybox.name, *PEERS, Limit.name) if name in ran]
    rows = [
        [work.name, *(_cell(samples.get(name)) for name in names), *_verdict(work, samples)]
        for work, samples in results.items()
    ]
    table = markdown(["Work", *names, "Against", "Ratio", "Target", "Met"], rows)
    return f"{CAPTION}\n\n{table}"


def _cell(sample: Sample | None) -> str:
    return f"{sample.rate:,.0f} ({sample.p99_ms:.1f})" if sample else ""


def _verdict(work: Work, samples: dict[str, Sample]) -> list[str]:
    rivals = [Limit.name] if work.rival == "limit" else [name for name in PEERS if name in samples]
    if not rivals:
        return ["", "", "", ""]
    fastest = max(rivals, key=lambda name: samples[name].rate)
    ours, theirs = samples[Jurybox.name], samples[fastest]
    ratio = ours.rate / theirs.rate
    if work.target is None:
        return [fastest, f"{ratio:.2f}x", "", ""]
    met = ratio >= work.target and (not work.lower_p99 or ours.p99_ms < theirs.p99_ms)
    target = f"{work.target:g}x, lower p99" if work.lower_p99 else f"{work.target:g}x"
    return [fastest, f"{ratio:.2f}x", target, "yes" if met else "no"]
