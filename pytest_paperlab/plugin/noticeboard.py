"""The run's own folder, through which workers and the controller tell each other things."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pytest_paperlab.files import file_stem, write_text

#: A model that is being asked; an evaluation's summary; the controller's word to stop.
Topic = Literal["progress", "summary", "interrupt"]


@dataclass(frozen=True)
class Noticeboard:
    """Notices outlive a worker that dies or is interrupted, which test reports do not."""

    folder: Path

    def post(self, topic: Topic, name: str, notice: Any) -> None:
        write_text(self._path(topic, name), json.dumps(notice))

    def remove(self, topic: Topic, name: str) -> None:
        with suppress(OSError):
            self._path(topic, name).unlink()

    def read(self, topic: Topic) -> list[Any]:
        notices = []
        for path in sorted((self.folder / topic).glob("*.json")):
            with suppress(OSError):
                notices.append(json.loads(path.read_bytes()))
        return notices

    def _path(self, topic: Topic, name: str) -> Path:
        return self.folder / topic / f"{file_stem(name)}.json"
