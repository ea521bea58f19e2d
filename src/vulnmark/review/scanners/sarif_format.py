"""The parts of SARIF 2.1 that bear on a score. Other properties are ignored."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator
from pydantic.alias_generators import to_camel

from vulnmark.errors import VulnmarkError
from vulnmark.files import read_json, validated
from vulnmark.limits import DATASET_BYTES

VERSION = "2.1.0"
VERBATIM = "vulnmark/finding"
"""The property of a result that holds a contestant's finding in its own words."""

_Word = Annotated[str, BeforeValidator(lambda value: str(value).strip().lower())]


class _Object(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: Any) -> Any:
        if isinstance(data, dict) and None in data.values():
            return {key: value for key, value in data.items() if value is not None}
        return data


class Message(_Object):
    text: str = ""
    id: str = ""
    arguments: list[str] = []


class ArtifactLocation(_Object):
    uri: str | None = None
    uri_base_id: str = ""
    index: int = -1


class Artifact(_Object):
    location: ArtifactLocation = ArtifactLocation()
    roles: list[str] = []


class Region(_Object):
    start_line: int = 0
    end_line: int = 0


class PhysicalLocation(_Object):
    artifact_location: ArtifactLocation = ArtifactLocation()
    region: Region = Region()


class LogicalLocation(_Object):
    name: str = ""
    fully_qualified_name: str = ""
    kind: _Word = "function"
    index: int = -1


class Location(_Object):
    physical_location: PhysicalLocation = PhysicalLocation()
    logical_locations: list[LogicalLocation] = []


class Reference(_Object):
    """To a tool's component, or to a rule or a taxon in one."""

    id: str = ""
    name: str = ""
    guid: str = ""
    index: int = -1
    tool_component: "Reference | None" = None


class Relationship(_Object):
    target: Reference
    kinds: list[str] = []


class Configuration(_Object):
    level: _Word = ""
    rank: float = -1


class Rule(_Object):
    """A taxon has the same form."""

    id: str = ""
    guid: str = ""
    name: str = ""
    short_description: Message = Message()
    message_strings: dict[str, Message] = {}
    default_configuration: Configuration = Configuration()
    relationships: list[Relationship] = []
    properties: dict[str, Any] = {}


class Component(_Object):
    name: str = ""
    guid: str = ""
    rules: list[Rule] = []
    taxa: list[Rule] = []


class Tool(_Object):
    driver: Component
    extensions: list[Component] = []


class Suppression(_Object):
    status: _Word = "accepted"


class Result(_Object):
    rule_id: str = ""
    rule_index: int = -1
    rule: Reference = Reference()
    kind: _Word = "fail"
    level: _Word = ""
    rank: float = -1
    baseline_state: _Word = ""
    message: Message = Message()
    locations: list[Location] = []
    analysis_target: ArtifactLocation = ArtifactLocation()
    suppressions: list[Suppression] = []
    taxa: list[Reference] = []
    properties: dict[str, Any] = {}


class Notification(_Object):
    level: _Word = "warning"
    message: Message = Message()
    locations: list[Location] = []


class Invocation(_Object):
    execution_successful: bool = True
    working_directory: ArtifactLocation = ArtifactLocation()
    tool_execution_notifications: list[Notification] = []
    tool_configuration_notifications: list[Notification] = []


class Run(_Object):
    tool: Tool
    results: list[Result] | None = None
    """Empty if the tool found nothing, and None if it did not get that far."""
    invocations: list[Invocation] = []
    artifacts: list[Artifact] = []
    logical_locations: list[LogicalLocation] = []
    original_uri_base_ids: dict[str, ArtifactLocation] = {}
    taxonomies: list[Component] = []
    properties: dict[str, Any] = {}


class _Log(_Object):
    runs: list[Run] = []


def read_runs(path: Path) -> list[Run]:
    document = read_json(path, DATASET_BYTES)
    if not isinstance(document, dict) or "runs" not in document:
        raise VulnmarkError(
            f"{path}: not SARIF, which is a JSON object with runs. Check the scanner's format."
        )
    if not (version := str(document.get("version", VERSION))).startswith("2.1"):
        raise VulnmarkError(f"{path}: this is SARIF {version}. Have the scanner write version {VERSION}.")
    if not (runs := validated(_Log, document, path).runs):
        raise VulnmarkError(f"{path}: it holds no run, so nothing was scanned.")
    return runs
