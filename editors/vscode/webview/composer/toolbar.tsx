import { APPROVALS, type PanelCommand, type PanelState } from "../../common/bridge";
import type { Usage } from "../../common/protocol";
import { Icon } from "../controls";
import { call } from "../host";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

interface PickerProps {
  command: PanelCommand;
  label: string;
  text: string;
  icon?: string;
}

function Picker({ command, label, text, icon }: PickerProps) {
  return (
    <button
      type="button"
      class={`row picker ${command}`}
      title={label}
      aria-label={label}
      onClick={() => call("command", command)}
    >
      {icon && <Icon name={icon} />}
      <span class="clipped">{text}</span>
      <Icon name="chevron-down" />
    </button>
  );
}

export function ModelPickers({ state: { choices, server } }: { state: PanelState }) {
  const { agent, model } = choices;
  if (server.phase === "starting") return <span class="row muted small">Starting…</span>;
  return (
    <>
      {agent && <Picker command="pickAgent" icon="hubot" label={`Agent: ${agent}`} text={agent} />}
      <Picker
        command="pickModel"
        label={`Model: ${model ?? "none"}`}
        text={model?.replace(/^(?!local\/default$).*\//, "") ?? "Model"}
      />
    </>
  );
}

function Meter({ usage: { inputTokens, outputTokens, cachedTokens, costUsd, contextPercent } }: { usage: Usage }) {
  const [sent, cached, received] = [inputTokens, cachedTokens, outputTokens].map((tokens) => tokens.toLocaleString());
  return (
    <span class="usage" title={`This chat: ${sent} tokens in (${cached} cached), ${received} out`}>
      <span class="tokens">{compact.format(inputTokens + outputTokens)} tokens</span>
      {costUsd !== undefined && <span>${costUsd.toFixed(costUsd < 0.1 ? 3 : 2)}</span>}
      {contextPercent !== undefined && (
        <span class="context" title={`${Math.round(contextPercent)}% of the model's context is in use`}>
          <svg viewBox="0 0 14 14" role="img" aria-label="Context used">
            <circle cx="7" cy="7" r="5" />
            <circle cx="7" cy="7" r="5" pathLength="100" stroke-dasharray={`${contextPercent} 100`} />
          </svg>
          {Math.round(contextPercent)}%
        </span>
      )}
    </span>
  );
}

export function Footer({ state: { choices, usage } }: { state: PanelState }) {
  const { label, icon } = APPROVALS[choices.approval ?? "default"];
  return (
    <footer class={`footer ${choices.approval}`}>
      {choices.approval && <Picker command="pickApproval" icon={icon} label={`Approval: ${label}`} text={label} />}
      {usage && usage.inputTokens > 0 && <Meter usage={usage} />}
    </footer>
  );
}
