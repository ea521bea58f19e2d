"""The three tools that only read, over source that is held in memory."""

from collections.abc import Mapping

from vulnmark.agents.tools import Tools, tool_specs
from vulnmark.models.messages import ToolCall, ToolResult, ToolSpec
from vulnmark.tasks.ecosystems.registry import ECOSYSTEMS
from vulnmark.tasks.workspace import Snapshot, Workspace, inside_path

_NAMES = ("list_files", "read_file", "search_in_files")


class _HeldFiles(Snapshot):
    def __init__(self, contents: Mapping[str, bytes]) -> None:
        self._contents = contents
        self.files, self.folders, self.off_limits = set(contents), set(), set()

    def read(self, path: str) -> bytes | None:
        return self._contents.get(path)


class ReadingTools(Tools):
    """They never touch the disk, so no path can lead to anything but these files."""

    def __init__(self, contents: Mapping[str, bytes], language: str = "python") -> None:
        self.workspace = Workspace(_HeldFiles(contents))
        self._ecosystem = ECOSYSTEMS.get(language.lower(), ECOSYSTEMS["python"])

    @property
    def specs(self) -> list[ToolSpec]:
        return [spec for spec in tool_specs(self._ecosystem) if spec.name in _NAMES]

    async def call(self, call: ToolCall) -> ToolResult:
        if call.name in _NAMES:
            return await super().call(call)
        text = f"Error: There is no tool {call.name[:100]!r}. The tools are {', '.join(_NAMES)}."
        return ToolResult(call_id=call.id, text=text, is_error=True)

    def _path(self, given: str) -> str:
        return inside_path(given.strip().lstrip("/"), "/")
