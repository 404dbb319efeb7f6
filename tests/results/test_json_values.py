import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field

from skda._design.model.effects import EffectScale, EffectUnit
from skda._results.json_values import from_json


@dataclass(frozen=True)
class Nested:
    units: tuple[EffectUnit, ...] = ()
    pair: tuple[int, EffectScale] | None = None
    levels: Mapping[EffectScale, list[tuple[str, ...]]] = field(default_factory=dict)
    either: str | float = ""


def test_nested_dataclasses_enums_and_tuples_come_back_with_their_types():
    odds = EffectScale.ODDS_RATIO
    for value in (Nested(), Nested((EffectUnit(odds, "words"),), (1, odds), {odds: [("a", "b")]}, 0.5)):
        found = from_json(Nested, json.loads(json.dumps(asdict(value))))
        assert repr(found) == repr(value)


def test_fields_of_other_versions_are_ignored_or_take_their_defaults():
    assert from_json(Nested, {"either": "text", "gone": 1}) == Nested(either="text")
