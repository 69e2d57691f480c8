import type { ServerState } from "../common/bridge";
import { CommandButton, Icon } from "./controls";

/** Stands in for the chat while there is no server. */
export function Setup({ server }: { server: ServerState }) {
  if (server.phase === "installing") {
    return (
      <section class="hero" aria-label="Setup">
        <Icon name="cloud-download" />
        <h1>Installing the server</h1>
        <progress aria-label="Installing" />
        <p role="status">{server.step}</p>
      </section>
    );
  }
  const failed = server.phase === "failed";
  return (
    <section class="hero" aria-label="Setup">
      <Icon name={failed ? "debug-disconnect" : "cloud-download"} />
      <h1>{failed ? "The server is not running" : "Install the agent's server"}</h1>
      {!failed && (
        <p>
          It comes with this extension and goes into the extension's own folder. This needs uv or Python 3.11+, and
          downloads the server's libraries.
        </p>
      )}
      {"problem" in server && server.problem && (
        <p class="notice error" role="alert">
          {server.problem}
        </p>
      )}
      <div class="buttons">
        <CommandButton primary command={failed ? "restart" : "install"}>
          {failed ? "Restart" : "Install"}
        </CommandButton>
        <CommandButton command="openSettings">{failed ? "Settings" : "Use my own"}</CommandButton>
        {"problem" in server && server.problem && <CommandButton command="showLog">Show log</CommandButton>}
      </div>
    </section>
  );
}
