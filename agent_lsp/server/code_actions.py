"""`textDocument/codeAction` and the commands behind it. Listing never calls a model, and a command returns at once."""

from collections.abc import Iterator
from typing import Any

from lsprotocol import types as lsp
from pydantic import ValidationError

from agent_lsp.agent.offers import offers
from agent_lsp.agent.requests import ActionParams
from agent_lsp.agent.service import Service
from agent_lsp.errors import BadRequest
from agent_lsp.server.editor import LspEditor
from agent_lsp.server.params import CodeActions, ExecuteCommand
from agent_lsp.server.plain.reviews import OWN_SOURCE
from agent_lsp.wire import explain

RUN_ACTION, CHOOSE = "agentLsp.runAction", "agentLsp.choose"
# VS Code's light bulb hides the `source` kinds.
FIX, REWRITE = lsp.CodeActionKind.QuickFix.value, lsp.CodeActionKind.RefactorRewrite.value


class CodeActionMenu:
    def __init__(self, service: Service, editor: LspEditor) -> None:
        self._service, self._editor, self._plain = service, editor, editor.plain

    def list(self, params: CodeActions) -> list[dict[str, Any]]:
        only = params.context.only
        return [
            action
            for action in self._all(params)
            if not only or any(f"{action['kind']}.".startswith(f"{kind}.") or not kind for kind in only)
        ]

    def _all(self, params: CodeActions) -> Iterator[dict[str, Any]]:
        uri, selected = params.text_document.uri, params.range.start != params.range.end
        path = self._service.workspace.buffers.path(uri)
        for title, key in self._plain.choices(path, params.range):
            yield _action(title, FIX, CHOOSE, key)
        if self._plain.owns(path):
            return
        # A bulb on every line that the cursor rests on would be noise.
        unprompted = params.context.trigger_kind == lsp.CodeActionTriggerKind.Automatic and not selected
        diagnostics = [found for found in params.context.diagnostics if found.source != OWN_SOURCE]
        argument = {"uri": uri, "range": params.range, "diagnostics": diagnostics}
        for offer in offers(self._service.project, path, selected, diagnostics):
            if offer.diagnostic:
                fixing = {"action": "fix", "uri": uri, "diagnostics": [offer.diagnostic]}
                yield _action(offer.title, FIX, RUN_ACTION, fixing) | {"diagnostics": [offer.diagnostic]}
            elif not unprompted:
                yield _action(offer.title, REWRITE, RUN_ACTION, {"action": offer.action, **argument})
        if not self._plain.client.has_panel and not unprompted:
            yield _action("Open chat", REWRITE, RUN_ACTION, {"action": "chat", **argument})

    def execute(self, params: ExecuteCommand) -> dict[str, str] | None:
        if params.command not in (RUN_ACTION, CHOOSE) or not params.arguments:
            raise BadRequest(f"The commands are {RUN_ACTION} and {CHOOSE}, each with one argument.")
        if params.command == CHOOSE:
            self._plain.choose(str(params.arguments[0]))
            return None
        try:
            action = ActionParams.model_validate(params.arguments[0])
        except ValidationError as error:
            raise BadRequest(f"Bad argument for {RUN_ACTION}: {explain(error)}.") from error
        if action.action == "chat":
            self._plain.open_chat(action)
            return None
        run = self._service.act(action, self._editor)
        self._editor.progress.begin(run.id, run.task.message)
        return {"sessionId": run.session.id, "runId": run.id}


def _action(title: str, kind: str, command: str, argument: Any) -> dict[str, Any]:
    return {"title": title, "kind": kind, "command": {"title": title, "command": command, "arguments": [argument]}}
