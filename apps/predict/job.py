"""A whole run: every input to its results, carrying on past a bad one, and the report of what happened."""

import logging
import math
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from panoexport.runtime import Engine, progress
from panoexport.runtime.backends import core_count
from panoexport.runtime.results import ResultFolder

from . import footage, table, workers
from .merging import Merge
from .options import Options
from .outcomes import Outcome, Status
from .sources import Inputs, Kind, Source
from .stills import Stills
from .workers import OpenEngine

log = logging.getLogger("panoexport")


@dataclass
class Job(Options):
    """The options, and where the work is done.

    Attributes:
        workers: how many pictures are worked on at once. By default one for each core, as memory allows.
        ray: the address of a Ray cluster to send the pictures to.
        device: as `Engine` takes it. On a cluster, "cpu" leaves the GPUs alone.
    """

    workers: int | None = None
    ray: str | None = None
    device: str = "auto"
    _announced: bool = field(default=False, init=False)

    def run(self, model: Engine | OpenEngine, inputs: Inputs) -> int:
        """Print where each result is, report each problem, and return how many inputs failed or were unusable.

        Args:
            model: a function that opens the engine. An engine that is open already serves this process alone.
        """
        report = _Report()
        with ResultFolder.open(self.output) as folder:
            has_table = table.check_table(folder, inputs.is_bulk)
            merge = Merge(self, self.poses, inputs.sources, folder) if self.poses else None
            try:
                with closing(self._outcomes(model, inputs.sources, folder)) as outcomes:
                    for outcome in outcomes:
                        report.add(outcome)
            finally:
                if has_table and report.counts:
                    log.info("%s. See %s", report, table.write_table(folder, report.failures))
            if merge and len(report.failures) < len(inputs.sources):
                with self._opened(model) as engine:
                    for path in merge.write(engine, report.failures):
                        print(progress.printable(path))
        return report.counts[Status.FAILED] + report.counts[Status.UNUSABLE]

    def _outcomes(
        self, model: Engine | OpenEngine, sources: Sequence[Source], folder: ResultFolder
    ) -> Generator[Outcome, None, None]:
        if pictures := [source for source in sources if source.kind is Kind.PICTURE]:
            with closing(self._pictures(model, pictures, folder)) as outcomes:
                yield from progress.track(outcomes, "Pictures", len(pictures))
        if recordings := [source for source in sources if source.kind is not Kind.PICTURE]:
            with self._opened(model) as engine:
                yield from (self._recording(engine, source, folder) for source in recordings)

    def _opened(self, model: Engine | OpenEngine, threads: int | None = None) -> AbstractContextManager[Engine]:
        engine = model if isinstance(model, Engine) else model(threads=threads)
        self.check_model(engine.card)
        if not self._announced:
            self._announced = True
            log.info("Running %s with %s on %s", engine.card.architecture, engine.library, engine.device)
        return nullcontext(engine) if engine is model else engine

    def _pictures(
        self, model: Engine | OpenEngine, sources: Sequence[Source], folder: ResultFolder
    ) -> Generator[Outcome, None, None]:
        if self.ray and not isinstance(model, Engine):
            from .cluster import on_ray

            yield from on_ray(self.ray, self, folder, model, sources, self.workers, use_gpus=self.device != "cpu")
            return
        count = min(self.workers or workers.default_count(), len(sources))
        network_threads = max(1, core_count() // count)
        with self._opened(model, network_threads) as engine:
            processes = workers.process_count(count, engine.device)
            if processes == 1 or isinstance(model, Engine):
                yield from workers.in_threads(Stills(self, folder, engine), sources, count)
                return
        crew = workers.Crew(self, folder, model, math.ceil(count / processes), network_threads)
        yield from workers.in_processes(crew, sources, processes, engine.card.batch)

    def _recording(self, engine: Engine, source: Source, folder: ResultFolder) -> Outcome:
        try:
            if source.kind is Kind.BAG:
                return Outcome(source, Status.DONE, str(self._bag(engine, source)))
            return footage.predict_video(source, self, folder, engine)
        except Exception as error:
            return Outcome.failure(source, error)

    def _bag(self, engine: Engine, source: Source) -> Path:
        from panoexport.apps.ros import bags

        return bags.convert(
            engine,
            Path(source.origin),
            self.output / f"{source.name}{bags.ENDING}",
            self.camera_height,
            formats=self.formats,
            topic=self.topic,
            imu=self.imu,
            fov=self.fov,
            smooth=self.smooth,
            **self.call_options(),
        )


class _Report:
    """Prints each outcome as it arrives, and keeps what the end of the run needs."""

    def __init__(self) -> None:
        self.counts: Counter[Status] = Counter()
        self.failures: dict[str, Outcome] = {}
        self._said_relative = False

    def add(self, outcome: Outcome) -> None:
        self.counts[outcome.status] += 1
        if outcome.status is Status.FAILED:
            self.failures[outcome.source.name] = outcome
        if outcome.is_relative and not self._said_relative:
            self._said_relative = True
            log.info("Results are relative; give --camera-height or --ceiling-height for metres")
        is_good = outcome.status in (Status.DONE, Status.UP_TO_DATE)
        if outcome.message:
            log.log(logging.WARNING if is_good else logging.ERROR, "%s", outcome.message)
        if is_good and outcome.path:
            print(progress.printable(outcome.path), flush=True)

    def __str__(self) -> str:
        return ", ".join(f"{self.counts[status]} {status.value}" for status in Status if self.counts[status])
