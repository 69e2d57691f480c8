"""The settings, with the same camelCase keys in a config file, on the command line and from an editor."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, PositiveInt, model_validator

from agent_lsp.wire import Wire

Api = Literal["openai-chat", "openai-responses", "anthropic", "gemini", "ollama", "huggingface", "replicate"]
ToolFormat = Literal["native", "xml", "prompt"]
Approval = Literal["default", "acceptEdits", "yolo", "readOnly"]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]


def _check_model(model: str) -> str:
    provider, _, name = model.partition("/")
    if not (provider and name):
        raise ValueError("write it as provider/model, such as ollama/qwen3 or local/default")
    return model


ModelId = Annotated[str, AfterValidator(_check_model)]
HttpAddress = Annotated[str, Field(pattern=r"^https?://\S+$")]


class Section(Wire):
    model_config = ConfigDict(extra="forbid", strict=True, validate_by_name=False)


class ProviderSettings(Section):
    api: Api | None = None
    base_url: HttpAddress | None = None
    api_key_env: str | None = None
    tool_format: ToolFormat | None = None
    context_window: PositiveInt | None = None
    max_output_tokens: PositiveInt | None = None


class McpServerSettings(Section):
    command: str | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    url: HttpAddress | None = None
    headers: dict[str, str] = {}

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either `command` or `url`")
        return self


class Settings(Section):
    model: ModelId | None = None  # None is the embedded model, unless the user picks another on the first run
    providers: dict[str, ProviderSettings] = {}
    reasoning_effort: Effort | None = None
    approval: Approval = "default"
    review: Literal["auto", "preview"] = "auto"
    allow_commands: list[str] = []
    max_turns: PositiveInt = 100
    mcp_servers: dict[str, McpServerSettings] = {}
    log_level: Literal["debug", "info", "warning", "error"] = "warning"
    readable_folders: list[str] = []
    trusted_folders: list[str] = []
