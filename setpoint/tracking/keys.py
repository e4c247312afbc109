"""Users' names as parts of MLflow's metric keys, which may hold few kinds of characters."""

import re
import unicodedata
import zlib

METRIC_NAMES = "metric_names.json"  # a result file: each name, and its part of a key
_LONGEST_PART, _LONGEST_KEY = 150, 250


class MetricKeys:
    """Turns each name into a unique part of a key, the same one each time."""

    def __init__(self) -> None:
        self.by_name: dict[str, str] = {}

    def __call__(self, name: str) -> str:
        return self._unique(name, re.sub(r"[^\w\- ]+", "_", unicodedata.normalize("NFC", name)))

    def at(self, scenario: str) -> str:
        """The end of a key: ".load 12.5" for "load = 12.5", and nothing without scenarios."""
        words = re.sub(r"(?!(?<=\d)\.\d)[^\w\-]+", " ", unicodedata.normalize("NFC", scenario))
        return f".{self._unique(scenario, words)}" if scenario else ""

    def _unique(self, name: str, slug: str) -> str:
        if name not in self.by_name:
            slug = slug.strip("_ ")[:_LONGEST_PART] or "column"
            taken, key, number = {key.casefold() for key in self.by_name.values()}, slug, 1
            while key.casefold() in taken:
                number += 1
                key = f"{slug}_{number}"
            self.by_name[name] = key
        return self.by_name[name]


def shortened(key: str) -> str:
    """MLflow refuses a whole batch for one key that is too long. The checksum keeps such keys apart."""
    return key if len(key) <= _LONGEST_KEY else f"{key[: _LONGEST_KEY - 9]}-{zlib.crc32(key.encode()):08x}"
